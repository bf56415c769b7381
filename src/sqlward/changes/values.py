"""A caller's new values, read by the type of each column."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

import orjson

from sqlward.catalog.model import Column, Kind
from sqlward.changes.subject import Subject
from sqlward.engines.writing import Operation
from sqlward.errors import INVALID_ARGUMENT, MASKED_COLUMN, UNKNOWN_COLUMN, Refusal
from sqlward.intent.values import MOMENTS, read_value, unreadable
from sqlward.results.budget import CUT_MARK
from sqlward.results.model import Rows
from sqlward.results.patterns import REDACTED
from sqlward.results.values import dump
from sqlward.sql.lexer import lex
from sqlward.tools.params import choices_hint, shown

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?)?", re.ASCII)
_ENDLESS = re.compile(r"-?infinity|nan", re.IGNORECASE)
_DEEPEST_ARRAY = 6
_DIGITS_OF_A_DOUBLE = 15


def read_row(given: Mapping[str, Any], subject: Subject, operation: Operation) -> dict[Column, Any]:
    row: dict[Column, Any] = {}
    for name, value in given.items():
        column = _column(str(name), subject)
        _require_settable(column, subject, operation)
        if column in row:
            raise Refusal(INVALID_ARGUMENT, f"{column.name} is given twice.", "Give it once.")
        row[column] = _read(value, column, subject.traits.types_are_loose)
    return row


def require_unrounded(values: Sequence[Mapping[Column, Any]], subject: Subject, stored: Rows) -> None:
    """A database rounds a number to fit its column, and says nothing."""
    names = [column.name for column in subject.seen.columns]
    for column in {column for row in values for column in row if column.kind in (Kind.INTEGER, Kind.DECIMAL)}:
        kept = set()
        for row in stored.rows:
            with suppress(InvalidOperation):
                kept.add(Decimal(str(row[names.index(column.name)])))
        for value in [row.get(column) for row in values]:
            if isinstance(value, int | Decimal) and value not in kept:
                raise unreadable(value, column, f"would be rounded to fit {column.type}", "Round it yourself.")


def _column(name: str, subject: Subject) -> Column:
    columns = subject.offered.columns
    found = [c for c in columns if c.name == name] or [c for c in columns if c.name.lower() == name.strip().lower()]
    if len(found) != 1:
        hint = choices_hint(name, [column.name for column in columns])
        raise Refusal(UNKNOWN_COLUMN, f"{subject.label} has no column {shown(name)}.", hint)
    return found[0]


def _require_settable(column: Column, subject: Subject, operation: Operation) -> None:
    name = f"{subject.label}.{column.name}"
    if column.mask:
        raise Refusal(MASKED_COLUMN, f"{name} is masked, so it cannot be set.", "Leave it out.", risk="medium")
    if column.generated is not None:
        raise Refusal(INVALID_ARGUMENT, f"{name} is computed by the database.", "Leave it out.")
    if operation != "update":
        return
    if column in subject.key:
        raise subject.irreversible(
            f"{column.name} is its key", "Insert a row with the new key, and delete the old one."
        )
    fold = subject.dialect.fold
    for check in subject.table.checks if subject.ward.marked else ():
        # Which values it accepts would tell, preview by preview, what the other column holds.
        read = {lexeme.name for lexeme in lex(check, subject.dialect)}
        if fold(column.name) in read and not read.isdisjoint(map(fold, subject.ward.marked)):
            message = f"{name} is checked against a column that your role may not read, so it cannot be set."
            raise Refusal(MASKED_COLUMN, message, "Leave it out.", risk="medium")


def _read(given: Any, column: Column, is_loose: bool) -> Any:
    if given is None:
        return None
    if column.kind is Kind.JSON:
        return _whole(given if _is_document(given) else _json(given, column), column)
    if column.kind is Kind.ARRAY:
        given = orjson.loads(given) if _is_document(given) and given.lstrip()[0] == "[" else given
        return _elements(given, column, _DEEPEST_ARRAY)
    if isinstance(given, Mapping | list | tuple):
        if column.kind not in (Kind.TEXT, Kind.OTHER):
            raise unreadable(given, column, "is not a single value", "Give a text, a number, a boolean or null.")
        given = _json(given, column)
    if isinstance(given, str):
        _whole(given, column)
        if not is_loose and column.kind in (Kind.FLOAT, Kind.DECIMAL, *MOMENTS) and _ENDLESS.fullmatch(given):
            return given
    if isinstance(given, float):
        _require_intact(given, column)
    if isinstance(given, bool) and column.kind in (Kind.DECIMAL, Kind.FLOAT):
        raise unreadable(given, column, "is not a number", "Give a number.")
    if (
        (isinstance(given, float) and column.kind is Kind.FLOAT)
        or (isinstance(given, bytes) and column.kind is Kind.BINARY)
        or (is_loose and column.kind is Kind.OTHER)
        or (is_loose and column.kind in MOMENTS and type(given) is int)
    ):
        return given
    value = read_value(given, column)
    # Where a date is only text, it keeps the spelling that the caller has seen in the other rows.
    return given if is_loose and column.kind in MOMENTS and _ISO.fullmatch(str(given)) else value


def _require_intact(number: float, column: Column) -> None:
    """A JSON parser on the way here has rounded a number that has more digits than a double holds."""
    if not math.isfinite(number):
        raise unreadable(number, column, "is not a finite number", "Give a number, or null.")
    digits = Decimal(repr(number)).normalize().as_tuple().digits
    if column.kind in (Kind.INTEGER, Kind.DECIMAL) and len(digits) > _DIGITS_OF_A_DOUBLE:
        raise unreadable(number, column, "may have lost digits", 'Give it as a text, such as "12.50".')


def _elements(given: Any, column: Column, depth: int) -> Any:
    if isinstance(given, list | tuple) and depth:
        return [_elements(item, column, depth - 1) for item in given]
    return given if given is None else _whole(given if isinstance(given, str) else _json(given, column), column)


def _is_document(given: Any) -> bool:
    with suppress(orjson.JSONDecodeError):
        return isinstance(given, str) and isinstance(orjson.loads(given), dict | list)
    return False


def _json(given: Any, column: Column) -> str:
    try:
        return dump(given)
    except orjson.JSONEncodeError:
        hint = "Give it as its JSON text."
        raise Refusal(INVALID_ARGUMENT, f"The value for {column.name} cannot be written as JSON.", hint) from None


def _whole(text: str, column: Column) -> str:
    """A model that writes back what it has read would destroy whatever was left out of it."""
    if mark := next((mark for mark in (REDACTED, CUT_MARK) if mark in text), None):
        message = f"The value for {column.name} holds {mark}, which stands for text that you were not shown."
        raise Refusal(INVALID_ARGUMENT, message, "Give the whole new value, or leave the column out.")
    return text
