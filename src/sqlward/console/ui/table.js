// Tables: of a result's rows, and of the console's own records.

import { h } from "./dom.js";
import { cellText } from "./format.js";

const NUMERIC_TYPE = /^(?:u?(?:tiny|small|medium|big|huge)?int(?:eger|\d)?|numeric|decimal|real|double|float\d?)\b/i;

/** Each column has a `title`, a `cell(record)` and perhaps a `class`. */
export function table(label, columns, records, style = "") {
  const head = columns.map((column) =>
    h("th", { scope: "col", class: column.class, title: column.about }, column.title),
  );
  const row = (record) =>
    h(
      "tr",
      {},
      columns.map((column) => h("td", { class: column.class }, column.cell(record))),
    );
  return h(
    "div",
    { class: "scroller", tabIndex: 0, role: "group", "aria-label": label },
    h("table", { class: style }, h("thead", {}, h("tr", {}, head)), h("tbody", {}, records.map(row))),
  );
}

/** Values are shown as the server spelled them: nothing is rounded or moved to another zone. */
export function dataTable(label, columns, rows) {
  const described = columns.map(({ name, type }) => {
    const values = rows.map((row) => valueIn(row, name)).filter((value) => value !== null);
    const isNumeric = NUMERIC_TYPE.test(type ?? "") || (values.length && values.every((v) => typeof v === "number"));
    return { title: name, about: type, class: isNumeric ? "number" : "value", cell: (row) => cell(valueIn(row, name)) };
  });
  return table(label, described, rows, "data");
}

export function valueIn(row, name) {
  return Object.hasOwn(row, name) ? row[name] : null;
}

export function cell(value) {
  return value === null ? h("span", { class: "null" }, "NULL") : h("span", {}, cellText(value));
}
