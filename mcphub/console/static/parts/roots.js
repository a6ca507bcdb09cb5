/** The list of roots, with each new one checked as it is typed. */

import { get } from "../api.js";
import { fill, h } from "./dom.js";
import { attempt, badge, card, empty, iconButton, notice, submit } from "./widgets.js";

const TYPING_MS = 150;

export function roots(edit) {
  const list = h("div.stack");
  const verdict = h("small.verdict", { role: "status" });
  const readOnly = h("input", { type: "checkbox" });
  const path = h("input.grow", {
    ariaLabel: "Folder to add",
    placeholder: "~/Documents/project",
    required: true,
    spellcheck: false,
  });
  const setting = (given, fixed) => (fixed ? { path: given, readOnly: true } : given);

  const check = async () => {
    const typed = path.value.trim();
    const { problem, path: real } = typed ? await get("settings/root", { path: typed }) : {};
    if (typed !== path.value.trim()) return false;
    verdict.textContent = problem ?? (real ? `Tools will reach ${real}` : "");
    verdict.classList.toggle("bad", Boolean(problem));
    path.ariaInvalid = String(Boolean(problem));
    return Boolean(real);
  };
  let timer;
  path.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(check, TYPING_MS);
  };
  const onsubmit = attempt(async () => {
    if (!(await check())) return;
    await edit((all) => [...all, setting(path.value.trim(), readOnly.checked)]);
    form.reset();
    fill(verdict);
  });
  const form = h(
    "form.adder",
    { onsubmit },
    path,
    h("label.check", readOnly, "Read-only"),
    submit("Add root"),
    verdict,
  );

  const draw = ({ settings, overrides, roots: found }) => {
    const disabled = Boolean(overrides.sandboxRoots);
    const rows = settings.sandboxRoots.map((root, index) => {
      const given = root.path ?? root;
      const onchange = attempt(({ target }) =>
        edit((all) => all.with(index, setting(given, target.checked))),
      );
      const box = h("input", {
        type: "checkbox",
        key: given,
        checked: Boolean(root.readOnly),
        disabled,
        onchange,
      });
      return h(
        "li.line",
        { ariaLabel: given },
        h(
          "div.badges.grow",
          h("code", given),
          index === 0 && badge("relative paths start here"),
          !found[index].exists && badge("missing", "bad"),
        ),
        h("label.check", box, "Read-only"),
        !disabled &&
          iconButton("close", `Remove ${given}`, () => edit((all) => all.toSpliced(index, 1))),
      );
    });
    form.hidden = disabled;
    fill(
      list,
      disabled &&
        notice(
          "warn",
          "--root sets the roots for this run. Start the hub without it to edit them.",
        ),
      rows.length
        ? h("ul.rows", rows)
        : empty("sandbox", "No roots", "Tools can reach no file until you add a folder."),
    );
  };
  return {
    draw,
    element: card("Roots", "Tools reach these folders, and nothing outside them.", list, form),
  };
}
