import { get, saveSetting } from "../api.js";
import { follow } from "../live.js";
import { fill, h } from "../parts/dom.js";
import {
  attempt,
  badge,
  button,
  card,
  empty,
  iconButton,
  notice,
  submit,
  toast,
} from "../parts/widgets.js";

const TYPING_MS = 150;

export async function show(page, signal) {
  let known;
  const edit = async (key, change) => {
    const was = known.settings[key];
    await saveSetting([key], change(was), was).finally(reload);
    toast("Saved.");
  };
  const editors = [
    roots((change) => edit("sandboxRoots", change)),
    patterns("hiddenPaths", "Hidden paths", "Tools can neither read nor change these.", edit),
    patterns(
      "protectedPaths",
      "Protected paths",
      "Tools can read these, but not change them.",
      edit,
    ),
  ];
  const reload = await follow(async () => {
    known = await get("settings");
    for (const editor of editors) editor.draw(known);
  }, signal);
  const [first, ...rest] = editors.map((editor) => editor.element);
  fill(page, first, h("div.columns", rest));
}

function roots(edit) {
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

function patterns(key, title, summary, edit) {
  const list = h("ul.badges");
  const pattern = h("input.grow", {
    ariaLabel: `Add to ${title.toLowerCase()}`,
    placeholder: "*.secret, or folder/",
    required: true,
    pattern: ".*\\S.*",
  });
  const onsubmit = attempt(async () => {
    const added = pattern.value.trim();
    await edit(key, (all) => [...all.filter((each) => each !== added), added]);
    pattern.value = "";
  });
  const restore = h("div");
  const draw = ({ settings, defaults }) => {
    const chips = settings[key].map((each, index) => {
      const remove = () => edit(key, (all) => all.toSpliced(index, 1));
      return h("li.chip", h("code", each), iconButton("close", `Remove ${each}`, remove));
    });
    fill(list, chips.length ? chips : h("li.muted", "None."));
    const lost = defaults[key].filter((each) => !settings[key].includes(each));
    const mend = () => edit(key, (all) => [...new Set([...defaults[key], ...all])]);
    fill(restore, lost.length > 0 && button("Bring back the defaults", mend, ".small"));
  };
  const form = h("form.adder", { onsubmit }, pattern, submit("Add"));
  const help = h(
    "small",
    "A name matches at any depth, name/ is a folder, and !name an exception.",
  );
  return { draw, element: card(title, summary, list, form, help, restore) };
}
