import { get } from "../api.js";
import { live } from "../live.js";
import { chart } from "../parts/chart.js";
import { fill, h } from "../parts/dom.js";
import { count, duration, number, PERMISSIONS } from "../parts/format.js";
import { icon } from "../parts/icons.js";
import { badge, card, copyable, empty, notice, select, stateBadge } from "../parts/widgets.js";

export async function show(page, signal) {
  const warnings = h("div.stack");
  const charts = h("div.charts");
  const health = h("div.stack");
  const safety = h("div.stack");
  const drawState = () => {
    fill(
      warnings,
      live.state.warnings.map((text) => notice("warn", text)),
    );
    fill(health, processes(live.state));
    fill(safety, permissions(live.state), confinement(live.state));
  };
  const drawCharts = () => fill(charts, figures(live.samples, live.totals));
  live.on("state", drawState, signal);
  live.on("counts", () => document.hidden || drawCharts(), signal);
  drawState();
  drawCharts();
  const side = h("div.stack", safety);
  fill(page, warnings, charts, h("div.columns", health, side));
  side.prepend(connect(await get("connect")));
}

function figures(samples, totals) {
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

function processes({ sources, running }) {
  if (!sources.length) {
    const advice = running ? "Install a plugin, or add a server." : "Start the hub to serve tools.";
    return card("Processes", null, empty("servers", "Nothing is running", advice));
  }
  const rows = sources.map(({ name, state, tools, pid, restarts }) =>
    h(
      "tr",
      h("td", name),
      h("td", stateBadge(state)),
      [tools, restarts, pid ?? "–"].map((each) => h("td.number", each)),
    ),
  );
  const head = h(
    "tr",
    h("th", "Name"),
    h("th", "State"),
    ["Tools", "Restarts", "PID"].map((each) => h("th.number", each)),
  );
  const ready = sources.filter(({ state }) => state === "ready").length;
  const summary = `${ready} of ${sources.length} ready, serving ${count(live.state.tools, "tool")}.`;
  return card(
    "Processes",
    summary,
    h("div.scroll", h("table", h("thead", head), h("tbody", rows))),
  );
}

function permissions({ allowed }) {
  const granted = Object.keys(PERMISSIONS).filter((name) => allowed.includes(name));
  const badges = granted.map((name) => badge(PERMISSIONS[name][0], "accent"));
  const edit = h("a", { href: "#/permissions", key: "permissions" }, "Change");
  return card(
    "Active permissions",
    null,
    h("div.badges", badges.length ? badges : badge("None"), edit),
  );
}

function confinement({ enforced }) {
  const parts = Object.entries(enforced).map(([name, holds]) =>
    h(
      holds ? "li.held" : "li",
      icon(holds ? "check" : "close"),
      holds ? name : `${name}: not limited`,
    ),
  );
  return card(
    "What the kernel limits",
    "For every plugin, on top of the hub's own checks.",
    h("ul.enforced", parts),
  );
}

function connect(clients) {
  const shown = h("div.stack");
  const draw = (index) => {
    const { overHttp, command, file, snippet } = clients[index];
    const way = (label, text) => h("div.field", h("small", label), copyable(text));
    fill(
      shown,
      overHttp && way("To use this running hub:", overHttp),
      way("To have it start a hub of its own when it needs one:", command),
      h("details", h("summary", "Or edit its settings by hand"), way(file, snippet)),
    );
  };
  const names = clients.map(({ title }, index) => [index, title]);
  const choice = select(names, 0, { ariaLabel: "Client", onchange: () => draw(choice.value) });
  draw(0);
  return card("Connect a client", `MCP is served at ${live.state.url}/mcp`, choice, shown);
}
