"""Action `suggest`: what a target holds, as the caller sees it, and what could be asked of it next."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sqlward.catalog.model import Kind
from sqlward.errors import Refusal
from sqlward.intent.clock import clock_for
from sqlward.intent.compiler import compile_intent
from sqlward.intent.fields import Field, row_key
from sqlward.intent.filters import Filter
from sqlward.intent.paging import Page
from sqlward.intent.periods import Clock
from sqlward.intent.profiles import SAMPLE_ROWS, Profile, profile
from sqlward.intent.request import Aggregation, Intent, Order
from sqlward.intent.targets import Target, Targets
from sqlward.intent.values import MOMENTS, NUMBERS
from sqlward.intent.words import in_words
from sqlward.results.answer import Answer
from sqlward.results.model import Note
from sqlward.results.text import clip, one_line
from sqlward.results.values import dump
from sqlward.tools.model import Call

_MOST_TARGETS = 300
_MOST_IDEAS = 5
_IDENTIFIER = re.compile(r"(?i:(^|_)(id|no|code|key|year|zip))$|Id$")
_ISO_DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d")


def list_targets(targets: Targets) -> Answer:
    every = targets.all()
    data = [_heading(target) for target in every[:_MOST_TARGETS]]
    lines = [": ".join(filter(None, [each["target"], one_line(each.get("description", ""))])) for each in data]
    is_cut = len(every) > len(data)
    notes = [Note("truncated", f"{len(data)} of {len(every)} targets shown; search_schema finds the others.")]
    return Answer(data, "\n".join(lines), is_cut, notes if is_cut else [])


async def suggest(call: Call, target: Target, last: Intent, timeout: float) -> Answer:
    profiles, is_sample = await profile(call, target, timeout)
    clock = await clock_for(call, ())
    data = _heading(target) | {
        "require_filter": target.config.require_filter,
        "fields": [_field(target, field) | profiles.get(name, {}) for name, field in target.fields.items()],
        "related": [
            {"name": relation.name, "target": target.targets.of(relation.table).name, "many": relation.many}
            for relation in (target.relations if target.config.fields is None else ())
        ],
        "measures": [_present(name=each.name, description=each.description) for each in target.measures.values()],
        "next": list(_checked(_ideas(target, last._replace(target=target.name), profiles), target, clock)),
    }
    notes = [
        Note("sample", f"Values and ranges are from at most {SAMPLE_ROWS:,} rows; there may be others.")
    ] * is_sample
    return Answer(data, "\n".join(_lines(data)), notes=notes, metadata={"target": target.name})


def _heading(target: Target) -> dict[str, Any]:
    about = target.description and clip(target.description, 200)
    return _present(target=target.name, description=about, require_filter=target.config.require_filter)


def _field(target: Target, field: Field) -> dict[str, Any]:
    column = field.column
    about = {"name": field.name, "type": column.type, "kind": str(column.kind)}
    return about | _present(description=target.describe(field), masked=bool(column.mask))


def _present(**parts: Any) -> dict[str, Any]:
    return {key: part for key, part in parts.items() if part is not None and part is not False and part != []}


def _ideas(target: Target, last: Intent, profiles: dict[str, Profile]) -> Iterator[Intent]:
    table = target.table
    keys = {*row_key(table), *(name for key in table.foreign_keys for name in key.columns)}
    fields = [field for field in target.fields.values() if not field.column.mask]
    dates = [field.name for field in fields if _holds_dates(field, profiles.get(field.name, {}))]
    categories = [name for name, each in profiles.items() if each.keys() == {"values"} and name not in (*dates, *keys)]
    numbers = [field for field in fields if field.column.kind in NUMBERS and field.name not in keys]
    numbers.sort(key=lambda field: field.column.kind is Kind.INTEGER)
    sums = [Aggregation("sum", field.name) for field in numbers if not _IDENTIFIER.search(field.name)]
    totals = (
        last.aggregations or (*[Aggregation(None, name) for name in target.measures], *sums, Aggregation("count"))[:1]
    )
    narrowings = [Filter(name, "=", profiles[name]["values"][0]) for name in categories]
    for name in dates:
        latest = str(profiles.get(name, {}).get("max", ""))
        narrowings.insert(0, Filter(name, "=", latest[:4] if _ISO_DATE.match(latest) else "this_year", "date"))
    filtered = {each.field for each in last.filters}
    if target.config.require_filter and not last.filters:
        wanted = target.config.require_filter
        first = [each for each in narrowings if wanted is True or each.field in wanted][:1]
        last, filtered = last._replace(filters=tuple(first)), {each.field for each in first}
    summary = last._replace(fields=(), aggregations=totals, order_by=())
    splits = [name for name in categories if len(profiles[name]["values"]) > 1 and name not in filtered]
    for name in [name for name in splits if name not in last.group_by][:2]:
        yield summary._replace(group_by=(*last.group_by, name), order_by=(Order(totals[0].name, True),))
    for name in dates[:1]:
        yield summary._replace(group_by=(*last.group_by, f"{name}:month"))
    for each in [each for each in narrowings if each.field not in filtered][:1]:
        yield last._replace(filters=(*last.filters, each))
    latest_first = tuple(Order(name, True) for name in dates[:1])
    yield Intent(target.name, filters=last.filters, order_by=latest_first, limit=10)


def _holds_dates(field: Field, held: Profile) -> bool:
    values = held.get("values", ())
    return field.column.kind in MOMENTS or (bool(values) and all(_ISO_DATE.match(str(value)) for value in values))


def _checked(ideas: Iterator[Intent], target: Target, clock: Clock) -> Iterator[dict[str, Any]]:
    for intent in list(dict.fromkeys(ideas))[:_MOST_IDEAS]:
        with suppress(Refusal):
            compiled = compile_intent(intent, target, clock, Page(1))
            yield {"title": in_words(compiled, target.name, intent.limit), "intent": intent.as_json()}


def _lines(data: dict[str, Any]) -> Iterator[str]:
    required = data["require_filter"]
    need = "(needs a filter" + (")" if required is True else f" on one of: {', '.join(required or ())})")
    yield " ".join(filter(None, [f"{data['target']}:", one_line(data.get("description", "")), required and need]))
    for field in data["fields"]:
        values = dump(field["values"])[1:-1] + ",…" * field.get("more_values", 0) if "values" in field else ""
        ends = f"{field['min']} to {field['max']}" if "min" in field else ""
        parts = field["name"], field["type"], field.get("masked") and "masked", values, ends, field.get("description")
        yield one_line(" ".join(filter(None, parts)))
    for measure in data["measures"]:
        yield one_line(f"measure {' '.join(measure.values())}")
    if data["related"]:
        yield "related (name.field): " + ", ".join(each["name"] + " (many)" * each["many"] for each in data["related"])
    yield from (f"next: {dump(each['intent'])}" for each in data["next"])
