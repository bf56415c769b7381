"""What the model is told: names, types and descriptions of what the caller sees, and never a value from a row."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlward.ask.endpoint import Message
from sqlward.catalog.model import Kind
from sqlward.intent.conditions import has_date_name
from sqlward.intent.fields import Field
from sqlward.intent.request import Intent
from sqlward.intent.targets import Target
from sqlward.intent.values import MOMENTS, NUMBERS
from sqlward.results.text import clip, one_line
from sqlward.results.values import dump

MOST_TARGETS = 5
_MOST_FIELDS = 60
_MOST_RELATED_FIELDS = 12
_MOST_ENUM_VALUES = 900  # OpenAI takes 1,000 in one schema
_BUCKETS = ("day", "week", "month", "quarter", "year")
_PERIOD = (
    "^([0-9]{4}(-[0-9]{2}(-[0-9]{2})?|-Q[1-4])?|today|yesterday|year_to_date"
    "|(this|last)_(week|month|quarter|year)|last_[1-9][0-9]{0,2}_(hours|days|weeks|months))$"
)
_RULES = """\
Turn the question into a JSON intent on one of the targets below. Never write SQL.
Add only the filters and groups that the question asks for. Spell values as the field's description does.
A date is 2024, 2024-03, 2024-03-01, 2024-Q1, today, yesterday, this_week, last_month, last_year or last_30_days; \
op = means within it.
After a previous intent, a question may change it: give the whole intent again, with that change.
If no target can answer, the intent is null."""
_EXAMPLE_TARGET = "example_trips: city text, driver text, fare number, started date"
_LAST_WEEK = {"field": "started", "op": "=", "value": "last_week"}
_IN_OSLO = {"filters": [_LAST_WEEK, {"field": "city", "op": "=", "value": "Oslo"}]}
_FARES = {"aggregations": [{"func": "sum", "field": "fare"}]}
_EXAMPLES: list[tuple[dict[str, Any] | None, str, dict[str, Any]]] = [
    (None, "last week's fares in Oslo", _IN_OSLO | _FARES),
    (_IN_OSLO | _FARES, "split by driver", _IN_OSLO | _FARES | {"group_by": ["driver"]}),
    (
        None,
        "how many trips per month in 2023",
        {
            "filters": [{"field": "started", "op": "=", "value": "2023"}],
            "aggregations": [{"func": "count", "field": "*"}],
            "group_by": ["started:month"],
        },
    ),
    (
        None,
        "top 3 cities by average fare yesterday",
        {
            "filters": [{"field": "started", "op": "=", "value": "yesterday"}],
            "aggregations": [{"func": "avg", "field": "fare"}],
            "group_by": ["city"],
            "order_by": [{"field": "fare", "direction": "desc"}],
            "limit": 3,
        },
    ),
    (None, "list trips with a fare over 50", {"filters": [{"field": "fare", "op": ">", "value": 50}]}),
]
_NOTHING: dict[str, Any] = {"filters": [], "aggregations": [], "group_by": [], "order_by": [], "limit": None}


class Brief(NamedTuple):
    messages: list[Message]
    schema: dict[str, Any]


def brief_for(question: str, targets: Sequence[Target], previous: Intent | None, now: datetime) -> Brief:
    """Targets that do not fit in one schema are left out, the last first."""
    lines: list[str] = []
    forms: list[dict[str, Any]] = []
    size = 0
    for target in targets:
        fields = _offered(target)
        form = _form(target, fields)
        size += _enum_values(form)
        if forms and size > _MOST_ENUM_VALUES:
            break
        forms.append(form)
        lines += _described(target, fields)
    messages = [{"role": "system", "content": "\n".join([_RULES, f"Today is {now:%A, %Y-%m-%d}.", "", *lines])}]
    for at, (before, asked, parts) in enumerate(_EXAMPLES):
        opening = "" if at else f"Some examples first, on another target. {_EXAMPLE_TARGET}\n"
        base = {"target": "example_trips"}
        messages.append({"role": "user", "content": opening + _turn(asked, before and base | before)})
        messages.append({"role": "assistant", "content": dump({"intent": base | _NOTHING | parts})})
    messages.append({"role": "user", "content": _turn(question, previous and previous.as_json())})
    return Brief(messages, _object(intent={"anyOf": [*forms, {"type": "null"}]}))


def _turn(question: str, previous: dict[str, Any] | None) -> str:
    return (f"Previous intent: {dump(previous)}\n" if previous else "") + f"Question: {question}"


def _offered(target: Target) -> list[Field]:
    """Its own fields, and the descriptive ones of the rows that it refers to."""
    related = [
        field
        for relation in target.relations
        for column in (() if relation.many else relation.table.columns)
        if column.kind is Kind.TEXT and (field := target.find(f"{relation.name}.{column.name}"))
    ]
    related.sort(key=lambda field: field.path[0].table.columns.index(field.column))
    fields = dict.fromkeys([*list(target.fields.values())[:_MOST_FIELDS], *related[:_MOST_RELATED_FIELDS]])
    return [field for field in fields if not field.column.mask]


def _sort_of(field: Field) -> str:
    column = field.column
    if column.kind in MOMENTS or (column.kind is Kind.TEXT and has_date_name(column) and not column.enum_values):
        return "date"
    return "number" if column.kind in NUMBERS else "boolean" if column.kind is Kind.BOOLEAN else "text"


def _described(target: Target, fields: Sequence[Field]) -> Iterator[str]:
    def line(*parts: str | None) -> str:
        return clip(one_line(": ".join(filter(None, parts))), 300)

    required = target.config.require_filter
    yield line(f"Target {target.name}{' (needs a filter)' if required else ''}", target.description)
    for field in fields:
        yield line(f"- {field.name} {_sort_of(field)}", target.describe(field), ", ".join(field.column.enum_values))
    for measure in target.measures.values():
        yield line(f"- {measure.name} measure", measure.description)


def _form(target: Target, fields: Sequence[Field]) -> dict[str, Any]:
    """In the subset of JSON Schema that both OpenAI's strict mode and llama.cpp's grammars take."""
    names = [field.name for field in fields]
    dates, numbers, truths, texts = (
        [field.name for field in fields if _sort_of(field) == sort] for sort in ("date", "number", "boolean", "text")
    )
    text, results = {"type": "string"}, ["count", *target.measures]
    totals = [*results, *[f"sum_{name}" for name in numbers]]
    tests = [
        (dates, ["=", ">=", "<=", ">", "<"], {"type": "string", "pattern": _PERIOD}),
        (texts, ["=", "!=", "contains"], text),
        (texts, ["in"], _array(text, 10)),
        ([*numbers, *totals], ["=", "!=", ">", ">=", "<", "<="], {"type": "number"}),
        (truths, ["="], {"type": "boolean"}),
        ([field.name for field in fields if field.column.nullable], ["is_null", "is_not_null"], {"type": "null"}),
    ]
    functions = [
        (["count"], ["*"]),
        (["sum", "avg", "min", "max"], numbers),
        (["min", "max"], dates),
        (["count_distinct"], names),
        (["measure"], list(target.measures)),
    ]
    filters = [_object(field=_enum(on), op=_enum(ops), value=value) for on, ops, value in tests if on]
    aggregations = [_object(func=_enum(funcs), field=_enum(on)) for funcs, on in functions if on]
    groups = [name for name in names if name not in dates] + [f"{name}:{unit}" for name in dates for unit in _BUCKETS]
    return _object(
        target=_enum([target.name]),
        filters=_array({"anyOf": filters}, 6),
        aggregations=_array({"anyOf": aggregations}, 4),
        group_by=_array(_enum(groups), 3) if groups else _array(text, 0),
        order_by=_array(_object(field=_enum([*names, *results]), direction=_enum(["asc", "desc"])), 2),
        limit={"anyOf": [{"type": "null"}, {"type": "integer", "minimum": 1, "maximum": 200}]},
    )


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _array(items: dict[str, Any], most: int) -> dict[str, Any]:
    return {"type": "array", "items": items, "maxItems": most}


def _enum(values: Sequence[str]) -> dict[str, Any]:
    return {"type": "string", "enum": list(dict.fromkeys(values))}


def _enum_values(schema: Any) -> int:
    if isinstance(schema, list):
        return sum(map(_enum_values, schema))
    if not isinstance(schema, dict):
        return 0
    return len(schema["enum"]) if isinstance(schema.get("enum"), list) else _enum_values(list(schema.values()))
