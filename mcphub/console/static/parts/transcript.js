/** A chat's messages, built from saved messages and from the events of a turn alike. */

import { fill, h } from "./dom.js";
import { json, pairs, visible } from "./format.js";
import { image } from "./result.js";
import { badge, link, notice } from "./widgets.js";

export class Transcript {
  element = h("div.messages", { role: "log", ariaLabel: "Messages", tabIndex: 0 });
  /** The changes that the chat has made, and that have not been undone in it. */
  standing = new Map();
  #reply = null;
  #calls = new Map();

  add(event) {
    const { element } = this;
    const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 80;
    if (event.type === "text" || event.type === "markdown") this.#say(event);
    else {
      this.#reply = null;
      element.append(this.#other(event) ?? "");
    }
    if (atEnd || event.type === "user") element.scrollTop = element.scrollHeight;
  }

  /** Mark the calls that a turn left without a result. */
  finish() {
    for (const { state } of this.#calls.values()) fill(state, badge("stopped"));
    this.#calls.clear();
  }

  #say({ text, tree }) {
    this.#reply ??= this.element.appendChild(h("div.reply"));
    if (tree) return fill(this.#reply, tree.map(markdown));
    const blocks = this.#reply.querySelectorAll("p, li, pre, td, h1, h2, h3");
    ([...blocks].at(-1) ?? this.#reply).append(text);
  }

  #other(event) {
    switch (event.type) {
      case "user":
        return h("div.said", event.text);
      case "reply":
        this.#say(event);
        for (const call of event.calls) this.add(call);
        this.#reply = null;
        return null;
      case "call":
        return this.#call(event);
      case "result":
        return this.#result(event);
      case "undone":
        this.standing.get(event.change)?.replaceChildren(badge(`${event.change} undone`));
        this.standing.delete(event.change);
        return null;
      case "notice":
        return notice("warn", event.text);
      case "error":
        return notice("bad", event.text);
    }
  }

  #call({ id, name, arguments: given }) {
    const state = h("span", badge("running", "warn"));
    const body = h("div.stack", h("pre", visible(json(given))));
    this.#calls.set(id, { state, body });
    const brief = h("small.grow", visible(pairs(given).slice(0, 200)));
    return h("details.call", h("summary", h("code", name), brief, state), body);
  }

  #result({ id, text, is_error: failed, change, images = [] }) {
    const { state, body } = this.#calls.get(id) ?? {};
    if (!state) return null;
    this.#calls.delete(id);
    fill(
      state,
      failed ? badge("failed", "bad") : badge(change ? `change ${change}` : "done", "good"),
    );
    body.append(h("pre", text), ...images.map(image));
    if (change) this.standing.set(change, state);
    return null;
  }
}

/** The hub has parsed the Markdown, and sends only elements that are safe to show. */
function markdown(tree) {
  if (typeof tree === "string") return tree;
  const [tag, { href, start }, ...children] = tree;
  return href ? link(href, children.map(markdown)) : h(tag, { start }, children.map(markdown));
}
