import { SAMPLES } from "../live.js";
import { svg } from "./dom.js";

/** The last minute as an area, with the newest value at the right and the highest at the top. */
export function chart(values, label) {
  const padded = [...Array(SAMPLES - values.length).fill(0), ...values];
  const top = Math.max(...padded) || 1;
  const line = padded.map((value, x) => `${x},${(39 - (value / top) * 36).toFixed(1)}`).join(" ");
  const box = { viewBox: `0 0 ${SAMPLES - 1} 40`, preserveAspectRatio: "none" };
  return svg(
    "svg",
    { class: "chart", role: "img", "aria-label": label, ...box },
    svg("polygon", { points: `0,40 ${line} ${SAMPLES - 1},40` }),
    svg("polyline", { points: line }),
  );
}
