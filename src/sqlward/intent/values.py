"""A JSON value, read by the type of the column that it is meant for."""

import re
import unicodedata
from collections.abc import Callable
from datetime import time
from decimal import Decimal
from typing import Any
from uuid import UUID

from sqlward.catalog.model import Column, Kind
from sqlward.errors import Refusal
from sqlward.intent.periods import Clock, Span, read_span
from sqlward.intent.reading import invalid
from sqlward.tools.params import choices_hint, shown

NUMBERS = (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT)
MOMENTS = (Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ)
NUMERAL = re.compile(r"[+-]?(?:\d{1,65}(?:\.\d{0,65})?|\.\d{1,65})(?:[eE][+-]?\d{1,2})?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:(?:,\d{3}){2,}(?:\.\d+)?|,\d{3}\.\d+)")  # 1,234 alone could be a fraction
_TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "1", "是"], True)
_TRUTHS |= dict.fromkeys(["false", "f", "no", "n", "0", "否"], False)


def read_value(given: Any, column: Column) -> Any:
    """One value of the column's own type, or None."""
    if given is None:
        return None
    if column.kind in MOMENTS:
        span = read_moment(given, column, None)
        if span.first.date() != span.last.date():
            raise unreadable(given, column, "is not one day", "Write it as 2024-03-01.")
        return span.first.date() if column.kind is Kind.DATE else span.first
    value = _READERS[column.kind](given, column) if column.kind in _READERS else read_text(given, column)
    if column.kind is Kind.INTEGER and not isinstance(value, int):
        raise unreadable(given, column, "is not a whole number", "Round it.")
    return value


def unreadable(given: Any, column: Column, problem: str, hint: str) -> Refusal:
    return invalid(f"The value {shown(given)} for {column.name} {problem}.", hint)


def read_number(given: Any, column: Column) -> int | Decimal:
    if isinstance(given, int):
        return int(given)
    text = unicodedata.normalize("NFKC", str(given)).strip().replace("−", "-")
    text = text.replace(",", "") if _GROUPED.fullmatch(text) else text
    if not NUMERAL.fullmatch(text):
        raise unreadable(given, column, "is not a plain number", "Write it as 1234.5, with no commas or units.")
    number = Decimal(text)
    return int(number) if number == number.to_integral_value() else number


def read_moment(given: Any, column: Column, clock: Clock | None) -> Span:
    hint = "Write 2024-03-01, 2024-03-01T09:30:00, 2024-03, 2024-Q1, or a period such as last_month or last_30_days."
    try:
        span = read_span(str(given), clock)
        if span and clock:
            span.on_wall(clock.zone)  # at the ends of the calendar, that can overflow
    except (ValueError, OverflowError) as error:
        problem = str(error) if str(error).startswith(("is ", "could ")) else "is not in the calendar"
        raise unreadable(given, column, problem, hint) from None
    if span is None:
        raise unreadable(given, column, "is not a date", hint)
    return span


def read_text(given: Any, column: Column) -> str:
    text = str(given).lower() if isinstance(given, bool) else str(given)
    if not column.enum_values or text in column.enum_values:
        return text
    matches = [label for label in column.enum_values if label.casefold() == text.casefold()]
    if len(matches) != 1:
        raise unreadable(given, column, "is not one of its values", choices_hint(text, column.enum_values))
    return matches[0]


def _boolean(given: Any, column: Column) -> bool:
    if (truth := _TRUTHS.get(str(given).strip().lower())) is None:
        raise unreadable(given, column, "is not a boolean", "Give true or false.")
    return truth


def _parsed(parse: Callable[[str], Any], noun: str, example: str) -> Callable[[Any, Column], Any]:
    def read(given: Any, column: Column) -> Any:
        try:
            return parse(str(given).strip())
        except ValueError:
            raise unreadable(given, column, f"is not {noun}", f"Write it as {example}.") from None

    return read


_READERS: dict[Kind, Callable[[Any, Column], Any]] = {
    **dict.fromkeys(NUMBERS, read_number),
    Kind.BOOLEAN: _boolean,
    Kind.UUID: _parsed(UUID, "a UUID", "32 hexadecimal digits, with or without hyphens"),
    Kind.TIME: _parsed(lambda text: time.fromisoformat(re.sub(r"^\d:", r"0\g<0>", text)), "a time of day", "09:30:00"),
    Kind.BINARY: _parsed(lambda text: bytes.fromhex(re.sub(r"^[\\0]x", "", text)), "hexadecimal", r"\x00ff"),
}
