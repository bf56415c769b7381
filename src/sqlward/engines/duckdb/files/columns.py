"""Gives columns of text their types.

A type is chosen from some of a column's values, and the view checks every value against it. One that does not fit
joins those values, and the choice is made again. So no value is ever changed to suit a type.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from typing import cast

from sqlward.config.files import Reading
from sqlward.engines.duckdb.dialect import DUCKDB
from sqlward.engines.duckdb.files.dates import Order, date_spellings, looks_like_date
from sqlward.engines.duckdb.files.model import MISFIT
from sqlward.engines.duckdb.files.numbers import Mark, Marks, looks_numeric, number_spellings
from sqlward.engines.duckdb.files.spellings import VALUE, Spelling
from sqlward.sql.dialect import text_literal

_MISSING = re.compile(r"n/?a|null|none|nan|-+|–|—|\\N|#(n/a|div/0!|value!|ref!|name\?|num!|null!)", re.IGNORECASE)
_BOOLEAN = Spelling("BOOLEAN", f"lower({VALUE}) IN ('true', 'false')", f"{VALUE}::BOOLEAN")
_TEXT = Spelling("VARCHAR", "", f"nfc_normalize({VALUE})")
_EMPTY = Spelling("VARCHAR", "false", VALUE)  # so far
_TIDY_ASCII = f"{VALUE} >= '!' AND NOT suffix({VALUE}, ' ') AND strlen({VALUE}) = length({VALUE})"
_LONGEST_TYPED = 80
_MOST_ROUNDS = 12


def is_typed(text: str) -> bool:
    """Whether a cell looks like data rather than like a column's name."""
    return len(text) <= _LONGEST_TYPED and (looks_numeric(text) or looks_like_date(text))


def is_missing(text: str) -> bool:
    return bool(_MISSING.fullmatch(text))


@dataclass(eq=False)
class RawColumn:
    name: str
    cell: str  # SQL for its text, which is NULL where it is empty
    values: set[str]  # some of them
    numbers: bool = True  # False where the file has numbers of its own, and these are not
    optional: bool = False  # left out if it is empty
    kept: bool = False  # the file gives it a type, and `cell` has that
    spelling: Spelling = _TEXT
    refuted: set[str] = field(default_factory=set)  # checks that one of `values` has failed
    rounds: int = 0
    untrimmed: str | None = None  # SQL for the cell as it stands, where `cell` trims it, which is slow

    @property
    def is_checked(self) -> bool:
        return not self.kept and bool(self.spelling.fits)

    @property
    def is_undecided(self) -> bool:
        return not self.kept and (self.spelling is _EMPTY or self.spelling.doubt is not None)

    def settle(self) -> bool:
        """Once every cell fits: words for no value are text where there is nothing else. Whether that is so here."""
        if only_words := self.spelling is _EMPTY and bool(self.values):
            self.spelling = _TEXT
        return only_words

    @property
    def blanks(self) -> list[str]:
        """The words that stand for no value here."""
        return sorted(value for value in self.values if not value or is_missing(value)) if self.is_checked else []

    @property
    def misfits(self) -> str:
        """SQL that holds for a cell that the chosen type would change."""
        return f"{self._present} AND ({self._on_cell(self.spelling.fits)}) IS NOT TRUE"

    @property
    def caveat(self) -> str | None:
        words = " or ".join(map(repr, self.blanks[:5]))
        blanks = words and f"Cells that hold {words} are read as NULL."
        return " ".join(filter(None, [self.spelling.caveat, str(self.spelling.doubt or ""), blanks])) or None

    @property
    def _present(self) -> str:
        blanks = ", ".join(map(text_literal, self.blanks))
        return f"{self.cell} NOT IN ({blanks})" if blanks else f"{self.cell} IS NOT NULL"

    def _on_cell(self, sql: str) -> str:
        return sql.replace(VALUE, self.cell)

    def item(self) -> str:
        """An item of a select list, which raises MISFIT on a cell that does not fit."""
        value = self.cell if self.kept else self._on_cell(self.spelling.value)
        if self.is_checked:
            fits = self._on_cell(self.spelling.fits)
            value = f"CASE WHEN {fits} THEN {value} WHEN {self._present} THEN error('{MISFIT}') END"
        if self.untrimmed:
            quick = (self.spelling.fits, self.spelling.value) if self.is_checked else (_TIDY_ASCII, VALUE)
            value = f"CASE WHEN {quick[0]} THEN {quick[1]}".replace(VALUE, self.untrimmed) + f" ELSE {value} END"
        return f"{value} AS {DUCKDB.quoted(self.name)}"

    def learn(self, misfits: Sequence[str]) -> None:
        if not self.values.isdisjoint(misfits):
            self.refuted.add(self.spelling.fits)
        self.values.update(misfits)
        self.rounds += bool(misfits)


def choose_types(columns: Sequence[RawColumn], reading: Reading, usual_mark: Mark | None, native: bool) -> None:
    """`usual_mark` is that of the file's kind. With `native`, the file has numbers of its own, spelled with a point."""
    open_columns = [column for column in columns if not column.kept]
    marks = Marks(reading.decimal_mark or usual_mark, bool(reading.decimal_mark), native)
    for column in open_columns:
        column.spelling = _choose(column, reading, marks, None)
    habits = {column.spelling.habit for column in open_columns}
    found, orders = habits & {"point", "comma"}, habits & {"dmy", "mdy"}
    if is_news := len(found) == 1 and not marks.is_proven and found != {marks.likely}:
        marks = Marks(cast(Mark, found.pop()), True, native)
    order = cast(Order, orders.pop()) if len(orders) == 1 else None
    for column in open_columns if is_news or order else ():
        column.spelling = _choose(column, reading, marks, order)


def _choose(column: RawColumn, reading: Reading, marks: Marks, order: Order | None) -> Spelling:
    if column.rounds > _MOST_ROUNDS or any(
        fnmatch(column.name.lower(), pattern.lower()) for pattern in reading.text_columns
    ):
        return _TEXT
    values = sorted(value for value in column.values if value and not is_missing(value))
    if not values:
        return _EMPTY

    def candidates() -> Iterator[Spelling]:
        if all(value.lower() in ("true", "false") for value in values) and column.numbers:
            yield _BOOLEAN
        if max(map(len, values)) <= _LONGEST_TYPED:
            yield from number_spellings(values, column.name, marks) if column.numbers else ()
            yield from date_spellings(values, column.name, reading.date_order or order, bool(reading.date_order))

    chosen = next((spelling for spelling in candidates() if spelling.fits not in column.refuted), None)
    return chosen or _TEXT._replace(caveat=_why_text(values) if column.numbers else None)


def _why_text(values: Sequence[str]) -> str | None:
    sample = values[:: len(values) // 200 + 1]
    if 2 * sum(map(looks_like_date, sample)) >= len(sample):
        return "It is text, and sorts as text, because not all its values are valid dates in one order."
    is_code = all(re.fullmatch(r"\+?[0-9][-0-9 ]*", value) for value in sample)
    if 2 * sum(map(looks_numeric, sample)) >= len(sample) and not is_code:
        return "It is text, and sorts as text, because not all its values are numbers; TRY_CAST reads those that are."
    if any("\xa0" in value for value in sample):
        return "Some of its values hold no-break spaces, chr(160), which equal no plain space."
    return None
