import { h } from "./dom.js";
import { button, iconButton } from "./widgets.js";

export function dialog(title, ...children) {
  const close = iconButton("close", "Close", () => made.close());
  const body = h("div.stack", children);
  const made = h("dialog", { ariaLabel: title }, h("header", h("h2", title), close), body);
  made.addEventListener("close", () => made.remove());
  document.body.append(made);
  made.showModal();
  body.querySelector("input, textarea, select, button")?.focus();
  return made;
}

/** Ask before doing `work`, which cannot be taken back. */
export function confirm(title, text, label, work) {
  const agree = async () => {
    await work();
    made.close();
  };
  const actions = h(
    "div.actions",
    button("Cancel", () => made.close()),
    button(label, agree, ".danger"),
  );
  const made = dialog(title, h("p", text), actions);
}
