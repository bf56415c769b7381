// An answer: its notes, its rows as a table or a chart, and the download.

import { button } from "../ui/controls.js";
import { downloadCsv } from "../ui/csv.js";
import { fill, h } from "../ui/dom.js";
import { counted, duration } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { empty, load, notes } from "../ui/states.js";
import { cell, dataTable } from "../ui/table.js";
import { tabs } from "../ui/tabs.js";
import { chartView } from "./chart.js";

// These tell a model what to call next, for which the console has buttons.
const FOR_MODELS = ["session_id", "pending"];

let preferredView = "table";

/** `chart(hint, signal)` fetches a chart. `more(page)` gives a function that fetches the next page, if there is one. */
export function resultView(answer, { name, above, chart, more } = {}) {
  const columns = columnsOf(answer);
  if (!columns) return [h("div", { class: "padded stack" }, notes(answer.notes), documentView(answer.data))];

  const rows = [...answer.data];
  let page = answer;
  const size = h("span", { class: "muted", role: "status" });
  const tableView = h("div");
  const download = () => downloadCsv(`${name}${page.truncated ? "-partial" : ""}.csv`, columns, rows);

  function showRows() {
    const next = more?.(page);
    const foot = h("div", { class: "foot" });
    const extend = () =>
      load(foot, async () => {
        page = await next();
        rows.push(...page.data);
        const { scrollTop } = tableView.firstChild;
        showRows();
        Object.assign(tableView.firstChild, { scrollTop }).focus({ preventScroll: true });
      });
    fill(size, page.truncated && "first ", counted(rows.length, "row"), ` · ${duration(answer.execution_time_ms)}`);
    fill(
      tableView,
      rows.length ? dataTable("Rows", columns, rows) : empty("No rows", "The query ran, and nothing matched."),
      next && fill(foot, button("Load more rows", extend)),
    );
  }

  let drawn;
  const chartControls = h("div", { class: "row chart-controls" });
  const canChart = chart && rows.length > 0;
  const views = tabs("View", { table: "Table", ...(canChart && { chart: "Chart" }) }, (id, panel) => {
    if (canChart) preferredView = id;
    const shown = id === "chart" ? (drawn ??= chartView(columns, chart)) : {};
    fill(chartControls, shown.controls);
    fill(panel, shown.region, tableView);
  });
  showRows();
  views.choose(preferredView);

  const isPagingAdvice = ({ code, message }) =>
    code === "truncated" && more?.(answer) && !/shortened|columns shown/.test(message);
  const said = answer.notes.filter((note) => !isPagingAdvice(note) && !FOR_MODELS.includes(note.code));
  const save = button([icon("download"), "Download CSV"], download, { class: "small", disabled: !rows.length });
  return [
    above,
    h("div", { class: "bar" }, canChart && views.list, chartControls, h("div", { class: "row" }, size, save)),
    said.length > 0 && h("div", { class: "padded stack" }, notes(said)),
    views.panel,
  ];
}

function columnsOf({ columns, data }) {
  if (!Array.isArray(data) || !data.every(isRecord)) return null;
  return columns.length ? columns : [...new Set(data.flatMap(Object.keys))].map((name) => ({ name }));
}

function isRecord(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** An answer that is not one table. */
function documentView(value) {
  if (isRecord(value)) {
    const entry = ([name, inner]) => [h("dt", {}, name), h("dd", {}, documentView(inner))];
    return h("dl", { class: "document" }, Object.entries(value).map(entry));
  }
  const columns = columnsOf({ columns: [], data: value });
  return columns?.length ? dataTable("Rows", columns, value) : cell(value);
}
