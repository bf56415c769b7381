// One editable line for each part of an intent. Each gives its controls, and `read()` for its part of the request.

import { select } from "../ui/controls.js";
import { fill, h, uniqueId } from "../ui/dom.js";

const OPERATORS = [
  ["=", "="],
  ["!=", "≠"],
  ["<", "<"],
  ["<=", "≤"],
  [">", ">"],
  [">=", "≥"],
  ["LIKE", "like"],
  ["IN", "is one of"],
  ["NOT_IN", "is none of"],
  ["BETWEEN", "between"],
  ["IS_NULL", "is null"],
  ["IS_NOT_NULL", "is not null"],
];
const FUNCTIONS = ["count", "sum", "avg", "min", "max", "count_distinct", "group_concat"];
const BUCKETS = ["year", "quarter", "month", "week", "day"];
const PERIODS = [
  "today",
  "yesterday",
  "last_7_days",
  "last_30_days",
  "this_month",
  "last_month",
  "this_year",
  "last_year",
];
const TAKES_LIST = ["IN", "NOT_IN", "BETWEEN"];
const MEASURE = "measure:";

const isTime = (field) => ["date", "timestamp", "timestamptz"].includes(field?.kind);
const isNumber = (field) => ["integer", "decimal", "float"].includes(field?.kind);
const isKey = (field) => /(?:^|[_.])id$/i.test(field.name);
const usable = (target) => target.fields.filter(({ masked }) => !masked);
const names = (fields) => fields.map(({ name }) => name);

export function filterClause(target, given = {}) {
  const first = target.require_filter?.[0] ?? usable(target).find((field) => !isKey(field))?.name;
  const field = select("Filter field", names(usable(target)), given.field ?? first, { onchange: follow });
  const op = select("Operator", OPERATORS, given.op?.toUpperCase(), { onchange: follow });
  const known = h("datalist", { id: uniqueId() });
  const defaultValue = [given.value ?? []].flat().join(", ");
  const value = h("input", { "aria-label": "Value", list: known.id, defaultValue, autocomplete: "off" });

  function follow() {
    const described = target.fields.find(({ name }) => name === field.value);
    const choices = isTime(described) ? PERIODS : (described?.values ?? []);
    fill(
      known,
      choices.map((choice) => h("option", { value: choice })),
    );
    value.hidden = op.value.endsWith("NULL");
    value.placeholder = TAKES_LIST.includes(op.value)
      ? "a, b"
      : isTime(described)
        ? "2025-01-31 or last_month"
        : "value";
  }

  function typed() {
    if (value.hidden) return undefined;
    const isList = TAKES_LIST.includes(op.value);
    // Untouched, it is sent as it came, since its items may hold commas.
    if (given.value !== undefined && value.value === defaultValue && isList === Array.isArray(given.value))
      return given.value;
    return isList ? value.value.split(/[,，]/).map((item) => item.trim()) : value.value;
  }

  follow();
  return { controls: [field, op, value, known], read: () => ({ field: field.value, op: op.value, value: typed() }) };
}

/** Every way to group a target, the likeliest first. */
export function groupings(target) {
  const rank = (field) =>
    field.values && !field.more_values ? 0 : isTime(field) ? 1 : isNumber(field) || isKey(field) ? 3 : 2;
  const fields = usable(target).toSorted((a, b) => rank(a) - rank(b));
  return fields.flatMap((field) =>
    isTime(field)
      ? BUCKETS.map((bucket) => [`${field.name}:${bucket}`, `${field.name} (${bucket})`])
      : [[field.name, field.name]],
  );
}

export function groupClause(target, given) {
  const field = select("Group by field", groupings(target), given);
  return { controls: [field], read: () => field.value };
}

export function measureClause(target, given) {
  const alias = given?.alias;
  const amount = usable(target).find((field) => isNumber(field) && !isKey(field));
  given ??= amount ? { func: "sum", field: amount.name } : { func: "count" };
  const declared = (target.measures ?? []).map(({ name }) => [MEASURE + name, name]);
  const chosen = given.measure ? MEASURE + given.measure : given.func;
  const func = select("Function", [...FUNCTIONS, ...declared], chosen, { onchange: follow });
  const field = select("Measured field", [["*", "rows"], ...names(usable(target))], given.field ?? "*");

  function follow() {
    field.hidden = func.value.startsWith(MEASURE);
  }

  function read() {
    if (field.hidden) return { measure: func.value.slice(MEASURE.length), alias };
    return { func: func.value, field: field.value === "*" ? undefined : field.value, alias };
  }

  follow();
  return { controls: [func, field], read };
}

export function columnClause(target, given) {
  const field = select("Column", names(target.fields), given);
  return { controls: [field], read: () => field.value };
}

/** `outputs()` names the columns that the intent gives as it now stands. */
export function sortClause(outputs, given) {
  const [, name, direction = "asc"] = given?.match(/^(.*?)(?: (asc|desc))?$/is) ?? [, outputs().at(-1), "desc"];
  const field = select("Sort field", outputs(), name);
  field.onfocus = () => {
    const chosen = field.value;
    fill(field, [...select("", outputs(), chosen).options]).value = chosen;
  };
  const way = select(
    "Direction",
    [
      ["desc", "descending"],
      ["asc", "ascending"],
    ],
    direction.toLowerCase(),
  );
  return { controls: [field, way], read: () => `${field.value} ${way.value}` };
}
