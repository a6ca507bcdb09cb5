import { get } from "../api.js";
import { live } from "../live.js";
import { figures } from "../parts/charts.js";
import { connect } from "../parts/connect.js";

import { fill, h } from "../parts/dom.js";
import { count, PERMISSIONS } from "../parts/format.js";
import { icon } from "../parts/icons.js";
import { badge, card, empty, notice, stateBadge } from "../parts/widgets.js";

export async function show(page, signal) {
  const warnings = h("div.stack");
  const charts = h("div.charts");
  const health = h("div.stack");
  const safety = h("div.stack");
  const drawState = () => {
    fill(warnings, attention(live.state));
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

function attention({ warnings, sources }) {
  const lines = warnings.map((text) => h("span.warning", text));
  const served = sources.some(({ kind, problem }) => kind === "server" && problem);
  const mend = served && h("a", { href: "#/servers", key: "servers" }, "Go to the servers");
  return warnings.length > 0 && notice("warn", lines, mend);
}

function processes({ sources, running }) {
  if (!sources.length) {
    const advice = running ? "Install a plugin, or add a server." : "Start the hub to serve tools.";
    return card("Processes", null, empty("servers", "Nothing is running", advice));
  }
  const troubledFirst = sources.toSorted((a, b) => (a.state === "ready") - (b.state === "ready"));
  const rows = troubledFirst.map(({ name, state, tools, pid, restarts }) =>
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
