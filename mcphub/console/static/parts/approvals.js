/** The calls that wait for a person. They stand above every page. */

import { get, post } from "../api.js";
import { live } from "../live.js";
import { preview } from "./diff.js";
import { h } from "./dom.js";
import { json, visible } from "./format.js";
import { button } from "./widgets.js";

const SETTLE_MS = 400;

export function approvals() {
  const list = h("div.approvals", { ariaLive: "polite" });
  const shown = new Map();

  let settling;

  // A click meant for something else must not land on a request that has just taken its place.
  const moved = () => {
    const disable = (disabled) => {
      for (const approve of list.querySelectorAll(".primary")) approve.disabled = disabled;
    };
    disable(true);
    clearTimeout(settling);
    settling = setTimeout(disable, SETTLE_MS, false);
  };

  live.on("state", async () => {
    const keys = () => live.state.approvals;
    for (const [key, card] of shown) {
      if (keys().includes(key)) continue;
      card.remove();
      shown.delete(key);
      moved();
    }
    if (keys().every((key) => shown.has(key))) return;
    const first = !shown.size || document.querySelector("dialog[open]");
    for (const waiting of await get("approvals")) {
      if (shown.has(waiting.key) || !keys().includes(waiting.key)) continue;
      shown.set(waiting.key, list.appendChild(request(waiting)));
    }
    if (!first) return;
    // An open dialog makes the page behind it inert.
    (document.querySelector("dialog[open] > .stack") ?? home).prepend(list);
    list.scrollIntoView({ block: "nearest" });
    moved();
  });

  const home = h("div", list);
  document.addEventListener("close", () => home.append(list), { capture: true });
  return home;
}

function request({ key, client, tool, arguments: given, preview: planned, expires }) {
  const answer = (approved) => () => post("approvals/answer", { key, approved });
  const until = new Date(expires * 1000).toLocaleTimeString([], { timeStyle: "short" });
  return h(
    "section.approval",
    { ariaLabel: `Approval for ${tool}` },
    h(
      "header",
      h(
        "div.grow",
        h("h2", `Allow ${client} to call `, h("code", tool), "?"),
        h("p", `Waits until ${until}.`),
      ),
      h("div.actions", button("Deny", answer(false)), button("Approve", answer(true), ".primary")),
    ),
    planned && preview(planned),
    h("details", { open: !planned }, h("summary", "Arguments"), h("pre", visible(json(given)))),
  );
}
