"""A result's columns as a chart sees them: numbers, times and labels."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from functools import cached_property
from typing import Literal, NamedTuple

from sqlward.catalog.model import Kind
from sqlward.results.model import Cell, ResultColumn, Rows
from sqlward.results.text import clip, quote
from sqlward.results.values import NUMERIC_KINDS, spell, unique_names

_LONGEST_TEXT = 80
_LARGEST = 1e150  # beyond this a scale's own arithmetic can overflow
_TIME = re.compile(r"\d{4}-\d\d(?:-\d\d(?:[ T]\d\d:\d\d.*)?)?", re.ASCII)
_PERIOD = re.compile(r"(?:19|20)\d\d(?:[ /-]?(?:Q[1-4]|W\d\d|\d\d))?", re.ASCII)
_NUMERAL = re.compile(r"-?(?:0|[1-9]\d{0,17})(?:\.\d+)?", re.ASCII)
_NOT_IN_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")
_KEY_NAME = re.compile(r"(?i:(?:^|[_ ])(?:id|key|no|code|zip|sku))$|[a-z]I[dD]$|(?:编号|编码)$")
_CALENDAR_NAME = re.compile(
    r"(?:^|[_ :])(?:year|yr|quarter|month|week|weekday|dow|day|hour)$|^(?:年|年份|年度|季度|月|月份|周|星期|日|小时)$",
    re.IGNORECASE,
)
_RATE_NAME = re.compile(r"(?:^|[_ ])(?:per|by|last|this|sum|avg|total|count)[_ ]", re.IGNORECASE)


class Value(NamedTuple):
    text: str
    at: float | None  # its place on a scale: the number, or for a time the milliseconds of its wall clock since 1970


NULL = Value("NULL", None)


@dataclass(frozen=True)
class Field:
    name: str
    role: Literal["number", "time", "label"]
    values: Sequence[Value]
    zone: str = ""  # of times that came with an offset

    @cached_property
    def title(self) -> str:
        return printable(self.name)

    @cached_property
    def distinct(self) -> int:
        return len(set(self.values))

    @cached_property
    def is_whole(self) -> bool:
        return self.role == "number" and all(value.at is None or value.at % 1 == 0 for value in self.values)

    @property
    def is_key(self) -> bool:
        """A number that names something, and measures nothing."""
        return self.is_whole and bool(_KEY_NAME.search(self.name))

    @cached_property
    def is_period(self) -> bool:
        """Steps of the calendar that are not dates: 2024, month 3, 2024-Q1."""
        if self.role == "label":
            return all(value is NULL or _PERIOD.fullmatch(value.text) for value in self.values)
        return self.is_whole and bool(_CALENDAR_NAME.search(self.name)) and not _RATE_NAME.search(self.name)

    @property
    def is_measure(self) -> bool:
        return self.role == "number" and not self.is_key and not self.is_period


def read_fields(rows: Rows) -> list[Field]:
    names = unique_names(column.name for column in rows.columns)
    fields = list(map(_field, names, rows.columns, zip(*rows.rows, strict=True), strict=False))
    last = [row[-1] for row in rows.rows]
    if not any(field.is_measure for field in fields) and fields[1:] and all(map(_is_numeral, last)):
        # A table loaded from a file often holds its numbers as text.
        fields[-1] = _field(names[-1], rows.columns[-1]._replace(kind=Kind.DECIMAL), last)
    return fields


def _is_numeral(cell: Cell) -> bool:
    return cell is None or bool(_NUMERAL.fullmatch(str(cell)))


def printable(text: str, length: int = _LONGEST_TEXT) -> str:
    return _NOT_IN_XML.sub("\ufffd", clip(quote(text[: 2 * length]), length))


def _field(name: str, column: ResultColumn, cells: Sequence[Cell]) -> Field:
    present = [cell for cell in dict.fromkeys(cells) if cell is not None]
    zone = ""
    role: Literal["number", "time", "label"]
    if (found := _numbers(present, column)) is not None:
        role = "number"
    elif times := _times(present, column):
        role, (found, zone) = "time", times
    else:
        role, found = "label", _labels(present, column)
    values: dict[Cell, Value] = dict(zip(present, found, strict=True))
    return Field(name, role, [values.get(cell, NULL) for cell in cells], zone)


def _numbers(cells: Sequence[Cell], column: ResultColumn) -> list[Value] | None:
    types = (int, float, str) if column.kind in NUMERIC_KINDS else (int, float)
    if column.kind not in (*NUMERIC_KINDS, Kind.OTHER) or any(type(cell) not in types for cell in cells):
        return None
    texts = [spell(cell, column) for cell in cells]
    try:
        numbers = [float(text) for text in texts]
    except ValueError:
        return None
    return [
        Value(_tidy(text, number), number if math.isfinite(number) and abs(number) < _LARGEST else None)
        for text, number in zip(texts, numbers, strict=True)
    ]


def _tidy(text: str, number: float) -> str:
    """Without the long tail of an average or of a sum of floats."""
    if len(text.partition(".")[2]) <= 6 and len(text) <= 40:
        return text
    return f"{number:.6f}".rstrip("0").rstrip(".") if 1 <= abs(number) < 1e15 else f"{number:.6g}"


def _times(cells: Sequence[Cell], column: ResultColumn) -> tuple[list[Value], str] | None:
    """Each time is placed by its own wall clock, so that neither the server's zone nor the viewer's can move it."""
    times = {cell: time for cell in cells if (time := _time(cell))}
    if 2 * len(times) <= len(cells):  # a few odd ones, such as infinity or 0000-00-00, just have no place
        return None
    zone = ""
    only_dates = not any(time.hour or time.minute or time.second or time.microsecond for time in times.values())
    if not only_dates and all(time.tzinfo for time in times.values()):
        # When clocks go back an hour comes twice, so times of day share one offset.
        shared = min(times.values()).tzinfo
        times, zone = {cell: time.astimezone(shared) for cell, time in times.items()}, str(shared)
    only_months = all(len(str(cell)) == 7 for cell in times)

    def value(time: datetime) -> Value:
        text = str(time.replace(tzinfo=None))[: 7 if only_months else 10 if only_dates else None]
        return Value(text, time.replace(tzinfo=UTC).timestamp() * 1000)

    return [value(times[c]) if c in times else Value(printable(spell(c, column)), None) for c in cells], zone


def _time(cell: Cell) -> datetime | None:
    if isinstance(cell, str) and _TIME.fullmatch(cell):
        with suppress(ValueError):
            time = datetime.fromisoformat(f"{cell}-01" if len(cell) == 7 else cell)
            return time if MINYEAR < time.year < MAXYEAR else None  # those two years stand for "never" and "always"
    return None


def _labels(cells: Sequence[Cell], column: ResultColumn) -> list[Value]:
    """Texts that differ only past the cut are numbered, so that they stay apart."""
    return [Value(text, None) for text in unique_names(printable(spell(cell, column)) for cell in cells)]
