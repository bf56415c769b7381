"""A filter as it was asked for, before any table is known."""

import math
import re
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from sqlward.intent.reading import (
    LONGEST_TEXT,
    Lenient,
    as_items,
    checked_text,
    decoded,
    invalid,
    plain,
    read_name,
    spellings_of,
    with_keys,
)
from sqlward.tools.params import Param, choices_hint, shown

Value = str | int | float | bool | None

MOST_VALUES = 1_000
_OP_WORDS = {
    "=": "== eq equals equal is during within",
    "!=": "<> ≠ ne neq not_equal not_equals is_not not",
    "<": "lt less_than before",
    "<=": "≤ =< le lte at_most until",
    ">": "gt greater_than after",
    ">=": "≥ ge gte at_least since",
    "in": "one_of any_of",
    "not_in": "nin none_of",
    "between": "range",
    "not_between": "",
    "like": "",
    "not_like": "",
    "ilike": "",
    "not_ilike": "",
    "contains": "includes icontains",
    "not_contains": "does_not_contain",
    "starts_with": "begins_with prefix",
    "ends_with": "suffix",
    "is_null": "null missing",
    "is_not_null": "not_null exists",
}
_OPS = spellings_of(**_OP_WORDS)
OPS = tuple(_OP_WORDS)
NULL_TESTS = ("is_null", "is_not_null")
LISTS = ("in", "not_in")
RANGES = ("between", "not_between")
PATTERNS = ("like", "not_like", "ilike", "not_ilike", "contains", "not_contains", "starts_with", "ends_with")

_KEYS = spellings_of(field="column col name key", op="operator", value="values val", type="")
_TYPES = spellings_of(
    string="str text varchar uuid enum",
    number="int integer float double decimal numeric real",
    boolean="bool",
    date="datetime timestamp timestamptz period",
    any="array list time null auto",
)
_WORD_OPS = r"is\s+not\s+null|is\s+null|(?:not[\s_]+)?(?:in|between|i?like|contains)|(?:starts|ends)[\s_]with"
_WRITTEN = re.compile(rf"(.+?)(?:\s*(<=|>=|<>|!=|==|[=<>])|\s+({_WORD_OPS})\b)\s*(.*)", re.IGNORECASE | re.DOTALL)
_QUOTED = re.compile(r"'((?:[^']|'')*+)'|\"([^\"]*+)\"")
_LIST_ITEM = re.compile(rf"\s*+({_QUOTED.pattern}|[^,]+)")
_AND = re.compile(r"\s+and\s+", re.IGNORECASE)
_CONNECTIVE = re.compile(r"\s(and|or)\s", re.IGNORECASE)


class Filter(NamedTuple):
    field: str
    op: str
    value: Value | tuple[Value, ...] = None
    type: str | None = None  # how to read the value where the column has no type that says so

    @property
    def values(self) -> tuple[Value, ...]:
        return self.value if isinstance(self.value, tuple) else (self.value,)

    @property
    def narrows(self) -> bool:
        """False for a filter that lets through every row that has a value."""
        if self.op in PATTERNS and not self.op.startswith("not"):
            return bool(str(self.value).strip("%") if self.op.endswith("like") else self.value != "")
        return self.op != "is_not_null"

    def as_json(self) -> dict[str, Any]:
        value = list(self.value) if isinstance(self.value, tuple) else self.value
        parts = {"field": self.field, "op": self.op, "value": value, "type": self.type}
        return {key: part for key, part in parts.items() if part is not None}


def read_filters(given: Any) -> tuple[Filter, ...]:
    """From objects, `[field, op, value]` lists, `{field: value}` objects, or texts such as `amount > 100`."""
    given = decoded(given)
    if isinstance(given, list) and len(given) == 3 and all(isinstance(part, str) for part in given[:2]):
        given = [given] if plain(given[1][:LONGEST_TEXT]) in _OPS else given
    filters: list[Filter] = []
    for item in as_items(given, "filters", lambda text: [text]):
        if isinstance(item, str):
            filters.append(_from_text(item))
        elif isinstance(item, list | tuple) and len(item) in (2, 3):
            filters.append(_filter(dict(zip(("field", "op", "value"), item, strict=False))))
        elif not isinstance(item, Mapping):
            raise invalid("A filter must be an object.", _EXAMPLE)
        elif "field" in item or {"field", "op"} <= {_KEYS.get(str(key).lower()) for key in item} or "column" in item:
            filters.append(_filter(with_keys(item, _KEYS, "A filter")))
        else:
            for field, value in item.items():
                tests = value.items() if isinstance(value, Mapping) and value else [("=", value)]
                filters += [_filter({"field": field, "op": op, "value": each}) for op, each in tests]
    return tuple(as_items(filters, "filters"))


