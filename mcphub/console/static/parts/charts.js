/** The live figures for calls, errors and latency. */

import { SAMPLES } from "../live.js";
import { h, svg } from "./dom.js";
import { duration, number } from "./format.js";

export function figures(samples, totals) {
  const rate = (value) => number(value, value < 10 ? 1 : 0);
  const figure = (title, name, now, format, total) => {
    const values = samples.map((sample) => sample[name]);
    const peak = Math.max(0, ...values);
    return h(
      `section.card.figure.${name}`,
      { ariaLabel: title },
      h("h2", title),
      h("p", h("strong", now), h("span", total)),
      chart(values, `${title} in the last minute`),
      h("small", h("span", "Last minute"), peak > 0 && h("span", `peak ${format(peak)}`)),
    );
  };
  const inAll = (name) => totals && `${number(totals[name])} in all`;
  const last = samples.at(-1) ?? { calls: 0, errors: 0 };
  const latency =
    samples.findLast((sample) => sample.latency)?.latency ?? totals?.seconds / totals?.calls;
  return [
    figure("Calls a second", "calls", rate(last.calls), rate, inAll("calls")),
    figure("Errors a second", "errors", rate(last.errors), rate, inAll("errors")),
    figure(
      "Mean latency",
      "latency",
      latency ? duration(latency) : "–",
      duration,
      percentile(totals),
    ),
  ];
}

function percentile(totals) {
  if (!totals?.calls) return "no calls yet";
  let seen = 0;
  const at = totals.buckets.findIndex((calls) => {
    seen += calls;
    return seen >= totals.calls * 0.95;
  });
  return totals.bounds[at] ? `95% within ${duration(totals.bounds[at])}` : "";
}

/** The last minute as an area, with the newest value at the right and the highest at the top. */
function chart(values, label) {
  const top = Math.max(0, ...values) || 1;
  const start = SAMPLES - values.length; // Nothing is known of the time before the console opened.
  const line = values
    .map((value, at) => `${start + at},${(39 - (value / top) * 36).toFixed(1)}`)
    .join(" ");
  const box = { viewBox: `0 0 ${SAMPLES - 1} 40`, preserveAspectRatio: "none" };
  return svg(
    "svg",
    { class: "chart", role: "img", "aria-label": label, ...box },
    svg("polygon", { points: `${start},40 ${line} ${SAMPLES - 1},40` }),
    svg("polyline", { points: line }),
  );
}
