// Changes that wait for approval, and applied ones that can be rolled back.

import { get, post } from "../api.js";
import { badge, button } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { cellText, counted, moment } from "../ui/format.js";
import { empty, load } from "../ui/states.js";
import { cell, table } from "../ui/table.js";

const TONES = { pending: "warn", applied: "good", rolled_back: "" };

export async function changesView(signal, refresh) {
  const { pending, applied } = await get("admin/changes?limit=50", { signal });
  if (!pending.length && !applied.length) {
    return empty("No changes", "A role that may write proposes them with change_data.", "check");
  }
  const section = (title, changes, none) => [
    h("h2", {}, title),
    changes.length ? changes.map((change) => changeCard(change, refresh)) : h("p", { class: "muted" }, none),
  ];
  return h(
    "div",
    { class: "padded stack" },
    section("Waiting for approval", pending, "Nothing is waiting."),
    section("Applied", applied, "Nothing has been applied."),
  );
}

function changeCard(change, refresh) {
  const { id, status, operation, target, row_count: count } = change;
  const title = `${operation} ${counted(count, "row")} of ${target}`;
  const outcome = h("div");

  const action = (label, verb, question, style = "") => {
    const act = async () => {
      if (question && !(await dialog(`${label} this change?`, h("p", {}, question), label))) return;
      load(outcome, () => post(`admin/changes/${encodeURIComponent(id)}/${verb}`).then(refresh), { retry: false });
    };
    return button(label, act, { class: `small ${style}` });
  };
  const actions = {
    pending: () => [action("Reject", "reject"), action("Approve", "approve", `This will ${title}.`, "primary")],
    applied: () => action("Roll back", "rollback", `This puts ${counted(count, "row")} of ${target} back as before.`),
  };

  return h(
    "article",
    { class: "change", "aria-label": title },
    h(
      "div",
      { class: "bar" },
      h(
        "div",
        {},
        h("h3", {}, title, " ", badge(status.replace("_", " "), TONES[status])),
        h("small", { class: "muted" }, story(change)),
      ),
      h("div", { class: "row" }, actions[status]?.()),
    ),
    outcome,
    h("details", { open: status === "pending" }, h("summary", {}, "Rows"), rowsOf(change)),
  );
}

function story(change) {
  return [
    `By ${change.caller} on ${change.database}, ${moment(change.at)}`,
    change.expires_at && `expires ${moment(change.expires_at)}`,
    change.approved_by && `approved by ${change.approved_by}`,
    change.rolled_back_by && `rolled back by ${change.rolled_back_by}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

function rowsOf({ columns, before, after }) {
  if (!before) return h("p", { class: "muted" }, "Your own role may not see these rows.");
  const pairs = Array.from({ length: Math.max(before.length, after.length) }, (_, at) => [before[at], after[at]]);
  return table(
    "Rows",
    columns.map((title, at) => ({ title, class: "value", cell: (pair) => difference(pair, at) })),
    pairs,
    "data",
  );
}

function difference([before, after], at) {
  const isSame =
    before && after && (before[at] === null) === (after[at] === null) && cellText(before[at]) === cellText(after[at]);
  if (isSame) return cell(after[at]);
  return h("span", {}, before && h("del", {}, cell(before[at])), " ", after && h("ins", {}, cell(after[at])));
}
