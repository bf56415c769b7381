// Above an intent's result: how it was read, and quick changes to it.

import { button, select } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { groupings } from "./clauses.js";

export function refineBar(reading, intent, target, refine) {
  const grouped = intent.group_by ?? [];
  const others = groupings(target).filter(([name]) => !grouped.includes(name));
  const field = select("Split by", [["", "Split by…"], ...others], "");
  const split = button("Split", () => refine({ group_by: [field.value] }), { hidden: true, class: "small" });
  field.onchange = () => (split.hidden = !field.value);

  const filtered = new Set((intent.filters ?? []).map(({ field }) => field));
  const chip = (text, change) =>
    button([text, icon("close")], () => refine({ new_intent: change }), {
      class: "chip",
      "aria-label": `Drop: ${text}`,
    });
  const chips = [
    [...filtered].map((name) => chip(`where ${name}`, { drop_filters: [name] })),
    grouped.map((name) => chip(`by ${name}`, { drop_group_by: [name] })),
  ];
  return h(
    "div",
    { class: "reading" },
    h("p", {}, h("span", { class: "muted" }, "Read as "), reading),
    h("div", { class: "row" }, chips, field, split),
  );
}
