/** The controls that pages share. */

import { h } from "./dom.js";
import { icon } from "./icons.js";

export const toasts = h("div.toasts", { popover: "manual", ariaLive: "polite" });

export function toast(text, kind = "good") {
  const close = iconButton("close", "Dismiss", () => made.remove());
  const made = h(
    `div.toast.${kind}`,
    icon(kind === "good" ? "check" : "warning"),
    h("p", text),
    close,
  );
  toasts.replaceChildren(...[...toasts.children].slice(-2), made);
  toasts.hidePopover(); // Shown anew, it lies above any open dialog.
  toasts.showPopover();
  setTimeout(() => made.remove(), kind === "good" ? 3000 : 15000);
}

/** An event handler that runs `work`, once at a time, and shows its failure. */
export function attempt(work) {
  return async (event) => {
    const control = event.submitter ?? event.currentTarget;
    if (event.type === "submit") event.preventDefault();
    if (control.ariaBusy) return;
    control.ariaBusy = "true";
    try {
      await work(event);
    } catch (error) {
      if (error.name !== "AbortError") toast(error.message, "bad");
    } finally {
      control.ariaBusy = null;
    }
  };
}

export function button(label, work, classes = "", key = undefined) {
  return h(`button.button${classes}`, { type: "button", key, onclick: attempt(work) }, label);
}

export function submit(label) {
  return h("button.button.primary", { type: "submit" }, label);
}

export function iconButton(name, label, work) {
  const properties = { type: "button", title: label, ariaLabel: label, onclick: attempt(work) };
  return h("button.icon-button", properties, icon(name));
}

export function card(title, summary, ...children) {
  const heading = h("header", h("h2", title), summary && h("p", summary));
  return h("section.card", { ariaLabel: title }, heading, children);
}

export function empty(name, title, advice, ...actions) {
  return h("div.empty", icon(name), h("strong", title), h("p", advice), actions);
}

export function notice(kind, ...text) {
  return h(`div.notice.${kind}`, icon(kind === "good" ? "check" : "warning"), h("p", text));
}

export function badge(text, kind = "plain") {
  return h(`span.badge.${kind}`, text);
}

export function stateBadge(state) {
  return badge(state, { ready: "good", failed: "bad", stopped: "plain" }[state] ?? "warn");
}

let hints = 0;

export function field(label, control, hint) {
  const id = `hint-${hints++}`;
  if (hint) control.setAttribute("aria-describedby", id);
  return h("div.field", h("label", h("span", label), control), hint && h("small", { id }, hint));
}

export function select(options, value, properties = {}) {
  const items = options.map((each) => {
    const [name, label] = Array.isArray(each) ? each : [each, each];
    return h("option", { value: name, selected: name === value }, label);
  });
  return h("select", properties, items);
}

export function search(label, oninput) {
  return h("input.search", { type: "search", placeholder: label, ariaLabel: label, oninput });
}

/** One of a few choices. `choose` gets the one that is pressed. */
export function segments(label, choices, chosen, choose) {
  const buttons = choices.map((choice) => {
    const onclick = attempt(() => choose(choice));
    const ariaPressed = String(choice === chosen);
    return h("button", { key: `${label} ${choice}`, value: choice, ariaPressed, onclick }, choice);
  });
  return h("div.segments", { role: "group", ariaLabel: label }, buttons);
}

export function copyable(text) {
  const block = h("pre", { tabIndex: 0 }, text);
  const copy = iconButton("copy", "Copy", async () => {
    getSelection().selectAllChildren(block);
    if (!navigator.clipboard) throw new Error("It is selected: press Ctrl+C to copy it.");
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  });
  return h("div.copyable", block, copy);
}

export function link(address, label) {
  if (!/^https?:\/\//i.test(address)) return null;
  return h("a", { href: address, title: address, target: "_blank", rel: "noreferrer" }, label);
}
