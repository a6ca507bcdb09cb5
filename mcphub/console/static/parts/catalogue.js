/** Finding a server, and installing it once its command has been shown. */

import { get, post } from "../api.js";
import { dialog } from "./dialog.js";
import { fill, h } from "./dom.js";
import { json, visible } from "./format.js";
import {
  attempt,
  badge,
  button,
  card,
  empty,
  field,
  link,
  notice,
  search,
  submit,
  toast,
} from "./widgets.js";

export function catalogue(reload) {
  const results = h("div.stack");
  let found = { offers: [] };
  let installed = [];

  const draw = () => {
    const tiles = found.offers.map((each) => tile(each, installed.includes(each.target), reload));
    fill(
      results,
      found.problem
        ? notice("warn", `${found.problem} Only the built-in catalogue was searched.`)
        : null,
      tiles.length
        ? h("ul.catalogue", tiles)
        : empty("search", "No server matches", "Search the registry, or add your own."),
    );
  };
  /** What is typed goes to the registry only when the person asks for that. */
  const load = async (offline = true) => {
    const asked = query.value;
    const answer = await get("servers/search", { query: asked, offline });
    if (asked !== query.value) return;
    found = answer;
    draw();
  };
  const mark = (servers) => {
    installed = servers.map(({ target }) => target);
    if (results.hasChildNodes()) draw();
  };

  const query = search("Search servers", () => load());
  const ask = h("button.button", { type: "submit" }, "Search the registry");
  const form = h(
    "form.toolbar",
    { onsubmit: attempt(() => load(false)) },
    query,
    ask,
    button("Add your own", () => addOwn(reload)),
  );
  return {
    load,
    mark,
    element: card(
      "Catalogue",
      "Well-known servers. The official MCP registry has many more.",
      form,
      results,
    ),
  };
}

function tile(listed, isInstalled, reload) {
  const { name, description, docs, origin, keys } = listed.offer;
  const action = isInstalled
    ? badge("installed", "good")
    : button("Install", () => install(listed, reload), ".small", name);
  return h(
    "li",
    { ariaLabel: `Offer ${name}` },
    h(
      "div.badges",
      h("strong", visible(name)),
      origin === "registry" && badge("registry", "warn"),
      keys.some((key) => key.required && key.secret) && badge("needs a key"),
    ),
    h("p.description", description),
    h("div.line", h("span", link(docs, "Documentation")), action),
  );
}

function install({ offer, name: suggested, target }, reload) {
  const name = h("input", { value: suggested, required: true });
  const inputs = offer.keys.map(({ name: key, required, secret }) =>
    h("input", {
      name: key,
      required,
      type: secret ? "password" : "text",
      autocomplete: "new-password",
    }),
  );
  const values = () => Object.fromEntries(inputs.map((input) => [input.name, input.value]));
  const fromRegistry = offer.origin === "registry";
  const effect = offer.entry.url
    ? "The hub will send tool calls to this address:"
    : "The hub will run this command, with your rights:";
  adding(
    `Install ${offer.name}`,
    "Install",
    () =>
      post("servers/install", { offer, name: name.value.trim(), values: values() }).then(reload),
    fromRegistry &&
      notice("warn", "Anyone can publish in the registry. Install only what you trust."),
    h("div.field", h("p", effect), h("pre", visible(target))),
    h(
      "details",
      { open: fromRegistry },
      h("summary", "Its whole entry"),
      h("pre", visible(json(offer.entry))),
    ),
    field("Name", name, "Its tools' names start with this."),
    offer.keys.map((key, index) =>
      field(key.required ? key.name : `${key.name} (optional)`, inputs[index], key.description),
    ),
  );
}

function addOwn(reload) {
  const name = h("input", { required: true, placeholder: "notes" });
  const target = h("input", {
    required: true,
    spellcheck: false,
    placeholder: "npx -y some-server, or https://example.com/mcp",
  });
  const lines = h("textarea", { rows: 2, spellcheck: false, placeholder: "NAME=value" });
  const body = () => ({
    name: name.value.trim(),
    target: target.value,
    pairs: lines.value.split("\n").filter((line) => line.trim()),
  });
  adding(
    "Add your own server",
    "Add",
    () => post("servers/add", body()).then(reload),
    field("Name", name, "Its tools' names start with this."),
    field(
      "Command or URL",
      target,
      "A command runs exactly as typed, with your rights and no shell.",
    ),
    field(
      "Variables or headers",
      lines,
      "One on each line. Secrets are kept apart from config.json.",
    ),
  );
}

function adding(title, label, add, ...children) {
  const onsubmit = attempt(async () => {
    await add();
    made.close();
    toast("Added. It is starting.");
  });
  const actions = h(
    "div.actions",
    button("Cancel", () => made.close()),
    submit(label),
  );
  const made = dialog(title, h("form.stack", { onsubmit }, children, actions));
}
