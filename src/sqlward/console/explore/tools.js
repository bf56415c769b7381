// Tools: every tool that the caller has, each with a generated form.

import { callTool, post } from "../api.js";
import { session } from "../session.js";
import { badge, button, form, submitButton } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { empty, load, notes } from "../ui/states.js";
import { chartElement } from "./chart.js";
import { schemaFields } from "./form.js";
import { resultView } from "./result.js";

export function toolsPage() {
  const tools = session.tools.filter(({ name }) => session.tool(name));
  if (!tools.length) {
    return {
      element: h("div", { class: "page" }, h("div", { class: "card" }, empty("No tools", "Your role has none here."))),
    };
  }
  const links = new Map(tools.map((tool) => [tool, h("a", { href: `#/tools/${tool.name}` }, tool.name)]));
  const groups = [...Map.groupBy(tools, ({ category }) => category)].map(([category, members]) => [
    h("h2", {}, category),
    members.map((tool) => links.get(tool)),
  ]);
  const panels = new Map();
  const main = h("div", { class: "stack" });

  function open(name) {
    const chosen = tools.find((tool) => tool.name === name) ?? tools[0];
    for (const [tool, link] of links) link.ariaCurrent = tool === chosen ? "page" : null;
    if (!panels.has(chosen)) panels.set(chosen, toolPanel(chosen));
    fill(main, panels.get(chosen));
  }

  const side = h("nav", { class: "card side", "aria-label": "Tools" }, h("div", { class: "side-list" }, groups));
  return { element: h("div", { class: "page with-side" }, side, main), open };
}

function toolPanel(tool) {
  // The console always asks for JSON, and the database is chosen in the top bar.
  const isSetElsewhere = (name, schema) =>
    (name === "format" && schema.enum?.includes("json")) || (name === "database" && schema.enum);
  const fields = schemaFields(tool.input_schema, isSetElsewhere);
  const result = h(
    "section",
    { class: "card result", "aria-label": "Result" },
    empty("No result yet", "Fill in the form and run the tool."),
  );

  function show(send) {
    const make = async (signal) => {
      const answer = await send(signal);
      if (answer.vega_lite) {
        await import("../vega.js");
        return [
          chartElement(answer),
          answer.notes.length > 0 && h("div", { class: "padded stack" }, notes(answer.notes)),
        ];
      }
      return resultView(answer, { name: tool.name, above: changeStatus(answer.metadata, show) });
    };
    load(result, make, { text: "Running…", cancellable: tool.read_only, retry: false });
  }

  return [
    form(
      { class: "card padded stack", "aria-label": tool.name },
      () => show((signal) => callTool(tool.name, fields.read(), { signal })),
      h(
        "div",
        { class: "row" },
        h("h1", {}, tool.name),
        tool.read_only ? badge("read-only") : badge("changes data", "warn"),
      ),
      h("p", { class: "muted" }, tool.description),
      fields.element,
      h("div", { class: "row" }, submitButton("Run")),
    ),
    result,
  ];
}

/** A change shows the rows that it would touch, and waits for a second call. */
function changeStatus({ confirm_url: url, status, transaction_id: id }, show) {
  if (!url)
    return (
      status &&
      h(
        "div",
        { class: "reading" },
        h("p", {}, badge(status.replace("_", " "), id && "good"), " ", id && h("code", {}, id)),
      )
    );
  const answer = (verb) => () => show(() => post(url.replace(/^\//, "").replace(/confirm$/, verb)));
  return h(
    "div",
    { class: "reading" },
    h("p", {}, h("strong", {}, "Nothing has changed yet."), " Check the rows below."),
    h(
      "div",
      { class: "row" },
      button("Reject", answer("reject")),
      button("Confirm the change", answer("confirm"), { class: "primary" }),
    ),
  );
}
