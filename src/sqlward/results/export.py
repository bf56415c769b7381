"""Writing batches of rows to a file."""

import re
from typing import BinaryIO

import orjson

from sqlward.results.model import Cell, ResultColumn, Rows
from sqlward.results.values import json_rows, spell, unique_names

# What a spreadsheet would run, also after spaces that it trims; full-width forms count in East Asian locales.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
# Where the list separator is a semicolon or a tab, an unquoted one would begin a new cell.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


class CsvWriter:
    """RFC 4180 in UTF-8. NULL is an empty field and the empty string is `""`, as in PostgreSQL's COPY.

    The csv module can tell those two apart only by quoting every other field too.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._started = False

    def write(self, rows: Rows) -> None:
        lines = [",".join(map(_cell, row, rows.columns, strict=True)) for row in rows.rows]
        if not self._started:
            self._started = True
            lines.insert(0, ",".join(map(_field, unique_names(column.name for column in rows.columns))))
        self._file.write("\r\n".join([*lines, ""]).encode())


class JsonLinesWriter:
    """One object a line, with the values of the envelope."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, rows: Rows) -> None:
        self._file.write(b"\n".join([*map(orjson.dumps, json_rows(rows.columns, rows.rows)), b""]))


def _cell(cell: Cell, column: ResultColumn) -> str:
    if cell is None:
        return ""
    if type(cell) is int and column.kind != "boolean":
        return str(cell)
    if type(cell) is str and (column.kind == "integer" or (cell.isalnum() and column.kind != "boolean")):
        return cell
    return _field(spell(cell, column))


def _field(text: str) -> str:
    if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if not text or _NEEDS_QUOTES.search(text) else text
