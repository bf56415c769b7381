// A form made from a tool's JSON Schema.

import { labelled, select } from "../ui/controls.js";
import { h } from "../ui/dom.js";

/** `read()` gives the arguments. What is left empty is left out, so that the server's default applies. */
export function schemaFields({ properties = {}, required = [] }, skipped) {
  const fields = Object.entries(properties)
    .filter(([name, schema]) => !skipped(name, schema))
    .map(([name, schema]) => {
      const { control, read, help } = controlFor(name, schema);
      control.required = required.includes(name);
      const element = labelled(name, control, [schema.description, help].filter(Boolean).join(" · "));
      element.classList.toggle("wide", control.tagName === "TEXTAREA");
      element.classList.toggle("required", control.required);
      return { name, element, read: () => (control.value === "" ? undefined : read(control.value)) };
    });
  return {
    element: h(
      "div",
      { class: "fields" },
      fields.map(({ element }) => element),
    ),
    read: () =>
      Object.fromEntries(fields.map(({ name, read }) => [name, read()]).filter(([, value]) => value !== undefined)),
  };
}

function controlFor(name, schema) {
  const placeholder = schema.default === undefined ? undefined : String(schema.default);
  const choices = schema.enum ?? (schema.type === "boolean" ? [true, false] : null);
  if (choices) {
    const options = [["", placeholder ? `Default: ${placeholder}` : "Choose…"], ...choices.map(String)];
    return { control: select(null, options, ""), read: (text) => choices.find((choice) => String(choice) === text) };
  }
  if (schema.type === "integer" || schema.type === "number") {
    const { minimum: min, maximum: max, type } = schema;
    // Sent as text, which the server reads exactly, however many digits it has.
    return {
      control: h("input", { type: "number", min, max, placeholder, step: type === "integer" ? 1 : "any" }),
      read: String,
    };
  }
  if (schema.type === "object" || schema.items?.type === "object") {
    const example = schema.type === "object" ? "{}" : `[${JSON.stringify(blank(schema.items))}]`;
    return { control: h("textarea", { class: "sql", rows: 2, placeholder: example }), read: String, help: "As JSON." };
  }
  if (schema.type === "array") {
    const read = (text) =>
      text
        .split("\n")
        .map((line) => line.trim())
        .filter(Boolean);
    return { control: h("textarea", { rows: 2 }), read, help: "One on each line." };
  }
  if (name === "sql") return { control: h("textarea", { class: "sql", rows: 4, spellcheck: false }), read: String };
  return { control: h("input", { type: schema.format === "date" ? "date" : "text", placeholder }), read: String };
}

function blank({ properties = {} }) {
  return Object.fromEntries(Object.keys(properties).map((name) => [name, "…"]));
}
