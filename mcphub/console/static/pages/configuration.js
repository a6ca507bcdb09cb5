import { get, post } from "../api.js";
import { follow } from "../live.js";
import { clients } from "../parts/clients.js";
import { fill, h } from "../parts/dom.js";
import { draftForm, edited, offer } from "../parts/draft.js";
import { model } from "../parts/model.js";
import { attempt, card, field, select, toast } from "../parts/widgets.js";

const WHOLE = { type: "number", min: 0 };
const AMOUNT = { ...WHOLE, step: "any" };
const SECTIONS = [
  [
    "Address",
    "A new address or port takes a restart.",
    [
      ["host", "Address", {}, "127.0.0.1 serves this machine alone."],
      ["serverPort", "Port", { ...WHOLE, max: 65535 }],
    ],
  ],
  [
    "Limits",
    "They hold for every client.",
    [
      ["limits.callSeconds", "Seconds for a call", AMOUNT],
      ["limits.approvalSeconds", "Seconds to wait for approval", AMOUNT],
      ["limits.resultCharacters", "Characters in a result", WHOLE],
      ["limits.requestMB", "Request size (MB)", AMOUNT],
      ["limits.callsInFlight", "Calls at once", WHOLE],
    ],
  ],
  [
    "Logging",
    "A full file is compressed, and a new one begun.",
    [
      ["logging.level", "Level", ["debug", "info", "warning", "error"]],
      ["logging.maxSizeMB", "File size (MB)", AMOUNT],
      ["logging.keep", "Old files to keep", WHOLE],
    ],
  ],
  [
    "Journal",
    "Older changes are pruned, and can then no longer be undone.",
    [
      ["journal.keepDays", "Days to keep", AMOUNT],
      ["journal.maxSizeMB", "Journal size (MB)", AMOUNT],
    ],
  ],
];

export async function show(page, signal) {
  const again = () => reload();
  const [address, ...rest] = SECTIONS.map((each) => section(...each, again));
  const parts = [address, model(again), clients(again), ...rest];
  const files = h("p.muted");
  const reload = await follow(async () => {
    const known = await get("settings");
    for (const part of parts) part.draw(known);
    fill(
      files,
      "The settings are in ",
      h("code", known.file),
      ", and the log in ",
      h("code", known.log),
      ".",
    );
  }, signal);
  fill(
    page,
    parts.map((part) => part.element),
    files,
  );
}

function section(title, summary, rows, reload) {
  const inputs = rows.map(([name, label, kind, hint]) => {
    const control = Array.isArray(kind) ? select(kind) : h("input", { ...kind, required: true });
    return { keys: name.split("."), label, hint, control };
  });
  const onsubmit = attempt(async () => {
    const changed = inputs.filter(({ control }) => edited(control));
    const edits = changed.map(({ keys, control }) => {
      return {
        keys,
        value: control.type === "number" ? control.valueAsNumber : control.value.trim(),
      };
    });
    const sent = changed.map(({ control }) => [control, control.value]);
    await post("settings", { edits });
    for (const [control, value] of sent) control.dataset.saved = value;
    await reload();
    toast("Saved.");
  });
  const fields = h("div.fields");
  const controls = inputs.map(({ control }) => control);
  const { form, mark } = draftForm(controls, onsubmit, fields);
  const draw = ({ settings, overrides }) => {
    const at = (tree, keys) => keys.reduce((level, key) => level?.[key], tree);
    for (const { keys, control } of inputs) {
      offer(control, at(settings, keys));
      control.disabled = at(overrides, keys) != null;
    }
    mark();
    if (fields.hasChildNodes()) return;
    const fixed = "An option sets it for this run.";
    fill(
      fields,
      inputs.map(({ label, control, hint }) =>
        field(label, control, control.disabled ? fixed : hint),
      ),
    );
  };
  return { draw, element: card(title, summary, form) };
}
