import { get, saveSetting } from "../api.js";
import { follow } from "../live.js";
import { fill, h } from "../parts/dom.js";
import { number, PERMISSIONS } from "../parts/format.js";
import { attempt, badge, toast } from "../parts/widgets.js";

const MOST_NAMED = 20;

export async function show(page, signal) {
  const reload = await follow(async () => {
    const [{ settings, overrides }, tools] = await Promise.all([get("settings"), get("tools")]);
    const rows = Object.keys(PERMISSIONS).map((flag) => {
      const fixed = flag in (overrides.permissions ?? {});
      return row(flag, settings.permissions[flag], fixed, tools, () => reload());
    });
    const scope =
      "These bind plugins. A third-party server is a program of its own: limit it on the ";
    fill(
      page,
      h("section.card", h("ul.rows", rows)),
      h("p.muted", scope, h("a", { href: "#/tools" }, "Tools"), " page."),
    );
  }, signal);
}

function row(flag, checked, disabled, tools, reload) {
  const [title, meaning] = PERMISSIONS[flag];
  const onchange = attempt(async ({ target }) => {
    const granted = target.checked;
    await saveSetting(["permissions", flag], granted).finally(reload);
    toast(`${title}: ${granted ? "allowed" : "not allowed"}.`);
  });
  const box = h("input", { type: "checkbox", key: flag, checked, disabled, onchange });
  const named = (label, list) => {
    const names = tools
      .filter((tool) => tool[list].includes(flag))
      .map((tool) => badge(tool.name, "code"));
    const more =
      names.length > MOST_NAMED && h("small", `and ${number(names.length - MOST_NAMED)} more`);
    return names.length > 0 && h("div.badges", h("small", label), names.slice(0, MOST_NAMED), more);
  };
  const affected = [named("Needed by", "needs"), named("Optional for", "mayUse")];
  return h(
    "li.permission",
    h(
      "div",
      h("label.check", box, h("strong", title), h("code.muted", flag)),
      h("p.muted", meaning),
      disabled && h("p.reason", `Set by ${checked ? "--allow" : "--deny"} for this run.`),
    ),
    h("div.affected", affected.some(Boolean) ? affected : h("small", "No installed tool uses it.")),
  );
}
