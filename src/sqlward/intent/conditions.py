"""Filters as SQL conditions. Every value is bound."""

import re
import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from sqlward.catalog.model import Column, Kind, Table
from sqlward.intent.fields import column_named
from sqlward.intent.filters import LISTS, NULL_TESTS, PATTERNS, RANGES, Filter, Value
from sqlward.intent.idioms import CALENDAR_BUCKETS, idioms_of
from sqlward.intent.periods import TICK, Clock, Span, read_span, unit_around
from sqlward.intent.reading import invalid
from sqlward.intent.values import MOMENTS, NUMBERS, NUMERAL, read_moment, read_number, read_text, read_value
from sqlward.sql.dialect import Dialect, text_literal

_EQUALITIES = ("=", "!=", *LISTS)
_NAMED_LIKE_A_DATE = re.compile(r"(?i:date|time|day$|created|updated|modified|(^|_)(at|on|ts|dt)$)|At$|日期|时间")
_WHOLE_DATE = re.compile(r"\s*\d{4}-\d\d(-\d\d([T ][\d:.Z+-]+)?)?\s*")
_YEAR = re.compile(r"(19|20)\d\d")
_STORED_TRUTHS = {True: (1, "true", "True", "TRUE", "t"), False: (0, "false", "False", "FALSE", "f")}
_WILDCARDS = {"contains": "%{}%", "starts_with": "{}%", "ends_with": "%{}"}
_MOST_SPANS = 100
_WIDEST_OFFSET = timedelta(days=2)


class Operand(NamedTuple):
    """What a filter is applied to."""

    sql: str
    column: Column  # for a computed value, one that describes it
    stored: bool = True
    bucket: str | None = None  # a date stands for the whole week, month or other unit that holds it


def where_clause(
    filters: Sequence[Filter], table: Table, dialect: Dialect, clock: Clock, qualifier: str | None = None
) -> tuple[str, dict[str, Any]]:
    """The condition that filters on a table's own columns stand for, and its values."""
    conditions = Conditions(dialect, clock)
    tests = []
    for each in filters:
        column = column_named(table, each.field)
        sql = (f"{qualifier}." if qualifier else "") + dialect.quoted(column.name)
        tests.append(conditions.test(Operand(sql, column), each))
    return " AND ".join(tests), conditions.values


