"""The data files of one database. Each is read again when it has changed, and the others are not."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock, Thread

import duckdb

from sqlward.catalog.model import Catalog, Table
from sqlward.config.models import DatabaseConfig
from sqlward.engines.base import Finding, StaleCatalog
from sqlward.engines.duckdb.catalog import SCHEMA, SYSTEM_SCHEMA, column_of, type_names
from sqlward.engines.duckdb.dialect import DUCKDB
from sqlward.engines.duckdb.errors import UNREADABLE_FILE
from sqlward.engines.duckdb.files.converter import Converter
from sqlward.engines.duckdb.files.discovery import Dataset, discover, unused
from sqlward.engines.duckdb.files.formats import DAMAGED, failed, read_tables
from sqlward.engines.duckdb.files.model import MISFIT, FileTable
from sqlward.engines.duckdb.instance import Cursor, Instance, Source
from sqlward.engines.failures import unavailable
from sqlward.errors import Refusal

CONVERTED_BYTES = 8_000_000  # of one load. Past this, CSV files are read where they lie until they are in steady use
_READS_BEFORE_CONVERTING = 2
_SYSTEM_TABLES = ("tables", "columns", "schemata")


@dataclass(eq=False)
class _Entry:
    dataset: Dataset
    tables: list[FileTable] | None = None
    reads: int = 0
    doubted: bool = False  # its guessed types must not be used again
    converting: Lock = field(default_factory=Lock)

    @property
    def guessed(self) -> bool:
        return any(table.guessed for table in self.tables or ())


@dataclass(eq=False)
class _Shelf:
    """The files at one moment, and a DuckDB that has a view of each. It is a catalog's version."""

    instance: Instance
    datasets: list[Dataset]
    tables: dict[str, tuple[_Entry, FileTable]]

    def named(self, names: frozenset[str]) -> list[tuple[_Entry, FileTable]]:
        return [self.tables[name] for name in names if name in self.tables]


