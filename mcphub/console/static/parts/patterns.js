/** A list of path patterns: the built-in ones, which always stand first, and then the user's. */

import { fill, h } from "./dom.js";
import { count } from "./format.js";
import { attempt, card, iconButton, submit } from "./widgets.js";

export function patterns(key, title, summary, edit) {
  const own = h("ul.badges", { ariaLabel: "Your patterns" });
  const builtIn = h("ul.badges");
  const counted = h("summary");
  const pattern = h("input.grow", {
    ariaLabel: `Add to ${title.toLowerCase()}`,
    placeholder: "*.secret, or folder/",
    required: true,
    pattern: ".*[^!\\s].*",
    title: "A name or a path, with * for any characters",
    spellcheck: false,
  });
  const onsubmit = attempt(async () => {
    const added = pattern.value.trim();
    await edit(key, (all) => [...all.filter((each) => each !== added), added]);
    pattern.value = "";
  });
  const chip = (each, index) => {
    const remove = async () => {
      await edit(key, (all) => all.toSpliced(index, 1));
      pattern.focus();
    };
    return h("li.chip", h("code", each), iconButton("close", `Remove ${each}`, remove));
  };
  const draw = ({ settings, builtInPaths }) => {
    fill(own, settings[key].map(chip));
    own.hidden = !settings[key].length;
    fill(counted, count(builtInPaths[key].length, "built-in pattern"));
    fill(
      builtIn,
      builtInPaths[key].map((each) => h("li.badge.code", each)),
    );
  };
  const help =
    "A name matches at any depth, and covers all in a folder. !name makes an exception to the " +
    "patterns before it, built-in ones too.";
  const form = h("form.adder", { onsubmit }, pattern, submit("Add"));
  const standing = h("details", { open: true }, counted, builtIn);
  return { draw, element: card(title, summary, own, form, h("small", help), standing) };
}
