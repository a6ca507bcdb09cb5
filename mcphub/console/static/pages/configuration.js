import { get, post } from "../api.js";
import { follow } from "../live.js";
import { clients } from "../parts/clients.js";
import { fill, h } from "../parts/dom.js";
import { attempt, button, card, field, notice, select, submit, toast } from "../parts/widgets.js";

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

/** Show a saved value, unless the person has typed another. */
function offer(control, value) {
  if (!edited(control)) control.value = value ?? "";
  control.dataset.saved = value ?? "";
}

const edited = (control) => control.value !== (control.dataset.saved ?? control.value);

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
    await post("settings", { edits });
    for (const { control } of changed) control.dataset.saved = control.value;
    await reload();
    toast("Saved.");
  });
  const fields = h("div.fields");
  const draw = ({ settings, overrides }) => {
    const at = (tree, keys) => keys.reduce((level, key) => level?.[key], tree);
    for (const { keys, control } of inputs) {
      offer(control, at(settings, keys));
      control.disabled = at(overrides, keys) != null;
    }
    if (fields.hasChildNodes()) return;
    const fixed = "An option sets it for this run.";
    fill(
      fields,
      inputs.map(({ label, control, hint }) =>
        field(label, control, control.disabled ? fixed : hint),
      ),
    );
  };
  const form = h("form.stack", { onsubmit }, fields, h("div.actions", submit("Save")));
  return { draw, element: card(title, summary, form) };
}

function model(reload) {
  const controls = {
    provider: h("select"),
    model: h("input"),
    baseUrl: h("input", { type: "url" }),
  };
  const key = h("input", { type: "password", autocomplete: "new-password" });
  const state = h("div");
  let providers = {};

  const suggest = () => {
    const chosen = providers[controls.provider.value];
    controls.model.placeholder = chosen?.model ?? "";
    controls.baseUrl.placeholder =
      chosen?.baseUrl ?? (chosen?.model ? "The provider's own" : "http://localhost:8080/v1");
  };
  controls.provider.onchange = () => {
    controls.model.value = "";
    controls.baseUrl.value = "";
    suggest();
  };
  const save = async (body) => {
    await post("settings/model", body);
    key.value = "";
    await reload();
    toast("Saved.");
  };
  const onsubmit = attempt(() => {
    const changed = Object.entries(controls).filter(([, control]) => edited(control));
    const llm = Object.fromEntries(
      changed.map(([name, { value }]) => [name, value.trim() || null]),
    );
    return save({ llm, key: key.value || null });
  });
  const forget = button("Forget the key", () => save({ llm: {}, key: "" }));

  const draw = ({ model: { llm, hasKey, problem, name, keyFrom, providers: all } }) => {
    providers = all;
    const { provider } = controls;
    const chosen = provider.value;
    const names = new Set(["", ...Object.keys(all), llm.provider ?? "", chosen]);
    fill(
      provider,
      [...names].map((value) =>
        h("option", { value, selected: value === chosen }, value || "None"),
      ),
    );
    for (const [setting, control] of Object.entries(controls)) offer(control, llm[setting]);
    suggest();
    key.placeholder = hasKey ? "Stored. Type to replace it" : "";
    forget.hidden = !hasKey;
    const ready = `Set to use ${name}${keyFrom ? `, with the key from ${keyFrom}` : ""}.`;
    fill(state, problem ? llm.provider && notice("warn", problem) : notice("good", ready));
  };
  const fields = h(
    "div.fields.pairs",
    field("Provider", controls.provider),
    field("Model", controls.model),
    field("Base URL", controls.baseUrl),
    field("API key", key, "Never shown again. Forgotten if the provider or URL changes."),
  );
  const form = h(
    "form.stack",
    { onsubmit },
    fields,
    state,
    h("div.actions", forget, submit("Save")),
  );
  return {
    draw,
    element: card("Model provider", "For the chat, and for tools that call a model.", form),
  };
}
