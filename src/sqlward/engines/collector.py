"""Keeps the part of a result that a window asks for."""

from collections.abc import Sequence
from itertools import chain
from operator import length_hint
from typing import Any

from sqlward.results.model import Cell, Window

Batch = Sequence[Sequence[Cell]]

# The renderer has the last word on what fits, so reading stops only when far more text than that is at hand.
_SPARE_TEXT_FACTOR = 4
_BATCH_ROWS = 256


class Collector:
    __slots__ = ("_characters", "_room", "_skip", "_text_left", "batch_size", "rows", "truncated")

    def __init__(self, window: Window, *, whole_cells: bool = False) -> None:
        self.rows: list[Sequence[Cell]] = []
        self.truncated = False
        self.batch_size = min(window.offset + window.rows + 1, _BATCH_ROWS)
        self._skip = window.offset
        self._room = window.rows
        self._characters = None if whole_cells else window.characters
        self._text_left = window.characters * _SPARE_TEXT_FACTOR

    def add(self, batch: Batch) -> bool:
        """Take the next rows. True once a row was left out, so that reading should stop."""
        if self._skip:
            batch, self._skip = batch[self._skip :], max(0, self._skip - len(batch))
        room = self._room if self._text_left > 0 else 0
        if len(batch) > room:
            batch, self.truncated = batch[:room], True
        self._room -= len(batch)
        if (limit := self._characters) is not None:
            size = _characters_in(batch)
            if size > limit and max(map(length_hint, chain.from_iterable(batch))) > limit:
                batch = [tuple(_cut(cell, limit + 1) for cell in row) for row in batch]
                size = _characters_in(batch)
            self._text_left -= size
        self.rows += batch
        return self.truncated

    def take(self) -> list[Sequence[Cell]]:
        """The rows that were added since the last call."""
        rows, self.rows = self.rows, []
        return rows


def _characters_in(batch: Sequence[Sequence[Any]]) -> int:
    try:
        return sum(map(len, map("".join, batch)))  # twice as quick, where every cell is text
    except TypeError:
        return sum(map(length_hint, chain.from_iterable(batch)))


def _cut(cell: Cell, length: int) -> Cell:
    return cell[:length] if isinstance(cell, str | bytes) else cell