class Conditions:
    """Writes the conditions of one statement, and gathers their values."""

    def __init__(self, dialect: Dialect, clock: Clock) -> None:
        self.values: dict[str, Any] = {}
        self.periods: dict[str, Span] = {}  # what each relative period came to
        self._idioms = idioms_of(dialect)
        self._clock = clock

    def bind(self, value: Any) -> str:
        name = f"f{len(self.values) + 1}"
        self.values[name] = value
        return f":{name}"

    def moment(self, operand: Operand) -> str:
        """A date or time in a form that can be compared and cut into parts."""
        if self._idioms.stored_moment is None or not operand.stored:
            return operand.sql
        return self._idioms.stored_moment.format(operand.sql, zone=text_literal(str(self._clock.zone)))

    def may_hold_dates(self, column: Column) -> bool:
        if column.kind in MOMENTS or not self._idioms.loose:
            return column.kind in MOMENTS
        return column.kind in (Kind.TEXT, Kind.OTHER) or (column.kind in NUMBERS and has_date_name(column))

    def test(self, operand: Operand, filter: Filter) -> str:
        """A condition that can stand beside others under AND."""
        if operand.column.mask:
            operand = Operand(
                operand.sql, Column(operand.column.name, "text", Kind.TEXT, mask=operand.column.mask), stored=False
            )
        sql, op = operand.sql, filter.op
        if op in NULL_TESTS:
            return f"{sql} IS NULL" if op == "is_null" else f"{sql} IS NOT NULL"
        if op in PATTERNS:
            return self._pattern(operand, filter)
        given = _listed(filter, operand.column)
        present = [value for value in given if value is not None]
        if not present:
            return f"{sql} IS NULL" if op == "in" else f"{sql} IS NOT NULL"
        if self._compares_dates(operand, filter, present):
            test = self._dates(operand, op, present)
        else:
            test = self._plain(operand, filter, present)
        return f"({test} OR {sql} IS NULL)" if op == "in" and None in given else test

    def _pattern(self, operand: Operand, filter: Filter) -> str:
        column, op = operand.column, filter.op.removeprefix("not_")
        text = read_text(filter.value, replace(column, enum_values=()))
        if op in _WILDCARDS:
            pattern = _WILDCARDS[op].format(re.sub("[!%_]", r"!\g<0>", text))
        else:
            pattern = re.sub(r"\\([%_\\])|!", lambda match: "\\" if match[1] == "\\" else f"!{match[0][-1]}", text)
        is_text = column.kind is Kind.TEXT and not column.enum_values
        sql, bound = operand.sql if is_text else self._idioms.as_text.format(operand.sql), self.bind(pattern)
        if op != "like":
            sql, bound = f"lower({sql})", f"lower({bound})"
        escape = " ESCAPE '!'" if "!" in pattern or "\\" in pattern else ""
        return f"{sql} {'LIKE' if op == filter.op else 'NOT LIKE'} {bound}{escape}"

    def _plain(self, operand: Operand, filter: Filter, given: Sequence[Value]) -> str:
        sql, op, column = operand.sql, filter.op, operand.column
        if column.kind in (Kind.JSON, Kind.ARRAY):
            raise invalid(f"{column.name} cannot be compared with {op}.", "Use op contains, is_null or is_not_null.")
        if op in _EQUALITIES:
            values = [form for value in given for form in self._forms(value, column, filter.type)]
            is_denial = op in ("!=", "not_in")
            if len(values) == 1:
                return f"{sql} {'<>' if is_denial else '='} {self.bind(values[0])}"
            return f"{sql} {'NOT IN' if is_denial else 'IN'} ({self.bind(values)})"
        is_plain_text = column.kind is Kind.TEXT and not (column.enum_values or column.mask or has_date_name(column))
        if is_plain_text and filter.type != "string" and all(map(_is_number, given)):
            message = f"{column.name} is text, in which 9 comes after 10."
            raise invalid(message, 'To compare it as text all the same, give the filter "type": "string".')
        values = [self._forms(value, column, filter.type)[0] for value in given]
        if op not in RANGES:
            return f"{sql} {op} {self.bind(values[0])}"
        if column.kind in NUMBERS and values[0] > values[1]:
            raise _backwards(column)
        return f"{sql} {'BETWEEN' if op == 'between' else 'NOT BETWEEN'} {' AND '.join(map(self.bind, values))}"

    def _forms(self, given: Value, column: Column, hint: str | None) -> Sequence[Any]:
        """The value, and then any other form in which the column could hold it."""
        kind, loose = column.kind, self._idioms.loose
        if kind in NUMBERS:
            return [self._number(given, column)]
        if loose and kind is Kind.OTHER and hint != "string":
            if isinstance(given, bool):
                return _STORED_TRUTHS[given]
            if hint == "number" or not isinstance(given, str):
                return [self._number(given, column), str(given)]
            if _is_number(given):
                return [self._number(given, column), given]
        value = read_value(given, column)
        if loose and kind is Kind.BOOLEAN:
            return _STORED_TRUTHS[value]
        if loose and kind is Kind.UUID:
            return [str(value), str(value).upper(), value.hex, value.bytes]
        return [value]

    def _number(self, given: Value, column: Column) -> int | float | Decimal:
        number = read_number(given, column)
        if column.type.lower().partition("(")[0] in self._idioms.single_floats:
            with suppress(OverflowError):  # 0.1 of 32 bits is not 0.1 of 64
                return float(struct.unpack("f", struct.pack("f", float(number)))[0])
        is_small_integer = isinstance(number, int) and abs(number) < 2**63
        if not is_small_integer and (column.kind is Kind.FLOAT or self._idioms.loose):
            return float(number)
        return number if is_small_integer else Decimal(number)

    def _compares_dates(self, operand: Operand, filter: Filter, given: Sequence[Value]) -> bool:
        column = operand.column
        if column.mask:
            return False
        if column.kind in MOMENTS or operand.bucket:
            return True
        if column.kind is not Kind.TEXT and not self.may_hold_dates(column):
            return False
        texts = [value for value in given if isinstance(value, str) and not NUMERAL.fullmatch(value)]
        is_dated = filter.type == "date" or (has_date_name(column) and filter.type != "string")
        if self._idioms.loose and filter.op not in _EQUALITIES and texts and all(map(_WHOLE_DATE.fullmatch, texts)):
            return True
        if not is_dated:
            return False
        try:
            spans = [span for text in texts if (span := read_span(text, self._clock))]
        except ValueError:
            return self._idioms.loose
        if not self._idioms.loose and any(span.relative for span in spans):
            raise invalid(f"{column.name} is text, so it has no periods.", "Compare it with a text, as it is stored.")
        is_year = column.kind not in NUMBERS and (filter.type == "date" or all(_YEAR.fullmatch(str(v)) for v in given))
        return self._idioms.loose and (bool(spans) or is_year)

    def _dates(self, operand: Operand, op: str, given: Sequence[Value]) -> str:
        if len(given) > _MOST_SPANS:
            raise invalid(f"{op} takes at most {_MOST_SPANS} dates.", "Use op between.")
        spans = [self._span(value, operand) for value in given]
        if op in RANGES:
            low, high = (span.on_wall(self._clock.zone) for span in spans)
            if low.first > high.last:
                raise _backwards(operand.column)
            ends = [(spans[0].first, spans[1].last)]
        else:
            ends = [(span.first, span.last) for span in spans]
        if op in (">=", "<="):
            return self._within(operand, [(ends[0][0], None) if op == ">=" else (None, ends[0][1])])
        if op in ("<", ">"):
            try:
                return self._within(operand, [(None, ends[0][0] - TICK) if op == "<" else (ends[0][1] + TICK, None)])
            except OverflowError:  # nothing lies beyond the calendar
                return "1 = 0"
        if op in ("=", "in", "between"):
            return self._within(operand, ends)
        return f"NOT ({self._within(operand, ends, by_index=False)})"

    def _span(self, given: Value, operand: Operand) -> Span:
        span = read_moment(given, operand.column, self._clock)
        if span.relative:
            self.periods[str(given)] = span.on_wall(self._clock.zone)
        if operand.bucket in CALENDAR_BUCKETS:
            span = span.on_wall(self._clock.zone)
            return Span(unit_around(span.first, operand.bucket).first, unit_around(span.last, operand.bucket).last)
        if operand.column.kind is Kind.DATE and span.first.tzinfo and span.first.time() == datetime.min.time():
            span = Span(span.first.replace(tzinfo=None), span.last.replace(tzinfo=None))  # how JavaScript sends a date
        keeps_zone = operand.column.kind is Kind.TIMESTAMPTZ and self._idioms.has_instants
        return span if keeps_zone else span.on_wall(self._clock.zone)

    def _within(
        self, operand: Operand, ends: Sequence[tuple[datetime | None, datetime | None]], by_index: bool = True
    ) -> str:
        tests = [" AND ".join(self._bounds(operand, first, last)) for first, last in ends]
        test = tests[0] if len(tests) == 1 else f"({' OR '.join(tests)})"
        if by_index and self._idioms.loose and operand.stored and operand.column.kind not in NUMBERS:
            with suppress(OverflowError):
                return f"{self._vicinity(operand.sql, ends)} AND {test}"
        return test

    def _bounds(self, operand: Operand, first: datetime | None, last: datetime | None) -> Iterable[str]:
        sql, loose = self.moment(operand), self._idioms.loose
        days = Span(first or datetime.min, last or datetime.max)
        if operand.column.kind is Kind.DATE or (loose and days.is_whole_days):
            sql = f"substr({sql}, 1, 10)" if loose else sql
            if first:
                yield f"{sql} {'>=' if first.time() == datetime.min.time() else '>'} {self.bind(first.date())}"
            if last:
                yield f"{sql} <= {self.bind(last.date())}"
        elif loose:
            # Without their trailing zeros, texts of different precision compare as the times that they stand for.
            for op, end in (">=", first), ("<=", last):
                if end:
                    bound = self.bind(end.isoformat(" ").rstrip(" 0:."))
                    yield f"rtrim(replace({sql}, 'T', ' '), ' 0:.') {op} {bound}"
        else:
            if first:
                yield f"{sql} >= {self.bind(first)}"
            if last and last.date() < date.max:  # an engine may count finer than microseconds
                yield f"{sql} < {self.bind(last + TICK)}"
            elif last:
                yield f"{sql} <= {self.bind(last)}"

    def _vicinity(self, sql: str, ends: Sequence[tuple[datetime | None, datetime | None]]) -> str:
        """Ranges of the stored value, which an index can serve, and which hold every row that could match."""
        near, elsewhere = [], []
        if firsts := [first for first, _ in ends if first]:
            near.append(f"{sql} >= {self.bind((min(firsts) - _WIDEST_OFFSET).date())}")
            elsewhere.append(f"{sql} < '1900-'")  # numbers sort before all text
        if lasts := [last for _, last in ends if last]:
            after = (max(lasts) + _WIDEST_OFFSET).date() + timedelta(days=1)
            near.append(f"{sql} < {self.bind(after)}")
            spelled_otherwise = self.bind(f"{after.year:04}-2"), self.bind(f"{after.year:04}~")
            elsewhere.append("{0} >= {1} AND {0} < {2}".format(sql, *spelled_otherwise))
        return f"({' OR '.join([' AND '.join(near), *elsewhere])})"


def has_date_name(column: Column) -> bool:
    return bool(_NAMED_LIKE_A_DATE.search(column.name))


def _is_number(given: Value) -> bool:
    """A leading zero or plus makes it a code."""
    return bool(NUMERAL.fullmatch(str(given))) and not re.match(r"0\d|\+", str(given))


def _listed(filter: Filter, column: Column) -> Sequence[Value]:
    """Under IN, one text may be a list with commas in it."""
    text = filter.value
    if filter.op not in LISTS or not isinstance(text, str) or "," not in text:
        return filter.values
    if column.kind in NUMBERS and re.fullmatch(r"\d{1,3}(,\d{3})+", text):
        raise invalid(f"{text} could be one number or several.", "Give the values as a list.")
    parts = [part.strip().strip("'\"") for part in text.strip("()[] ").split(",")]
    return [text, *parts] if column.kind is Kind.TEXT and not column.enum_values else parts


def _backwards(column: Column) -> Exception:
    return invalid(f"The range for {column.name} ends before it starts.", "Give the lower value first.")
