// Explore: the schema beside a question, an intent or SQL, and their result.

import { session } from "../session.js";
import { fill, h } from "../ui/dom.js";
import { empty } from "../ui/states.js";
import { tabs } from "../ui/tabs.js";
import { askBox } from "./ask.js";
import { builder } from "./builder.js";
import { openCatalog } from "./catalog.js";
import { queries } from "./queries.js";
import { schemaPanel } from "./schema.js";
import { sqlEditor } from "./sql.js";

export function explorePage() {
  const hasIntents = Boolean(session.tool("search_data"));
  const hasSql = Boolean(session.tool("execute_sql"));
  if (!hasIntents && !hasSql) {
    const advice = "Your role has neither SQL nor search on this database. See Tools for what it does have.";
    return { element: h("div", { class: "page" }, h("div", { class: "card" }, empty("Nothing to explore", advice))) };
  }

  const start = empty("No result yet", "Choose a table, or write a query, and run it.");
  const result = h("section", { class: "card result", "aria-label": "Result" }, start);
  const catalog = openCatalog();
  const run = queries(result, catalog, (intent) => editors.build.show(intent));
  const editors = { build: hasIntents && builder(catalog, run), sql: hasSql && sqlEditor(run) };
  const titles = { ...(hasIntents && { build: "Build" }), ...(hasSql && { sql: "SQL" }) };
  const modes = tabs("Kind of query", titles, (id, panel) => fill(panel, editors[id].element));
  modes.choose();

  const element = h(
    "div",
    { class: "page with-side" },
    h("h1", { class: "unseen" }, "Explore"),
    schemaPanel(catalog, (name) => editors[modes.current()].use(name)),
    h(
      "div",
      { class: "stack" },
      hasIntents && askBox(run),
      h("section", { class: "card", "aria-label": "Query" }, h("div", { class: "bar" }, modes.list), modes.panel),
      result,
    ),
  );
  return { element };
}
