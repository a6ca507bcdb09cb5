/** A form made from a JSON Schema. */

import { parseJson } from "../api.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { field, select } from "./widgets.js";

const MOST_SHOWN = 6;

/** `read` gives the arguments that were filled in, or throws. */
export function schemaForm({ properties = {}, required = [] }) {
  const inputs = Object.entries(properties).map(([name, schema]) => {
    const needed = required.includes(name);
    return { name, needed, schema, ...input(schema, needed) };
  });
  const fields = inputs.map(({ name, needed, schema, control, hint }) =>
    field(
      needed ? `${name} *` : name,
      control,
      [schema.description, hint].filter(Boolean).join(" "),
    ),
  );
  const read = () => {
    const given = inputs.filter(({ control, needed }) => needed || control.value !== "");
    return Object.fromEntries(
      given.map(({ name, control, parse }) => [name, parsed(name, control, parse)]),
    );
  };
  const { shown = [], folded = [] } = Object.groupBy(fields, (_, at) =>
    at < MOST_SHOWN || inputs[at].needed ? "shown" : "folded",
  );
  const element = [
    shown.length ? h("div.fields", shown) : h("p.muted", "It takes no arguments."),
    folded.length > 0 &&
      h("details", h("summary", count(folded.length, "more argument")), h("div.fields", folded)),
  ];
  return { element, read };
}

function parsed(name, control, parse) {
  try {
    return parse(control.value);
  } catch (error) {
    control.closest("details")?.setAttribute("open", "");
    control.focus();
    throw new Error(`${name} is not valid: ${error.message}`);
  }
}

function input(schema, needed) {
  const types = [schema.type ?? (schema.anyOf ?? schema.oneOf ?? []).map((each) => each.type)]
    .flat()
    .filter((type) => type !== "null");
  const only = types.length === 1 ? types[0] : null;
  const fallback = schema.default == null ? "" : String(schema.default);
  const choices = schema.enum ?? (only === "boolean" ? [true, false] : null);
  if (choices) {
    const unset = needed ? [] : [["", fallback ? `Default (${fallback})` : "Not set"]];
    const options = choices.map((choice, index) => [String(index), String(choice)]);
    return { control: select([...unset, ...options]), parse: (index) => choices[index] };
  }
  if (only === "integer" || only === "number") {
    const properties = { inputMode: "decimal", placeholder: fallback, required: needed };
    return { control: h("input", properties), parse: parseJson };
  }
  const control = h("textarea", { rows: 1, placeholder: fallback, spellcheck: false });
  if (only === "string") return { control, parse: String };
  if (only === "array" || only === "object") {
    control.placeholder = JSON.stringify(example(schema));
    return { control, parse: parseJson, hint: "As JSON." };
  }
  const textual = !types.length || types.includes("string");
  return { control, parse: textual ? jsonOrText : parseJson };
}

function example({ type, items = {}, properties = {} }) {
  if (type === "array") return [example(items)];
  if (type !== "object") return { boolean: false, integer: 0, number: 0 }[type] ?? "…";
  return Object.fromEntries(
    Object.entries(properties).map(([name, each]) => [name, example(each)]),
  );
}

function jsonOrText(text) {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}
