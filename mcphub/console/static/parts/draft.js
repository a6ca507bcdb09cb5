/** Fields that follow the saved settings without losing what is being typed. */

import { h } from "./dom.js";

/** Show a saved value, unless the person has typed another. */
export function offer(control, value) {
  if (!edited(control)) control.value = value ?? "";
  control.dataset.saved = value ?? "";
}

export const edited = (control) => control.value !== (control.dataset.saved ?? control.value);

/** A form whose Save button stands out only while one of `controls` is edited. */
export function draftForm(controls, onsubmit, children, ...actions) {
  const save = h("button.button", { type: "submit" }, "Save");
  const mark = () => save.classList.toggle("primary", controls.some(edited));
  const buttons = h("div.actions", actions, save);
  return { mark, form: h("form.stack", { onsubmit, oninput: mark }, children, buttons) };
}
