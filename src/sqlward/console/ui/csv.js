// Rows as a CSV file, by the rules of `sqlward export`: nothing in a cell can run in a spreadsheet.

import { h } from "./dom.js";
import { cellText } from "./format.js";
import { valueIn } from "./table.js";

const FORMULA = /^(?:[\t\r\n]|[\s\x1c-\x1f\x85]*[=+\-@＝＋－＠])/;
const NEGATIVE_NUMBER = /^-(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$/;
const NEEDS_QUOTES = /[",;\t\r\n]/;
const BYTE_ORDER_MARK = "\ufeff"; // without it Excel reads UTF-8 in the system's code page

export function downloadCsv(fileName, columns, rows) {
  const names = columns.map(({ name }) => name);
  const lines = [names, ...rows.map((row) => names.map((name) => valueIn(row, name)))];
  const text = lines.map((cells) => `${cells.map(field).join(",")}\r\n`).join("");
  const href = URL.createObjectURL(new Blob([BYTE_ORDER_MARK, text], { type: "text/csv" }));
  h("a", { href, download: fileName }).click();
  URL.revokeObjectURL(href);
}

function field(value) {
  if (value === null) return "";
  let text = cellText(value);
  if (FORMULA.test(text) && !NEGATIVE_NUMBER.test(text)) text = `'${text}`;
  return text === "" || NEEDS_QUOTES.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
