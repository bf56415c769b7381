// Recent calls, and why each refused one was refused.

import { get } from "../api.js";
import { badge, select } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { duration, moment } from "../ui/format.js";
import { empty, load } from "../ui/states.js";
import { table } from "../ui/table.js";
import { statementView } from "./statement.js";

const DECISIONS = [
  ["", "All calls"],
  ["refused", "Refused"],
  ["allowed", "Allowed"],
  ["cancelled", "Cancelled"],
];
const TONES = { allowed: "good", refused: "bad", cancelled: "warn" };
const COLUMNS = [
  { title: "Time", class: "tight", cell: (call) => moment(call.time) },
  { title: "Caller", class: "tight", cell: (call) => call.caller },
  { title: "Tool", class: "tight", cell: (call) => call.tool ?? "unknown" },
  { title: "Outcome", class: "tight", cell: (call) => badge(call.code ?? call.decision, TONES[call.decision]) },
  { title: "Statement and reason", class: "wide", cell: details },
  { title: "Rows", class: "number", cell: (call) => call.rows.toLocaleString("en") },
  { title: "Took", class: "number", cell: (call) => duration(call.duration_ms) },
];

let decision = "";

export async function callsView(signal) {
  const [{ tools }, first] = await Promise.all([get("admin/tools", { signal }), list(signal)]);
  const region = h("div", {}, first);
  const onchange = ({ target }) => {
    decision = target.value;
    load(region, list);
  };
  const about = h("span", { class: "muted" }, "The latest 100. Values are never recorded.");
  return [
    totals(tools),
    h("div", { class: "padded row" }, select("Outcome", DECISIONS, decision, { onchange }), about),
    region,
  ];
}

async function list(signal) {
  const { calls } = await get(`admin/calls?${new URLSearchParams({ limit: 100, ...(decision && { decision }) })}`, {
    signal,
  });
  return calls.length
    ? table("Calls", COLUMNS, calls)
    : empty(`No ${decision} calls`, "They appear here as they are made.");
}

function details({ statements, reason }) {
  const more = statements.length > 1 && h("small", { class: "muted" }, `and ${statements.length - 1} more`);
  return [statements[0] && statementView(statements[0]), more, reason && h("p", { class: "reason" }, reason)];
}

function totals(tools) {
  const sum = (name) => tools.reduce((total, tool) => total + tool[name], 0);
  const busiest = tools.toSorted((a, b) => b.calls - a.calls)[0];
  const figures = {
    Calls: sum("calls").toLocaleString("en"),
    "Refused or failed": sum("errors").toLocaleString("en"),
    "Mean time": duration(busiest ? sum("total_ms") / sum("calls") : null),
    "Busiest tool": busiest?.tool ?? "–",
  };
  const figure = ([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value));
  return h("dl", { class: "figures" }, Object.entries(figures).map(figure));
}
