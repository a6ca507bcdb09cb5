/** A tool's result. */

import { isPreview, preview } from "./diff.js";
import { h } from "./dom.js";
import { json } from "./format.js";
import { notice } from "./widgets.js";

export function image({ mimeType, data }) {
  return h("img.picture", { src: `data:${mimeType};base64,${data}`, alt: "The tool's image" });
}

export function toolResult({ content = [], structuredContent: data, isError }) {
  if (isError) return notice("bad", content.map((block) => block.text).join("\n"));
  if (isPreview(data)) {
    return [notice("good", "A preview: nothing was changed."), preview(data)];
  }
  if (data) return h("pre", { tabIndex: 0 }, json(data));
  return content.map((block) =>
    block.type === "image" ? image(block) : h("pre", { tabIndex: 0 }, block.text ?? json(block)),
  );
}
