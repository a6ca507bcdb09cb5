import { get, saveSetting } from "../api.js";
import { follow } from "../live.js";
import { fill, h } from "../parts/dom.js";
import { patterns } from "../parts/patterns.js";
import { roots } from "../parts/roots.js";
import { toast } from "../parts/widgets.js";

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