def _filter(parts: Mapping[str, Any]) -> Filter:
    field = read_name(parts.get("field"), "A filter's field")
    op = _choice(parts.get("op") or "=", _OPS, "op")
    hint = _choice(parts["type"], _TYPES, "type") if parts.get("type") else None
    hint = None if hint == "any" else hint
    value = parts.get("value")
    if op in NULL_TESTS:
        is_denied = str(value).lower() == "false" if isinstance(value, bool | str) else False
        return Filter(field, NULL_TESTS[NULL_TESTS.index(op) ^ is_denied])
    if value is None:
        if op not in ("=", "!=") or "value" not in parts:
            raise invalid(f"The filter on {field} needs a value.", "Give one, or use op is_null or is_not_null.")
        return Filter(field, NULL_TESTS[op == "!="])
    if op in LISTS or op in RANGES:
        value = decoded(value)
    if op in RANGES:
        return Filter(field, op, _ends(field, value), hint)
    if not isinstance(value, list | tuple):
        return Filter(field, op, _scalar(field, value), hint)
    op = {"=": "in", "!=": "not_in"}.get(op, op)
    if op not in LISTS:
        if len(value) != 1 or value[0] is None:
            raise invalid(f"{op} on {field} takes one value.", "Give one, or use op in or between.")
        return Filter(field, op, _scalar(field, value[0]), hint)
    if not 0 < len(value) <= MOST_VALUES:
        raise invalid(f"{op} on {field} takes 1 to {MOST_VALUES:,} values.", "Give that many, or leave the filter out.")
    return Filter(field, op, tuple([_scalar(field, item) for item in value]), hint)


def _choice(given: Any, spellings: Mapping[str, str], what: str) -> str:
    if isinstance(given, str) and (found := spellings.get(plain(given[:LONGEST_TEXT].lstrip("$")))):
        return found
    raise invalid(f"There is no {what} {shown(given)}.", choices_hint(given, dict.fromkeys(spellings.values())))


def _ends(field: str, value: Any) -> tuple[Value, ...]:
    if isinstance(value, str):
        parts = re.split(r"\s(?:and|to)\s|\.\.|,", checked_text(value, f"The value for {field}"), flags=re.IGNORECASE)
        value = [_unquoted(part.strip()) for part in parts]
    elif isinstance(value, Mapping):
        ends = with_keys(value, spellings_of(min="from start low", max="to end high"), "A range")
        value = [ends.get("min"), ends.get("max")]
    if not isinstance(value, list | tuple) or len(value) != 2 or None in value:
        raise invalid(f"between on {field} takes two values.", "Give [low, high], or use >= or <= for one end.")
    return tuple([_scalar(field, end) for end in value])


def _scalar(field: str, value: Any) -> Value:
    if isinstance(value, str):
        return checked_text(value, f"The value for {field}")
    if value is None or isinstance(value, bool) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, int) and abs(value) < 10**LONGEST_TEXT:
        return value if abs(value) < 2**63 else str(value)
    if isinstance(value, Decimal | date | time | UUID):  # from Python callers
        return checked_text(str(value), f"The value for {field}")
    raise invalid(f"The value for {field} must be a text, a finite number or a boolean.", _EXAMPLE)


def _from_text(text: str) -> Filter:
    match = _WRITTEN.fullmatch(checked_text(text, "A filter").strip())
    if match is None:
        raise invalid(f"Cannot read the filter {shown(text)}.", _EXAMPLE)
    op, rest = _choice(" ".join((match[2] or match[3]).split()), _OPS, "op"), match[4]
    if len(_CONNECTIVE.findall(_QUOTED.sub("''", f" {rest}"))) > (op in RANGES) or (op in NULL_TESTS and rest):
        raise invalid(f"{shown(text)} holds several conditions.", "Give each as its own filter; for OR, use op in.")
    value: Any = _unquoted(rest)
    if op in LISTS:
        value = [_unquoted(item[1].strip()) for item in _LIST_ITEM.finditer(rest.lstrip("([").rstrip("])"))]
    elif op in RANGES:
        value = [_unquoted(end) for end in _AND.split(rest)]
    return _filter({"field": match[1], "op": op} | ({"value": value} if rest else {}))


def _unquoted(text: str) -> str | None:
    if match := _QUOTED.fullmatch(text):
        return match[2] if match[1] is None else match[1].replace("''", "'")
    return None if text.lower() == "null" else text


_EXAMPLE = 'Write it as {"field": "amount", "op": ">", "value": 100}.'
_FILTER = Param(
    "",
    "object",
    fields=(
        Param("field"),
        Param("op", description="= != < <= > >= in not_in between like contains is_null not_null"),
        Param("value", description="or JSON list; 2024-03, last_month, last_30_days"),
    ),
)
FILTERS = Lenient("filters", "array", items=_FILTER, read=read_filters)
