// Statements grouped by shape, slowest first, and the indexes that would help them.

import { get } from "../api.js";
import { badge, codeBlock } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { counted, duration } from "../ui/format.js";
import { empty, load } from "../ui/states.js";
import { table } from "../ui/table.js";
import { statementView } from "./statement.js";

const COLUMNS = [
  { title: "Fingerprint", class: "wide", cell: shape },
  { title: "Calls", class: "number", cell: (print) => print.calls.toLocaleString("en") },
  { title: "Errors", class: "number", cell: (print) => print.errors.toLocaleString("en") },
  { title: "Mean", class: "number", cell: (print) => duration(print.mean_ms) },
  { title: "Longest", class: "number", cell: (print) => duration(print.max_ms) },
  { title: "Total", class: "number", cell: (print) => duration(print.total_ms) },
];

export async function slowView(signal) {
  const { fingerprints } = await get("admin/fingerprints?limit=30", { signal });
  const advice = h("div", { class: "stack" });
  load(advice, adviceList, { text: "Looking for missing indexes…" });
  return [
    h("div", { class: "padded stack" }, h("h2", {}, "Index advice"), advice),
    fingerprints.length
      ? table("Fingerprints", COLUMNS, fingerprints)
      : empty("No statements yet", "They are grouped here by shape once they have run."),
  ];
}

async function adviceList(signal) {
  const { advice } = await get("admin/advice", { signal });
  if (!advice.length) return h("p", { class: "muted" }, "No index would help the statements seen so far.");
  const item = ({ database, statement, reason }) =>
    h("div", { class: "advice" }, h("p", {}, badge(database), " ", reason), codeBlock(statement));
  return [advice.map(item), h("small", { class: "muted" }, "sqlward never applies these.")];
}

function shape({ statement, refused, alerting, baseline_ms: baseline, recent_ms: recent, advice }) {
  const marks = [
    refused > 0 && badge(`${counted(refused, "refusal")} as too expensive`, "bad"),
    alerting && badge(`slower: ${duration(baseline)} to ${duration(recent)}`, "warn"),
    advice?.length > 0 && badge("has index advice", "good"),
  ];
  return [statementView(statement), h("div", { class: "row" }, marks)];
}
