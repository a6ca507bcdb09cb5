import { h } from "./dom.js";
import { number, visible } from "./format.js";

const KINDS = { "+": "added", "-": "removed" };

/** A unified diff. Lines that are alike share an element, so a long one stays light. */
export function diff(text) {
  const runs = [];
  let left = 0;
  for (const line of visible(text).replace(/\n$/, "").split("\n")) {
    const hunk = line.match(/^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/);
    let kind = hunk ? "hunk" : "file";
    if (hunk) left = Number(hunk[1] ?? 1) + Number(hunk[2] ?? 1);
    else if (line[0] === "\\") kind = "hunk";
    else if (left > 0) {
      kind = KINDS[line[0]] ?? "same";
      left -= kind === "same" ? 2 : 1;
    }
    if (runs.at(-1)?.kind === kind) runs.at(-1).lines.push(line);
    else runs.push({ kind, lines: [line] });
  }
  const parts = runs.map(({ kind, lines }) => h(`span.${kind}`, `${lines.join("\n")}\n`));
  return h("pre.diff", { tabIndex: 0 }, parts);
}

export function step({ action, path, from }) {
  return [
    h("span.verb", action === "mkdir" ? "New folder" : action[0].toUpperCase() + action.slice(1)),
    " ",
    h("code", visible(from ? `${from} → ${path}` : path)),
  ];
}

/** Whether a result holds a dry run's plan. Another server's `plan` may be anything. */
export const isPreview = (data) =>
  data?.dry_run === true &&
  typeof data.diff === "string" &&
  Array.isArray(data.plan) &&
  data.plan.every((each) => each?.action?.[0] && typeof each.path === "string");

/** A change, planned or past: its steps and its diff. */
export function preview({ plan = [], steps, diff: text }) {
  if (steps === 1 && text) return diff(text);
  const more = steps > plan.length && h("li.muted", `and ${number(steps - plan.length)} more`);
  return [
    h(
      "ul.plan",
      plan.map((each) => h("li", step(each))),
      more,
    ),
    text ? diff(text) : null,
  ];
}
