"""Turns rows of text into a typed Parquet copy, in a DuckDB that no caller's SQL reaches."""

import csv
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import duckdb

from sqlward.config.files import Reading
from sqlward.config.models import DatabaseConfig
from sqlward.engines.duckdb.dialect import DUCKDB
from sqlward.engines.duckdb.files.columns import RawColumn, choose_types
from sqlward.engines.duckdb.files.layout import HEAD_ROWS, Layout, Row, adds_up, find_layout, is_footnote, is_total
from sqlward.engines.duckdb.files.model import MISFIT, FileTable, Unreadable, setting
from sqlward.engines.duckdb.files.numbers import Mark
from sqlward.engines.duckdb.instance import Cursor, Instance, Scratch, as_pattern
from sqlward.sql.dialect import text_literal

LONGEST_ROW = 8_000_000
_MOST_COLUMNS = 2_000
_FOOTER_ROWS = 10
_MISFITS = 20  # of a column's least, and of its greatest, in each round


@dataclass(slots=True)
class RawTable:
    name: str
    source: str  # what follows FROM
    columns: list[RawColumn]
    reading: Reading
    usual_mark: Mark | None = "point"
    native: bool = False  # its numbers were numbers in the file, and are spelled with a point
    caveats: list[str] = field(default_factory=list)

    def choose_types(self) -> None:
        choose_types(self.columns, self.reading, self.usual_mark, self.native)

    @property
    def column_caveats(self) -> dict[str, str]:
        return {column.name: caveat for column in self.columns if (caveat := column.caveat)}


def path_literal(path: Path) -> str:
    return text_literal(as_pattern(path))


def csv_source(path: Path, width: int, options: str) -> str:
    columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(width))
    return (
        f"read_csv({path_literal(path)}, auto_detect = false, header = false, hive_partitioning = false, "
        f"strict_mode = true, columns = {{{columns}}}, {options})"
    )


def raw_columns(layout: Layout, head: Sequence[Row], cell: str = "c{}") -> list[RawColumn]:
    if len(layout.names) > _MOST_COLUMNS:
        raise Unreadable(f"It has over {_MOST_COLUMNS:,} columns.", "Save the columns that you need.")
    rows = head[layout.start :]
    return [
        RawColumn(
            name,
            cell.format(index),
            {row[index] for row in rows if index < len(row)} - {""},
            optional=index in layout.unnamed,
        )
        for index, name in enumerate(layout.names)
    ]


