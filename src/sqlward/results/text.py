"""The compact text form: a header line, tab-separated rows, then notes."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from sqlward.catalog.model import Kind
from sqlward.results.model import Cell, Note, ResultColumn, Rows
from sqlward.results.values import NUMERIC_KINDS, dump, spell, unique_names

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_VERBATIM_KINDS = NUMERIC_KINDS | {Kind.DATE, Kind.TIME, Kind.UUID}  # their text never needs quotes
_TIMESTAMP_KINDS = frozenset({Kind.TIMESTAMP, Kind.TIMESTAMPTZ})
_RESPELLED_KINDS = _TIMESTAMP_KINDS | {Kind.BOOLEAN, Kind.ARRAY}
_BOOLEAN_WORDS: dict[Cell, str] = {"t": "true", "f": "false", True: "true", False: "false", None: "NULL"}
_FEW_ROWS = 3  # up to here, going cell by cell is quicker than turning rows into columns


def quote(text: str) -> str:
    """The text, as a JSON string if bare it could be taken for NULL, a separator, a note or a quoted string."""
    if (
        text
        and text != "NULL"
        and text[0] != '"'
        and text[:2] != "--"
        and (text.isprintable() or not _CONTROL.search(text))
    ):
        return text
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", dump(text))


def one_line(text: str) -> str:
    return text if text.isprintable() else " ".join(filter(None, map(str.strip, _CONTROL.split(text))))


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def note_lines(notes: Iterable[Note]) -> list[str]:
    return [f"-- {note.code}: {one_line(note.message)}" for note in notes]


class TextForm:
    def pieces(self, columns: Sequence[ResultColumn], rows: Sequence[Sequence[Cell]]) -> list[str]:
        if len(rows) <= _FEW_ROWS or not columns:
            return ["\t".join(map(_cell, row, columns, strict=True)) for row in rows]
        return list(map("\t".join, zip(*map(_column, zip(*rows, strict=True), columns, strict=True), strict=True)))

    def assemble(self, result: Rows, pieces: list[str]) -> str:
        names = unique_names([column.name for column in result.columns])
        lines = ["\t".join(names if _all_bare(names) else map(quote, names)), *pieces]
        if not pieces and not result.truncated:
            lines.append("-- empty: No rows.")
        if result.notes:
            lines += note_lines(result.notes)
        return "\n".join(lines)


def _cell(cell: Cell, column: ResultColumn) -> str:
    if cell is None:
        return "NULL"
    if type(cell) is str:
        if column.kind in _VERBATIM_KINDS:
            return cell
        if column.kind not in _RESPELLED_KINDS:
            return quote(cell)
    return quote(spell(cell, column))


def _column(cells: Sequence[Any], column: ResultColumn) -> Sequence[str]:
    """What `_cell` gives for each, with the usual cases done for the whole column at once."""
    kind = column.kind
    if kind == "boolean" and _BOOLEAN_WORDS.keys() >= set(cells):
        return list(map(_BOOLEAN_WORDS.__getitem__, cells))
    try:
        joined = "\t".join(cells)
    except TypeError:
        types = set(map(type, cells))
        if types == {str, type(None)}:
            present = iter(_column([cell for cell in cells if cell is not None], column))
            return ["NULL" if cell is None else next(present) for cell in cells]
        if types <= {int, float, type(None)} and kind != "boolean":
            with suppress(TypeError):  # an integer beyond 64 bits
                joined = dump(cells)[1:-1]
                if "n" not in joined or joined.count("null") == cells.count(None):  # it writes infinity as null too
                    return joined.replace("null", "NULL").split(",")
    else:
        if kind in _VERBATIM_KINDS or (kind not in _RESPELLED_KINDS and _all_bare(cells)):
            return cells
        if kind in _TIMESTAMP_KINDS and "B" not in joined:  # only a date BC has a second space
            return joined.replace(" ", "T").split("\t")
    return [_cell(cell, column) for cell in cells]


def _all_bare(texts: Sequence[str]) -> bool:
    joined = " ".join(texts)
    return all(texts) and '"' not in joined and "--" not in joined and "NULL" not in joined and joined.isprintable()