class Library(Source):
    def __init__(self, database: str, roots: Sequence[Path], config: DatabaseConfig) -> None:
        self._database = database
        self._roots = roots
        self._config = config
        self._entries: dict[Dataset, _Entry] = {}
        self._catalog: Catalog | None = None
        self._loading = Lock()
        self._converters: set[Converter] = set()
        self._threads: list[Thread] = []
        self._closed = False

    def load_catalog(self) -> Catalog:
        with self._loading:
            if self._catalog is None or not self.is_current(self._catalog, None):
                self._catalog = self._shelve(self._read_files())
            return self._catalog

    def is_current(self, catalog: Catalog, names: frozenset[str] | None) -> bool:
        shelf = catalog.version
        assert isinstance(shelf, _Shelf)
        return _stands(list(shelf.tables.values())) and discover(self._roots) == shelf.datasets

    @contextmanager
    def reading(self, catalog: Catalog, names: frozenset[str], settled: bool) -> Iterator[Cursor]:
        shelf = catalog.version
        assert isinstance(shelf, _Shelf)
        used = shelf.named(names)
        guessed = [entry for entry, table in used if table.guessed]
        if settled:
            _doubt(guessed)
        if not _stands(used) or not all(entry.dataset.unchanged() for entry, _ in used):
            raise StaleCatalog
        for _, table in used:
            if table.failure:
                raise Refusal(UNREADABLE_FILE, table.failure.problem, table.failure.hint)
        try:
            with closing(shelf.instance.cursor()) as cursor:
                yield cursor
        except duckdb.Error as error:
            if MISFIT in str(error) or "CSV" in str(error):  # which would quote a whole line
                _doubt(guessed)
            _check_unchanged(used)
            raise
        if not settled:
            _check_unchanged(used)
        for entry in guessed:
            entry.reads += 1
            if entry.reads == _READS_BEFORE_CONVERTING and not self._closed:
                self._threads.append(thread := Thread(target=self._convert, args=[entry], name="sqlward-files"))
                thread.start()

    def review(self) -> list[Finding]:
        shelf = self.load_catalog().version
        assert isinstance(shelf, _Shelf)
        findings = []
        for _, table in shelf.tables.values():
            if table.failure:
                findings.append(Finding("error", table.failure.problem, table.failure.hint))
                continue
            said = {table.name: " ".join(table.caveats)} | {
                f"{table.name}.{c}": t for c, t in table.column_caveats.items()
            }
            findings += [Finding("info", f"{name}: {text}", "See `files`.") for name, text in said.items() if text]
        return findings

    def close(self) -> None:
        self._closed = True
        while self._converters:
            for converter in list(self._converters):
                converter.stop()
            for thread in self._threads:
                thread.join(0.01)
            if self._loading.acquire(timeout=0.01):
                self._loading.release()
        self._entries, self._catalog = {}, None

    @contextmanager
    def _converter(self) -> Iterator[Converter]:
        converter = Converter(self._config)
        self._converters.add(converter)
        try:
            yield converter
        finally:
            self._converters.discard(converter)

    def _convert(self, entry: _Entry) -> None:
        with suppress(duckdb.InterruptException), self._converter() as converter:
            self._read(entry, converter, may_guess=False)

    def _read(self, entry: _Entry, converter: Converter, may_guess: bool) -> None:
        with entry.converting:
            if entry.tables is None or (entry.guessed and not may_guess):
                entry.tables = read_tables(entry.dataset, self._config.files, converter, may_guess)

    def _read_files(self) -> list[_Entry]:
        if not any(root.exists() for root in self._roots):
            raise unavailable(self._database, "its file or folder does not exist", "Check the path.")
        datasets = discover(self._roots)
        self._entries = {dataset: self._entries.get(dataset) or _Entry(dataset) for dataset in datasets}
        spent = 0
        with self._converter() as converter:
            for entry in sorted(self._entries.values(), key=lambda entry: entry.dataset.size):
                if entry.tables is None or (entry.doubted and entry.guessed):
                    spent += entry.dataset.size
                    self._read(entry, converter, may_guess=spent > CONVERTED_BYTES and not entry.doubted)
        return list(self._entries.values())

    def _shelve(self, entries: list[_Entry]) -> Catalog:
        shelf = _Shelf(Instance(self._config), [entry.dataset for entry in entries], {})
        cursor = shelf.instance.root
        tables = [replace(_described(cursor, SYSTEM_SCHEMA, name), kind="view", system=True) for name in _SYSTEM_TABLES]
        taken = {entry.dataset.name.lower() for entry in entries}
        for entry in entries:
            for table in entry.tables or ():
                # A file keeps its name against another's sheet.
                name = table.name if table.name == entry.dataset.name else unused(table.name, taken)
                taken.add(name.lower())
                try:
                    cursor.execute(f"CREATE VIEW {DUCKDB.quoted(name)} AS {table.select}")
                except duckdb.Error:
                    table = failed(entry.dataset, DAMAGED)
                    entry.tables = [table]
                    cursor.execute(f"CREATE VIEW {DUCKDB.quoted(name)} AS {table.select}")
                shelf.tables[name] = entry, table
                tables.append(_file_table(cursor, name, table, entry.dataset))
        types = type_names(cursor)
        shelf.instance.seal(path for _, table in shelf.tables.values() for path in table.paths)
        return Catalog({table.key: table for table in tables}, (SCHEMA,), types=types, version=shelf, name="memory")


def _stands(tables: list[tuple[_Entry, FileTable]]) -> bool:
    """Whether none of these is a guess that has been given up."""
    return not any(table.guessed and (entry.doubted or not entry.guessed) for entry, table in tables)


def _doubt(guessed: list[_Entry]) -> None:
    for entry in guessed:
        entry.doubted = True
    if guessed:
        raise StaleCatalog from None


def _check_unchanged(used: list[tuple[_Entry, FileTable]]) -> None:
    """A file that is read where it lies may have changed under the statement."""
    if not all(table.scratch or entry.dataset.unchanged() for entry, table in used):
        raise StaleCatalog from None


def _described(cursor: Cursor, schema: str, name: str) -> Table:
    view = cursor.sql(f"FROM {DUCKDB.quoted(schema, name)}")
    return Table(schema, name, "table", tuple(map(column_of, view.columns, map(str, view.types), strict=True)))


def _file_table(cursor: Cursor, name: str, file: FileTable, dataset: Dataset) -> Table:
    table = _described(cursor, SCHEMA, name)
    columns = tuple(
        replace(column, comment=caveat, caveat=caveat) if (caveat := file.column_caveats.get(column.name)) else column
        for column in table.columns
    )
    rows = file.rows
    if rows is None and not file.failure:
        [(rows,)] = cursor.execute(f"SELECT count(*) FROM {DUCKDB.quoted(name)}").fetchall()
    caveat = " ".join(file.caveats) or None
    return replace(table, columns=columns, comment=caveat, caveat=caveat, row_estimate=rows, size_bytes=dataset.size)
