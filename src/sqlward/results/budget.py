"""Fitting a table into its character budget, in either form, and saying what was cut."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Protocol

from sqlward.catalog.model import Kind
from sqlward.errors import RESULT_TOO_LARGE, Refusal
from sqlward.results.model import Cell, Note, ResultColumn, Rows, Window
from sqlward.results.values import spell

CUT_MARK = "…[cut]"
_HUGE_SHARE = 4  # a cell that takes over a quarter of the budget yields to the other rows
_SHORTEST_CELL = 60


class Form(Protocol):
    def pieces(self, columns: Sequence[ResultColumn], rows: Sequence[Sequence[Cell]]) -> list[str]:
        """The text of each row."""

    def assemble(self, result: Rows, pieces: list[str]) -> str:
        """The whole answer, with one character between rows."""


def largest(low: int, high: int, fits: Callable[[int], bool]) -> int:
    """The largest number from low to high that fits, or low - 1."""
    return low + bisect_right(range(low, high + 1), False, key=lambda number: not fits(number)) - 1


def too_large(characters: int) -> Refusal:
    message = f"The answer does not fit in {characters:,} characters."
    hint = "Ask for less, or have `limits.characters` raised."
    return Refusal(RESULT_TOO_LARGE, message, hint, details={"suggestion": "add_more_filters"})


def render(result: Rows, window: Window, form: Form, pages: bool) -> str:
    """The result within the window's characters. `pages` tells whether the tool takes an offset."""
    pieces = form.pieces(result.columns, result.rows)
    if not result.truncated:
        text = form.assemble(result, pieces)
        if len(text) <= window.characters:
            return text
    return _Fitter(result, window, form, pages).fit(pieces)


class _Fitter:
    """Shortens huge cells, then drops rows; for a first row that is too large alone, shortens it and drops columns."""

    def __init__(self, result: Rows, window: Window, form: Form, pages: bool) -> None:
        self.result = result
        self.window = window
        self.form = form
        self.pages = pages

    def fit(self, pieces: list[str]) -> str:
        budget, width = self.window.characters, len(self.result.columns)
        text = self.assemble(pieces, width, shortened=False)
        if len(text) <= budget:
            return text
        huge = budget // _HUGE_SHARE
        shortened = self.shorten_huge_cells(pieces, huge)

        def with_rows(count: int) -> str:
            return self.assemble(pieces[:count], width, shortened=bool(shortened) and shortened[0] < count)

        if shortened and len(text := with_rows(len(pieces))) <= budget:
            return text
        room = budget - len(with_rows(1)) + len(pieces[0] if pieces else "") + 1
        count = bisect_right(list(accumulate(len(piece) + 1 for piece in pieces)), room)
        for fewer in range(count, 0, -1):  # the notes may grow with the count
            if len(text := with_rows(fewer)) <= budget:
                return text
        return self.first_row_alone()

    def shorten_huge_cells(self, pieces: list[str], huge: int) -> list[int]:
        """Give the huge cells equal shares of the room that the rest leaves. Returns the rows that changed."""
        rows, width = self.result.rows, len(self.result.columns)
        holders = [at for at, piece in enumerate(pieces) if len(piece) > huge]
        holders = [at for at in holders if any(_length(cell) > huge for cell in rows[at])]
        if not holders:
            return []

        def fits(length: int) -> bool:
            for at in holders:
                pieces[at] = self.piece(rows[at], width, max(huge, length), length)
            return len(self.assemble(pieces, width, shortened=True)) <= self.window.characters

        length = max(largest(_SHORTEST_CELL, self.window.characters // len(holders), fits), _SHORTEST_CELL)
        fits(length)
        return [at for at in holders if any(_length(cell) > max(huge, length) for cell in rows[at])]

    def first_row_alone(self) -> str:
        budget, rows = self.window.characters, self.result.rows[:1]

        def text(width: int, length: int) -> str:
            shortened = any(_length(cell) > length for row in rows for cell in row[:width])
            return self.assemble([self.piece(row, width, length, length) for row in rows], width, shortened)

        width = largest(1, len(self.result.columns), lambda width: len(text(width, _SHORTEST_CELL)) <= budget)
        if width < 1:
            raise too_large(budget)
        length = largest(_SHORTEST_CELL, budget, lambda length: len(text(width, length)) <= budget)
        return text(width, max(length, _SHORTEST_CELL))

    def piece(self, row: Sequence[Cell], width: int, over: int, length: int) -> str:
        """A row's first columns, with each cell longer than `over` cut to `length`."""
        columns, cells = list(self.result.columns[:width]), list(row[:width])
        for at, cell in enumerate(cells):
            if isinstance(cell, str | bytes) and _length(cell) > over:
                cells[at] = spell(cell[:length], columns[at])[:length].rstrip() + CUT_MARK
                columns[at] = columns[at]._replace(kind=Kind.TEXT)
        return self.form.pieces(columns, [cells])[0]

    def assemble(self, pieces: list[str], width: int, shortened: bool) -> str:
        result, count = self.result, len(pieces)
        metadata, advice = result.metadata, []
        if result.truncated or count < len(result.rows):
            rest = "Narrow the request for the rest."
            if cursor := metadata.get("next_cursor"):
                rest = f"Continue with cursor={cursor}, filter, or aggregate."
            elif self.pages:
                metadata = {**metadata, "next_offset": self.window.offset + count}
                rest = f"Continue with offset={self.window.offset + count}, raise limit, or aggregate."
            advice.append(f"{count} row{'' if count == 1 else 's'} shown; there are more. {rest}")
        if width < len(result.columns):
            advice.append(f"{width} of {len(result.columns)} columns shown; select the others by name.")
        if shortened:
            advice.append(f"Cells that end in {CUT_MARK} are shortened; read on with substr(), or use sqlward export.")
        notes = [*result.notes, Note("truncated", " ".join(advice))] if advice else result.notes
        cut = replace(result, columns=result.columns[:width], truncated=bool(advice), notes=notes, metadata=metadata)
        return self.form.assemble(cut, pieces)


def _length(cell: Cell) -> int:
    if isinstance(cell, bytes):
        return 2 * len(cell) + 2
    return len(cell) if isinstance(cell, str) else 0
