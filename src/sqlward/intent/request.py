"""An intent: what is asked, in names that no target has checked yet."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from sqlward.intent.filters import Filter, read_filters
from sqlward.intent.reading import as_items, decoded, invalid, plain, read_name, spellings_of, with_keys
from sqlward.tools.params import Param, choices_hint, shown

DEFAULT_LIMIT = 50
LIMIT = Param("limit", "integer", minimum=1, maximum=200)

FUNCTIONS = spellings_of(
    count="",
    count_distinct="distinct_count distinct unique nunique",
    sum="total",
    avg="average mean",
    min="minimum",
    max="maximum",
    group_concat="string_agg listagg",
)
PARTS = spellings_of(
    target="table table_name",
    fields="columns select",
    filters="filter where",
    aggregations="aggregation aggregates aggregate measures metrics",
    having="",
    group_by="group dimensions",
    order_by="order sort sort_by",
    limit="",
)
_AGGREGATION_KEYS = spellings_of(
    func="function fn op agg type", field="column col", alias="as name label", measure="", distinct=""
)
_GROUP_KEYS = spellings_of(field="column name", bucket="granularity grain interval unit period by")
_ORDER_KEYS = spellings_of(field="column name by key", direction="dir order sort", desc="descending", func="function")
_DIRECTIONS = spellings_of(asc="ascending 1", desc="descending")
_CALL = re.compile(r"(\w+)(?:\s*\(\s*(distinct\s+)?(.*?)\s*\)|\s*:\s*(.+?))(?:\s+as\s+(\w+))?", re.IGNORECASE)
_ORDERED = re.compile(r"(.+?)[\s:]+(asc|desc)(?:ending)?", re.IGNORECASE)
_ALIAS = re.compile(r"\w[\w ]{0,59}(?<! )")


class Aggregation(NamedTuple):
    func: str | None  # None: `field` is the name of a measure, or of a result such as sum_amount
    field: str | None = None
    alias: str | None = None

    @property
    def name(self) -> str:
        return self.alias or "_".join(filter(None, [self.func, self.field])).replace(".", "_")

    def as_json(self) -> dict[str, str]:
        parts = {"func": self.func, "field" if self.func else "measure": self.field, "alias": self.alias}
        return {key: part for key, part in parts.items() if part}


class Order(NamedTuple):
    field: str
    descending: bool = False


class Intent(NamedTuple):
    target: str | None = None
    fields: tuple[str, ...] = ()
    filters: tuple[Filter, ...] = ()  # one that names an aggregate applies to the groups
    aggregations: tuple[Aggregation, ...] = ()
    having: tuple[Filter, ...] = ()  # these apply to the groups, whatever they name
    group_by: tuple[str, ...] = ()
    order_by: tuple[Order, ...] = ()
    limit: int | None = None

    def as_json(self) -> dict[str, Any]:
        """What `read_intent` reads back as the same intent."""
        parts = {
            "target": self.target,
            "fields": list(self.fields),
            "filters": [each.as_json() for each in self.filters],
            "aggregations": [each.as_json() for each in self.aggregations],
            "having": [each.as_json() for each in self.having],
            "group_by": list(self.group_by),
            "order_by": [f"{each.field} {'desc' if each.descending else 'asc'}" for each in self.order_by],
            "limit": self.limit,
        }
        return {key: part for key, part in parts.items() if part}


def read_intent(given: Mapping[str, Any]) -> Intent:
    parts = with_keys(given, PARTS, "An intent")
    return Intent(**{name: _READERS[name](part) for name, part in parts.items() if part is not None and part != ""})


def as_call(text: str) -> Aggregation | None:
    """`sum(amount)`, `sum:amount` or `count(distinct id) as buyers`."""
    match = _CALL.fullmatch(text)
    if match is None or plain(match[1]) not in FUNCTIONS:
        return None
    return _aggregation(match[1], match[3] or match[4], match[5], distinct=bool(match[2]))


def _aggregation(func: Any, field: Any, alias: Any, distinct: bool) -> Aggregation:
    name = FUNCTIONS.get(plain(read_name(func, "An aggregation's func")))
    if name is None:
        raise invalid(f"There is no function {shown(func)}.", choices_hint(func, dict.fromkeys(FUNCTIONS.values())))
    if distinct and name not in ("count", "count_distinct", "min", "max"):
        raise invalid(f"{name} cannot be distinct.", "Use count_distinct, or group by the field.")
    name = "count_distinct" if distinct and name == "count" else name
    field = None if field in (None, "", "*", "1", 1) else read_name(field, "An aggregation's field")
    if field is None and name != "count":
        raise invalid(f"{name} needs a field.", f'Write it as {{"func": "{name}", "field": "amount"}}.')
    return Aggregation(name, field, _alias(alias))


def _alias(given: Any) -> str | None:
    if given and not (isinstance(given, str) and _ALIAS.fullmatch(given)):
        raise invalid(f"{shown(given)} cannot be a column's name.", "Use up to 60 letters, digits and underscores.")
    return given or None


def _read_aggregation(given: Any) -> Aggregation:
    if not isinstance(given, Mapping):
        text = read_name(given, "An aggregation")
        return as_call(text) or Aggregation(None, text)
    if len(given) == 1 and plain(str(func := next(iter(given)))) in FUNCTIONS:
        return _aggregation(func, given[func], None, distinct=False)
    parts = with_keys(given, _AGGREGATION_KEYS, "An aggregation")
    func, field, alias, measure = map(parts.get, ("func", "field", "alias", "measure"))
    if func and func != "measure" and not measure:
        if not field and plain(name := read_name(func, "An aggregation's func")) not in FUNCTIONS:
            return _read_aggregation(name)._replace(alias=_alias(alias))
        return _aggregation(func, field, alias, str(parts.get("distinct")).lower() in ("true", "1"))
    if func and func != "measure":
        raise invalid("A measure is an aggregate already.", 'Leave out func: {"measure": "revenue"}.')
    if not (measure or field):
        return _read_aggregation(alias)
    return Aggregation(None, read_name(measure or field, "A measure"), _alias(alias))


def _read_group(given: Any) -> str:
    if not isinstance(given, Mapping):
        return read_name(given, "A group_by item")
    parts = with_keys(given, _GROUP_KEYS, "A group_by item")
    field = read_name(parts.get("field"), "A group_by item's field")
    return read_name(f"{field}:{read_name(parts['bucket'], 'A bucket')}", "A group") if parts.get("bucket") else field


def _read_order(given: Any) -> Order:
    if isinstance(given, Mapping):
        if len(given) == 1 and plain(str(field := next(iter(given)))) not in _ORDER_KEYS:
            return Order(read_name(field, "An order_by item"), _descends(given[field]))
        parts = with_keys(given, _ORDER_KEYS, "An order_by item")
        if parts.get("func"):
            parts["field"] = _aggregation(parts["func"], parts.get("field"), None, distinct=False).name
        descending = _descends(parts.get("direction") or "asc") or str(parts.get("desc")).lower() in ("true", "1")
        return Order(read_name(parts.get("field"), "An order_by item's field"), descending)
    if isinstance(given, list | tuple) and len(given) == 2:
        return Order(read_name(given[0], "An order_by item"), _descends(given[1]))
    text = read_name(given, "An order_by item")
    if match := _ORDERED.fullmatch(text):
        return Order(match[1], _descends(match[2]))
    return Order(read_name(text.lstrip("+-"), "An order_by item"), text[0] == "-")


def _descends(direction: Any) -> bool:
    word = "desc" if str(direction) == "-1" else _DIRECTIONS.get(str(direction).strip().lower())
    if word is None:
        raise invalid(f"There is no direction {shown(direction)}.", "Give asc or desc.")
    return word == "desc"


def _read_orders(given: Any) -> tuple[Order, ...]:
    items = as_items(decoded(given), "order_by")
    is_pair = len(items) == 2 and str(items[1]).lower() in ("asc", "desc")
    return tuple(map(_read_order, [items] if is_pair else items))


_READERS: dict[str, Any] = {
    "target": lambda given: read_name(given, "target"),
    "fields": lambda given: tuple([read_name(item, "A field") for item in as_items(given, "fields")]),
    "filters": read_filters,
    "aggregations": lambda given: tuple(map(_read_aggregation, as_items(given, "aggregations"))),
    "having": read_filters,
    "group_by": lambda given: tuple(map(_read_group, as_items(given, "group_by"))),
    "order_by": _read_orders,
    "limit": lambda given: LIMIT.check(given, "limit"),
}
