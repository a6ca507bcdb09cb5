/** The status bar, and the banners for states that need attention. */

import { post } from "../api.js";
import { live } from "../live.js";
import { current, PAGES } from "../routes.js";
import { fill, h } from "./dom.js";
import { count } from "./format.js";
import { icon } from "./icons.js";
import { button, notice } from "./widgets.js";

export const banners = h("div.banners");
export const status = h("footer.status");

export function drawStatus() {
  const { running, url, tools, version, restart, problem, approvals: waiting } = live.state;
  const state = live.connected ? (running ? "Running" : "Stopped") : "Disconnected";
  const [label, path] = running ? ["Stop", "stop"] : ["Start", "start"];
  fill(
    status,
    h(`span.state.${state.toLowerCase()}`, { role: "status" }, state),
    h("span.address", url),
    running && h("span", count(tools, "tool")),
    h("span.grow"),
    h("span.version", `mcphub ${version}`),
    live.connected && button([icon(path), label], () => post(path), ".small", "switch"),
  );
  fill(
    banners,
    !live.connected && notice("bad", "The hub does not answer. This page reconnects by itself."),
    state === "Stopped" &&
      notice("warn", "The hub is stopped: no tool is served until you start it."),
    problem ? notice("bad", `${problem}\nThe earlier settings stay in force.`) : null,
    restart.length > 0 &&
      notice("warn", `Restart 'mcphub serve' to use the new ${restart.join(" and ")}.`),
  );
  document.title = `${waiting.length ? `(${waiting.length}) ` : ""}${PAGES[current()][0]} · mcphub`;
}
