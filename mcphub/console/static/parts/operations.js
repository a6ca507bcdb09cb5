import { post } from "../api.js";
import { dialog } from "./dialog.js";
import { isPreview, preview } from "./diff.js";
import { fill, h } from "./dom.js";
import { schemaForm } from "./form.js";
import { json } from "./format.js";
import { toolResult } from "./result.js";
import { attempt, badge, button, notice, submit } from "./widgets.js";

/** The dialog that previews, runs and undoes a saved operation. */
export function runOperation({ name, description, schema, tools, problem }) {
  if (problem) return dialog(name, notice("bad", problem));
  const form = schemaForm(schema);
  const result = h("div.stack", { role: "status", ariaLabel: "Result" });
  const closing = new AbortController();
  const run = async (dry) => {
    const given = { name, inputs: form.read(), dry_run: dry };
    const answer = await post(
      "tools/call",
      { name: "run_operation", arguments: given },
      closing.signal,
    );
    const data = answer.structuredContent;
    fill(
      result,
      answer.isError ? toolResult(answer) : outcome(data, dry),
      data?.steps.map((each) => step(each, dry)),
    );
  };
  const actions = h(
    "div.actions",
    button("Preview", () => run(true)),
    submit("Run"),
  );
  const body = h("form.stack", { onsubmit: attempt(() => run(false)) }, form.element, actions);
  const steps = h(
    "div.badges",
    h("small", "Steps"),
    tools.map((tool) => badge(tool, "code")),
  );
  const about = description ? h("p.muted", description) : null;
  dialog(name, about, steps, body, result).onclose = () => closing.abort();
}

function outcome({ change }, dry) {
  if (!change) return notice("good", dry ? "A preview: nothing was changed." : "Done.");
  const undo = async () => {
    await post("changes/undo", { change });
    fill(made, notice("good", `Change ${change} is undone.`));
  };
  const made = h(
    "div.line.outcome",
    notice("good", `Done, as change ${change}.`),
    button("Undo", undo),
  );
  return made;
}

function step({ id, tool, status, result, results = result ? [result] : [], error }, dry) {
  const planned = results.filter(isPreview);
  const state = badge(
    dry && status === "done" ? "previewed" : status,
    { done: "good", failed: "bad" }[status],
  );
  return h(
    "details.call",
    { open: planned.length > 0 },
    h("summary", h("code", tool), h("small.grow", id), state),
    h(
      "div.stack",
      planned.length ? planned.map(preview) : h("pre", error ?? json(result ?? results)),
    ),
  );
}
