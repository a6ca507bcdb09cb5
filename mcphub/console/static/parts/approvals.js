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
  let moved = 0;

  // A click meant for one request must not land on another that has just taken its place.
  const answer = async (key, approved) => {
    if (approved && performance.now() - moved < SETTLE_MS) return;
    await post("approvals/answer", { key, approved });
  };

  live.on("state", async () => {
    const keys = () => live.state.approvals;
    for (const [key, card] of shown) {
      if (keys().includes(key)) continue;
      card.remove();
      shown.delete(key);
      if (shown.size) moved = performance.now();
    }
    if (keys().every((key) => shown.has(key))) return;
    for (const waiting of await get("approvals")) {
      if (shown.has(waiting.key) || !keys().includes(waiting.key)) continue;
      shown.set(waiting.key, list.appendChild(request(waiting, answer)));
    }
    // An open dialog makes the page behind it inert.
    (document.querySelector("dialog[open] > .stack") ?? home).prepend(list);
    list.scrollIntoView({ block: "nearest" });
  });

  const home = h("div", list);
  document.addEventListener("close", () => home.append(list), { capture: true });
  return home;
}

function request({ key, client, tool, arguments: given, preview: planned, expires }, answer) {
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
      button("Deny", () => answer(key, false)),
      button("Approve", () => answer(key, true), ".primary"),
    ),
    planned && preview(planned),
    h("details", { open: !planned }, h("summary", "Arguments"), h("pre", visible(json(given)))),
  );
}
