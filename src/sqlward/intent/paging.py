"""Where a page starts: after the last row's sort values where they can be bound back exactly, else at an offset."""

import math
import re
from collections.abc import Sequence
from itertools import chain
from operator import length_hint
from typing import Any, NamedTuple

from sqlward.catalog.model import Column, Kind
from sqlward.errors import Refusal
from sqlward.intent.conditions import Conditions
from sqlward.intent.idioms import Idioms
from sqlward.intent.reading import LONGEST_TEXT
from sqlward.intent.values import read_value
from sqlward.results.budget import largest
from sqlward.results.envelope import JsonForm
from sqlward.results.model import Cell, Rows
from sqlward.results.text import TextForm

_EXACT_KINDS = (Kind.INTEGER, Kind.DECIMAL, Kind.TEXT, Kind.UUID, Kind.BOOLEAN, Kind.DATE, Kind.TIMESTAMP)
_NOT_AS_STORED = re.compile(r"REDACTED|[\\\0]|:\d\d\.\d{7}")  # sanitized, escaped, or finer than Python counts
_ROOM_FOR_NOTES = 400
_LONGEST_ESCAPE = 6
_LONGEST_NUMBER = 48


class Page(NamedTuple):
    rows: int
    offset: int = 0
    after: Sequence[Any] | None = None


class SortKey(NamedTuple):
    sql: str
    column: Column
    descending: bool
    nullable: bool
    position: int  # among the statement's columns


def is_resumable(column: Column, idioms: Idioms) -> bool:
    if column.kind is Kind.TIMESTAMPTZ:
        return idioms.has_instants
    return idioms.loose or (column.kind in _EXACT_KINDS and not column.enum_values)


def next_page(page: Page, count: int, last: Sequence[Cell], keys: Sequence[SortKey], idioms: Idioms) -> Page:
    after = [last[key.position] for key in keys]
    is_exact = bool(keys) and all(_is_exact(cell, key.column, idioms) for cell, key in zip(after, keys, strict=True))
    return Page(page.rows, page.offset + count, after if is_exact else None)


def after_last_row(keys: Sequence[SortKey], cells: Sequence[Any], conditions: Conditions, idioms: Idioms) -> str:
    test = "1 = 0"
    for key, cell in reversed(list(zip(keys, cells, strict=True))):
        if cell is None:
            test = f"{key.sql} IS NULL AND {test}"
            continue
        bound = conditions.bind(cell if idioms.loose else read_value(cell, key.column))
        way = "<" if key.descending else ">"
        beyond = f"{key.sql} {way} {bound}"
        test = beyond if key is keys[-1] else f"{key.sql} {way}= {bound} AND ({beyond} OR {test})"
        test = f"({test} OR {key.sql} IS NULL)" if key.nullable else test
    return test


def rows_that_fit(rows: Rows, as_json: bool) -> int:
    """How many of them the answer will show, so that its cursor skips none."""
    budget = rows.window.characters if rows.window else math.inf
    form = JsonForm(0) if as_json else TextForm()
    room = budget - _ROOM_FOR_NOTES - len(form.assemble(rows, []))
    names = sum(len(column.name) + _LONGEST_NUMBER for column in rows.columns)
    text = sum(map(length_hint, chain.from_iterable(rows.rows)))
    if text * _LONGEST_ESCAPE + names * len(rows.rows) <= room:
        return len(rows.rows)
    sizes = [len(piece) + 1 for piece in form.pieces(rows.columns, rows.rows)]
    return max(largest(1, len(sizes), lambda count: sum(sizes[:count]) <= room), min(1, len(sizes)))


def _is_exact(cell: Cell, column: Column, idioms: Idioms) -> bool:
    if isinstance(cell, bytes) or (isinstance(cell, float) and not math.isfinite(cell)):
        return False
    if isinstance(cell, int) and abs(cell) >= 2**63:
        return False
    if isinstance(cell, str) and (len(cell) > LONGEST_TEXT or _NOT_AS_STORED.search(cell)):
        return False
    try:
        return idioms.loose or cell is None or read_value(cell, column) is not None
    except Refusal:
        return False
