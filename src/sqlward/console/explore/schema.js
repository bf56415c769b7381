// The side panel: tables, a search over them, and each one's columns.

import { badge, button, form } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { empty, load } from "../ui/states.js";
import { columnsOf, findTables } from "./catalog.js";

const TYPING_PAUSE_MS = 250;
const COMPACT = new Intl.NumberFormat("en", { notation: "compact" });

export function schemaPanel(catalog, use) {
  const list = h("div", { class: "side-list" });
  const label = "Search the schema";
  const question = h("input", { type: "search", placeholder: label, "aria-label": label, maxLength: 200 });
  let timer;

  function show() {
    clearTimeout(timer);
    const words = question.value.trim();
    load(list, async (signal) => {
      const { tables, truncated } = await catalog.tables();
      const found = words ? await findTables(words, tables, signal) : tables;
      if (!found.length) return words ? empty("No table matches", "Try another word.") : empty("No tables");
      const more = truncated && !words && h("p", { class: "muted" }, "There are more: search for them.");
      return [found.map((table) => entry(table, use)), more];
    });
  }

  question.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(show, TYPING_PAUSE_MS);
  };
  show();
  return h("aside", { class: "card side", "aria-label": "Schema" }, form({ role: "search" }, show, question), list);
}

function entry({ name, about, rows }, use) {
  const columns = h("div");
  const ontoggle = ({ target }) => {
    if (!target.open || columns.querySelector("ul")) return;
    load(columns, async (signal) => h("ul", { class: "columns" }, (await columnsOf(name, signal)).map(column)));
  };
  const size = rows !== undefined && h("small", { class: "muted", title: "Rows, about" }, COMPACT.format(rows));
  return h(
    "details",
    { ontoggle },
    h("summary", {}, h("span", { title: name }, name), size),
    about && h("p", { class: "muted" }, about),
    columns,
    button("Use this table", () => use(name), { class: "small" }),
  );
}

function column({ name, type, description, masked }) {
  const kind = masked ? badge("masked", "warn") : h("small", { class: "muted", title: type }, type);
  return h("li", { title: description }, h("span", {}, name), kind);
}
