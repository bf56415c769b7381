// The form that builds an intent.

import { button, form, iconButton, select, submitButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { empty, failure, load } from "../ui/states.js";
import { columnClause, filterClause, groupClause, measureClause, sortClause } from "./clauses.js";

export function builder(catalog, run) {
  const element = h("div");

  function show(intent, { focus } = {}) {
    const name = intent.target;
    return load(element, async () => {
      const names = (await catalog.tables()).tables.map(({ name }) => name);
      if (!names.length) return empty("No tables", "This database has none that you may see.");
      const onchange = () => use(table.value);
      const table = select("Table", [["", "Choose a table…"], ...names], name, { onchange });
      if (!name) return h("div", { class: "padded builder" }, line("Table", table));
      return catalog.target(name).then(
        (target) => intentForm(table, target, intent, run),
        (error) =>
          h(
            "div",
            { class: "padded stack" },
            line("Table", table),
            failure(error, () => show(intent)),
          ),
      );
    }).then(() => focus && element.querySelector("select")?.focus());
  }

  function use(target) {
    show({ target }, { focus: true });
  }

  show({});
  return { element, use, show };
}

function intentForm(table, target, intent, run) {
  const outputs = () => {
    const grouped = [...parts.group_by.read(), ...parts.aggregations.read().map(outputName)];
    return grouped.length ? grouped : target.fields.map(({ name }) => name);
  };
  const parts = {};
  const needsFilter = target.require_filter && !intent.filters;
  parts.filters = clauses("Filter", needsFilter ? [undefined] : intent.filters, (given) => filterClause(target, given));
  parts.group_by = clauses("Group", intent.group_by, (given) => groupClause(target, given));
  parts.aggregations = clauses("Measure", intent.aggregations, (given) => measureClause(target, given));
  const totals = () => ({ fields: parts.aggregations.read().map((measure) => ({ name: outputName(measure) })) });
  parts.having = clauses("Having", intent.having, (given) => filterClause(totals(), given));
  parts.fields = clauses("Column", intent.fields, (given) => columnClause(target, given));
  parts.order_by = clauses("Sort", intent.order_by, (given) => sortClause(outputs, given));
  const limit = h("input", {
    type: "number",
    min: 1,
    max: 200,
    placeholder: "50",
    value: intent.limit,
    "aria-label": "Limit",
  });

  function read() {
    const filled = Object.entries(parts)
      .map(([name, part]) => [name, part.read()])
      .filter(([, list]) => list.length);
    return { target: table.value, ...Object.fromEntries(filled), limit: limit.valueAsNumber || undefined };
  }

  const isNew = Object.keys(intent).length === 1;
  const ideas = isNew ? (target.next ?? []) : [];
  return form(
    { class: "padded builder" },
    () => run.intent(read()),
    line(
      "Table",
      table,
      Object.values(parts).map(({ add }) => add),
    ),
    Object.values(parts).map(({ element }) => element),
    ideas.length > 0 &&
      line(
        "Try",
        ideas.map(({ title, intent }) => button(title, () => run.intent(intent), { class: "chip" })),
      ),
    line(
      "Limit",
      limit,
      submitButton("Run"),
      button("Explain", () => run.explain(read())),
    ),
  );
}

function outputName({ func, field, measure, alias }) {
  return alias ?? measure ?? (field ? `${func}_${field.replaceAll(".", "_")}` : func);
}

/** A list of clauses of one kind, hidden while it is empty. */
function clauses(title, givens = [], make) {
  const made = new Map();
  const element = line(title);

  function append(given) {
    const clause = make(given);
    const remove = () => {
      made.delete(row);
      row.remove();
      element.hidden = !made.size;
      add.focus();
    };
    const row = h(
      "span",
      { class: "clause" },
      clause.controls,
      iconButton("close", `Remove ${title.toLowerCase()}`, remove),
    );
    made.set(row, clause);
    element.lastChild.append(row);
    element.hidden = false;
    return clause;
  }

  const properties = { class: "quiet", "aria-label": `Add ${title.toLowerCase()}` };
  const add = button([icon("plus"), title], () => append().controls[0].focus(), properties);
  element.hidden = true;
  givens.forEach((given) => append(given));
  return { element, add, read: () => [...made.values()].map((clause) => clause.read()) };
}

function line(title, ...controls) {
  return h("div", { class: "line" }, h("span", { class: "muted" }, title), h("div", { class: "row" }, controls));
}
