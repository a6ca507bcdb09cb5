/** The named clients, their limits and their tokens. */

import { post } from "../api.js";
import { confirm, dialog } from "./dialog.js";
import { fill, h } from "./dom.js";
import { number } from "./format.js";
import { attempt, badge, button, card, copyable, field, select, submit } from "./widgets.js";

export function clients(reload) {
  const list = h("ul.rows");
  const name = h("input.grow", {
    ariaLabel: "New client's name",
    placeholder: "A name, such as cursor",
    required: true,
    pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]{0,63}",
    title: "Letters, digits, dots, dashes and underscores",
  });
  const onsubmit = attempt(async () => {
    showToken(name.value, await post("clients/add", { name: name.value }));
    name.value = "";
    await reload();
  });
  const draw = ({ settings, withToken }) => {
    const all = Object.entries(settings.clients);
    fill(
      list,
      all.map(([each, setting]) => row(each, setting, withToken.includes(each), reload)),
    );
  };
  const form = h("form.adder", { onsubmit }, name, submit("Add client"));
  return {
    draw,
    element: card("Clients", "Each has its own token, tools and rate limit.", list, form),
  };
}

function showToken(name, { token }) {
  const advice =
    "Copy it now: the console does not show it again. The client sends it as a Bearer token.";
  dialog(`Token for ${name}`, h("p.muted", advice), copyable(token));
}

function row(name, setting, hasToken, reload) {
  const { tools, callsPerMinute, discovery } = setting;
  const cutOff = `Whatever uses the present token of ${name} is cut off at once.`;
  const issue = async () => {
    showToken(name, await post("clients/token", { name }));
    await reload();
  };
  const renew = () =>
    hasToken ? confirm("Replace the token?", cutOff, "Replace", issue) : issue();
  const remove = () =>
    confirm(`Remove ${name}?`, cutOff, "Remove", () =>
      post("clients/remove", { name }).then(reload),
    );
  const facts = [
    tools.join() === "*" ? "All tools" : tools.join(", ") || "No tools",
    callsPerMinute ? `${number(callsPerMinute)} calls a minute` : "no rate limit",
    discovery === "search" && "finds tools by search",
  ];
  return h(
    "li.line",
    { ariaLabel: `Client ${name}` },
    h(
      "div.grow",
      h("div.badges", h("strong", name), !hasToken && badge("no token", "warn")),
      h("small", facts.filter(Boolean).join(" · ")),
    ),
    button("Edit", () => edit(name, setting, reload), ".small", `edit ${name}`),
    button("New token", renew, ".small", `token ${name}`),
    name !== "default" && button("Remove", remove, ".small"),
  );
}

function edit(name, setting, reload) {
  const tools = h("input", { value: setting.tools.join(", "), spellcheck: false });
  const rate = h("input", {
    type: "number",
    min: 1,
    value: setting.callsPerMinute ?? "",
    placeholder: "No limit",
  });
  const discovery = select(
    [
      ["list", "List them all"],
      ["search", "Find them by search"],
    ],
    setting.discovery,
  );
  const onsubmit = attempt(async () => {
    const typed = {
      tools: tools.value.split(/[\s,]+/).filter(Boolean),
      callsPerMinute: rate.value ? rate.valueAsNumber : null,
      discovery: discovery.value,
    };
    const edits = Object.entries(typed)
      .filter(([key, value]) => String(value) !== String(setting[key]))
      .map(([key, value]) => ({ keys: ["clients", name, key], value }));
    await post("settings", { edits });
    made.close();
    await reload();
  });
  const form = h(
    "form.stack",
    { onsubmit },
    field("Tools", tools, "Names or patterns, such as ums-readfile, search_*"),
    field("Calls a minute", rate),
    field(
      "How it sees tools",
      discovery,
      "Search keeps a large catalog out of the model's context.",
    ),
    h("div.actions", submit("Save")),
  );
  const made = dialog(`Client ${name}`, form);
}
