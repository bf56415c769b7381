"""`date_bound`: a bare date is its midnight, so as a timestamp's upper bound it drops the rest of that day."""

import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta

from sqlglot import exp

from sqlward.advice.notes.model import Case, Constant, Doubt, constant, stored
from sqlward.advice.reading import Reading
from sqlward.catalog.model import Column, Kind, Table
from sqlward.catalog.words import words
from sqlward.results.model import Note

_DATE = re.compile(r"\s*(\d{4})([-/]?)(\d\d?)\2(\d\d?)\s*")
_TIME_WORDS = frozenset({"at", "on", "ts", "time", "timestamp", "datetime", "date", "created", "updated"})


def doubts(reading: Reading) -> Iterator[Doubt]:
    for test in reading.lineage.tree.find_all(exp.LTE, exp.GTE, exp.Between):
        if isinstance(test, exp.Between):
            value, bound = test.this, test.args["high"]
        else:
            value, bound = (test.this, test.expression) if isinstance(test, exp.LTE) else (test.expression, test.this)
        place, limit = stored(value, reading), constant(bound, reading)
        if place and limit and _may_hold_times(place[1]):
            yield _doubt(*place, limit)


def _may_hold_times(column: Column) -> bool:
    if column.kind is Kind.TEXT:
        name = words(column.name)
        return not _TIME_WORDS.isdisjoint(name) or any(word.endswith(("date", "time", "时间")) for word in name)
    return column.kind in (Kind.TIMESTAMP, Kind.TIMESTAMPTZ)


def bare_date(value: object) -> date | None:
    if isinstance(value, date):
        return None if isinstance(value, datetime) else value
    try:
        found = _DATE.fullmatch(value) if isinstance(value, str) else None
        return date(int(found[1]), int(found[3]), int(found[4])) if found else None
    except ValueError:
        return None


async def later_that_day(case: Case, table: Table, column: Column, limit: Constant, day: date) -> date | None:
    """The next day, if a row falls between the two midnights."""
    if day == date.max:
        return None
    name, after = case.look.dialect.quoted(column.name), day + timedelta(days=1)
    condition = f"{name} > {limit.placeholder('day')} AND {name} < {limit.placeholder('after')}"
    return after if await case.look.finds(table, condition, {"day": str(day), "after": str(after)}) else None


def _doubt(table: Table, column: Column, limit: Constant) -> Doubt:
    async def confirm(case: Case) -> Note | None:
        day = bare_date(next(iter(limit.values(case.prepared)), None))
        if not (day and (after := await later_that_day(case, table, column, limit, day))):
            return None
        problem = f"{table.name}.{column.name} holds times, so the bound '{day}' leaves out rows of that day."
        return Note("date_bound", f"{problem} Use < '{after}'.")

    return confirm