class Converter:
    """For one thread; `stop` may be called from another."""

    def __init__(self, config: DatabaseConfig) -> None:
        self._config = config
        self._cursor: Cursor | None = None
        self._stopped = False

    def stop(self) -> None:
        self._stopped = True
        if cursor := self._cursor:
            cursor.interrupt()

    @cached_property
    def _instance(self) -> Instance:
        return Instance(self._config)

    def run(self, sql: str) -> list[tuple[object, ...]]:
        self._cursor = self._cursor or self._instance.cursor()
        self._check_stop()
        return self._cursor.execute(sql).fetchall()

    def _check_stop(self) -> None:
        if self._stopped:
            raise duckdb.InterruptException

    def from_rows(self, name: str, rows: Iterable[Row], reading: Reading, mark: Mark | None, native: bool) -> FileTable:
        """`rows` have their cells stripped, and may hold a title, empty rows and totals."""
        rows = iter(rows)
        head = list(islice(rows, HEAD_ROWS))
        layout = find_layout(head, reading.header_row)
        scratch = Scratch()
        path = scratch.path / "rows.csv"
        sample = self._write(path, enumerate(chain(head[layout.start :], rows), layout.start + 1), layout)
        layout.start = 0
        options = f"""delim = ',', quote = '"', escape = '"', new_line = '\\n', max_line_size = {LONGEST_ROW}"""
        source = csv_source(path, len(layout.names), options)
        return self.convert(RawTable(name, source, raw_columns(layout, sample), reading, mark, native, layout.caveats))

    def _write(self, path: Path, rows: Iterable[tuple[int, Row]], layout: Layout) -> list[Row]:
        """Write the rows of data, and return the first of them."""
        width = len(layout.names)
        sample: list[Row] = []
        held: deque[tuple[Row, bool]] = deque()  # the last rows, and whether each stands apart from the table
        has_subtotals = after_gap = False
        with path.open("w", encoding="utf-8", newline="") as file:
            write = csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow

            def keep(row: Row) -> None:
                nonlocal has_subtotals
                has_subtotals = has_subtotals or is_total(row)
                write(row)
                if len(sample) < HEAD_ROWS:
                    sample.append(row)

            for number, row in rows:
                self._check_stop()
                if not any(row):
                    after_gap = True
                    continue
                is_apart = after_gap or len(row) == 1 or bool(held and held[-1][1] and is_footnote(held[-1][0], width))
                held.append((row if len(row) == width else _fitted(row, width, number), is_apart))
                after_gap = False
                if len(held) > _FOOTER_ROWS:
                    keep(held.popleft()[0])
            if len(held) > 1 and held[-1][1] and is_footnote(held[-1][0], width):
                layout.caveats.append("The notes below the table are left out.")
                while held and held[-1][1] and is_footnote(held[-1][0], width):
                    held.pop()
            total = held.pop()[0] if len(held) > 2 and is_total(held[-1][0]) else None
            for row, _ in held:
                keep(row)
            file.flush()
            if total:
                with path.open(encoding="utf-8", newline="") as written:
                    if adds_up(total, (row for row in csv.reader(written) if not is_total(row))):
                        layout.caveats.append("Its last row holds the totals of the others, and is left out.")
                    else:
                        keep(total)
        if has_subtotals:
            layout.caveats.append("It has rows that are labelled as totals, and they count as data.")
        return sample

    def convert(self, raw: RawTable) -> FileTable:
        scratch = Scratch()
        path = scratch.path / "table.parquet"
        while (rows := self._copy(raw, path)) is None:
            self._learn(raw)
        shown = [column for column in raw.columns if column.values or column.kept or not column.optional]
        items = [
            f"{doubt.sql}::VARCHAR AS {name}" if (doubt := column.spelling.doubt) else name
            for column in shown or raw.columns
            if (name := DUCKDB.quoted(column.name))
        ]
        select = f"SELECT {', '.join(items)} FROM read_parquet({path_literal(path)}, hive_partitioning = false)"
        return FileTable(raw.name, select, (path,), rows, tuple(raw.caveats), raw.column_caveats, scratch=scratch)

    def _copy(self, raw: RawTable, path: Path) -> int | None:
        """The number of rows, or None if a cell does not fit."""
        raw.choose_types()
        for _ in range(2):
            items = ", ".join(column.item() for column in raw.columns)
            try:
                [(rows,)] = self.run(f"COPY (SELECT {items} FROM {raw.source}) TO {text_literal(str(path))}")
            except duckdb.InvalidInputException as error:
                if MISFIT in str(error):
                    return None
                raise
            if not [column for column in raw.columns if column.settle()]:
                break
        assert isinstance(rows, int)
        return rows

    def _learn(self, raw: RawTable) -> None:
        checked = [column for column in raw.columns if column.is_checked]
        misfits = ", ".join(f"if({column.misfits}, {column.cell}, NULL) AS m{n}" for n, column in enumerate(checked))
        picks = ", ".join(
            f"list_concat(min(m{n}, {_MISFITS}), max(m{n}, {_MISFITS}), [arg_max(m{n}, length(m{n}))])"
            for n in range(len(checked))
        )
        [found] = self.run(f"SELECT {picks} FROM (SELECT {misfits} FROM {raw.source})")
        for column, values in zip(checked, found, strict=True):
            column.learn([value for value in values if value is not None] if isinstance(values, list) else [])


def _fitted(row: Row, width: int, number: int) -> Row:
    if any(row[width:]):
        hint = (
            f"Put quotes round any value that holds the separator, or set {setting('separator', '…')} or `header_row`."
        )
        raise Unreadable(f"Row {number} has more values than the header has names.", hint)
    return [*row[:width], *[""] * (width - len(row))]
