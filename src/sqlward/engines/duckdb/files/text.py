"""CSV and TSV files. A large one that is tidy is read by DuckDB where it lies; the others are tidied first."""

import codecs
import csv
import gzip
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TextIO

import duckdb

from sqlward.config.files import Reading
from sqlward.engines.duckdb.files.converter import LONGEST_ROW, Converter, RawTable, csv_source, raw_columns
from sqlward.engines.duckdb.files.discovery import Dataset
from sqlward.engines.duckdb.files.layout import HEAD_ROWS, Row, find_layout, is_footnote, is_total
from sqlward.engines.duckdb.files.model import MISFIT, FileTable, Unreadable, setting
from sqlward.engines.duckdb.files.numbers import Mark
from sqlward.sql.dialect import text_literal

if TYPE_CHECKING:
    from _csv import Reader

TIDIED_BYTES = 1_000_000  # up to this size, every file is
_SEPARATORS = "\t;|,"
_SNIFFED_LINES = 200
_TAIL_BYTES = 4_096
_SPACES = " \xa0"

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))


class _Form(NamedTuple):
    separator: str
    quoted: bool

    def reader(self, lines: Iterable[str], strict: bool = True) -> Reader:
        return csv.reader(
            lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.separator != " ",
            strict=strict,
        )

    @property
    def usual_mark(self) -> Mark | None:
        return "point" if self.separator == "," else None


def open_text(path: Path, encoding: str | None) -> TextIO:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as file:
        marked = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        file.seek(0)
        is_utf8 = encoding in (None, "utf-8") or file.read(3) == codecs.BOM_UTF8
    return opener(path, "rt", encoding="utf-16" if marked else "utf-8-sig" if is_utf8 else encoding, newline="")


def read_text(dataset: Dataset, reading: Reading, converter: Converter, may_guess: bool) -> FileTable:
    [path] = dataset.paths
    with open_text(path, reading.encoding) as file:
        lines = list(islice(file, _SNIFFED_LINES))
        if lines and lines[0].count("\0") > len(lines[0]) // 4:
            raise UnicodeError  # UTF-16 with no mark
        form = _find_form(lines, reading)
        file.seek(0)
        if dataset.size > TIDIED_BYTES and (raw := _in_place(dataset, file, form, reading)):
            if may_guess and (table := _guessed(dataset, raw)):
                return table
            cells = ", ".join(column.cell for column in raw.columns)
            raw.source += f" WHERE coalesce({cells}) IS NOT NULL"
            with suppress(duckdb.InvalidInputException, duckdb.ConversionException):  # untidy further on
                return converter.convert(raw)
        file.seek(0)
        return converter.from_rows(dataset.name, _rows(file, form), reading, form.usual_mark, native=False)


def _find_form(lines: list[str], reading: Reading) -> _Form:
    def regularity(separator: str) -> tuple[int, int]:
        """How many rows have the most usual number of cells, and that number."""
        with suppress(csv.Error):
            widths = Counter(len(row) for row in _Form(separator, True).reader(lines, strict=False) if len(row) > 1)
            return max(((count, width) for width, count in widths.items()), default=(0, 0))
        return 0, 0

    separator = reading.separator or max(_SEPARATORS, key=regularity)
    if not reading.separator and 2 * regularity(separator)[0] < sum(map(bool, map(str.strip, lines[:20]))) // 2 + 1:
        separator = ","  # one column
    try:
        for _ in _Form(separator, True).reader(lines):
            pass
    except csv.Error as error:
        # Programs that write tabs often quote nothing.
        return _Form(separator, quoted=separator != "\t" or "end of data" in str(error))
    return _Form(separator, True)


def _rows(file: TextIO, form: _Form) -> Iterator[Row]:
    reader = form.reader(file)
    try:
        for row in reader:
            yield [cell.strip(_SPACES) for cell in row] if reader.line_num > 1 or not _is_hint(row) else []
    except csv.Error:
        problem = f"A quote at or before line {reader.line_num} is never closed, or has text after it."
        raise Unreadable(problem, 'Write a quote inside a quoted value as "".') from None


def _is_hint(row: Row) -> bool:
    """Excel's `sep=;`."""
    return 0 < len(row) <= 2 and row[0].lower() == "sep="


def _in_place(dataset: Dataset, file: TextIO, form: _Form, reading: Reading) -> RawTable | None:
    """The file as DuckDB would read it, unless its start or its end needs tidying."""
    [path] = dataset.paths
    if file.encoding != "utf-8-sig" or path.suffix.lower() == ".gz" or not form.separator.isascii():
        return None
    head = list(islice(_rows(file, form), HEAD_ROWS))
    layout = find_layout(head, reading.header_row)
    width = len(layout.names)
    with path.open("rb") as binary:
        binary.seek(max(0, dataset.size - _TAIL_BYTES))
        tail = [row for row in form.reader(binary.read().decode(errors="replace").splitlines()[1:], False) if any(row)]
    if tail and (is_total(tail[-1]) or is_footnote(tail[-1], width)):
        return None
    file.seek(0)
    lines = list(islice(file, HEAD_ROWS))
    if any(line.count('"') % 2 for line in lines[: layout.start]) or any(
        f'{form.separator} "' in line for line in lines
    ):
        return None
    quote = text_literal('"' if form.quoted else "")
    options = f"delim = {text_literal(form.separator)}, quote = {quote}, escape = {quote}, skip = {layout.start}"
    columns = raw_columns(layout, head, f"nullif(trim(c{{}}, '{_SPACES}'), '')")
    for index, column in enumerate(columns):
        column.untrimmed = f"c{index}"
    source = csv_source(path, width, options)
    return RawTable(dataset.name, source, columns, reading, form.usual_mark, False, layout.caveats)


def _guessed(dataset: Dataset, raw: RawTable) -> FileTable | None:
    raw.choose_types()
    if any(column.is_undecided for column in raw.columns):
        return None
    # Finding the empty rows would mean reading every column. One that is seldom empty tells if there may be any.
    anchor = max(raw.columns, key=lambda column: (column.is_checked, len(column.values)))
    filled = f"{anchor.untrimmed} >= '!' AND {anchor.untrimmed} < '~'"
    check = f"CASE WHEN {filled} THEN true WHEN {anchor.cell} IS NOT NULL THEN true ELSE error('{MISFIT}') END"
    items = ", ".join(column.item() for column in raw.columns)
    select = f"SELECT {items} FROM {raw.source} WHERE {check}"
    with dataset.paths[0].open("rb") as file:
        start = file.read(1 << 16)
    rows = dataset.size * max(start.count(b"\n"), 1) // max(len(start), 1)
    return FileTable(raw.name, select, dataset.paths, rows, tuple(raw.caveats), raw.column_caveats, guessed=True)


def unknown_encoding(reading: Reading) -> Unreadable:
    hint = f"Set {setting('encoding', 'cp1252')} (or gb18030, shift_jis, ...) for the database, or save it as UTF-8."
    return Unreadable(f"Its encoding is not {reading.encoding or 'UTF-8'}.", hint)
