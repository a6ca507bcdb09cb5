/** The model's provider, address and key. */

import { post } from "../api.js";
import { fill, h } from "./dom.js";
import { draftForm, edited, offer } from "./draft.js";
import { attempt, button, card, field, notice, toast } from "./widgets.js";

export function model(reload) {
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

  const draw = ({ model: { llm, hasKey, problem, name, keyFrom, providers: known } }) => {
    providers = known;
    const { provider } = controls;
    const chosen = provider.value;
    const names = new Set(["", ...Object.keys(known), llm.provider ?? "", chosen]);
    fill(
      provider,
      [...names].map((value) =>
        h("option", { value, selected: value === chosen }, value || "None"),
      ),
    );
    for (const [setting, control] of Object.entries(controls)) offer(control, llm[setting]);
    offer(key, "");
    mark();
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
  const all = [...Object.values(controls), key];
  const { form, mark } = draftForm(all, onsubmit, [fields, state], forget);
  return {
    draw,
    element: card("Model provider", "For the chat, and for tools that call a model.", form),
  };
}
