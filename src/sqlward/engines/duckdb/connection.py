"""Runs one statement at a time, and only ever as a subquery.

That is a wall of its own: DuckDB counts `WITH x AS (COPY ...) SELECT` as a SELECT, and lets it write a file even in a
read-only transaction, but allows no write below the top level.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from threading import Lock

import duckdb

from sqlward import errors
from sqlward.catalog.model import Catalog, Kind
from sqlward.engines.duckdb.dialect import DUCKDB
from sqlward.engines.duckdb.instance import Cursor, Source
from sqlward.engines.duckdb.values import exact, result_column
from sqlward.engines.failures import bad_text, not_a_read, rejected
from sqlward.results.model import ResultColumn
from sqlward.stages import Approved

_SELECT = duckdb.StatementType.SELECT
_PIVOT = duckdb.StatementType.MULTI  # one statement finds its columns, and another its rows
_WRITES = ("INSERT", "UPDATE", "DELETE", "MERGE_INTO", "CREATE", "DROP", "ALTER", "COPY")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_RENAMED = re.compile(r"_\d+$")
_PLAN_COLUMNS = (ResultColumn("QUERY PLAN", "text", Kind.TEXT),)


class Connection:
    """Fits `Threaded`."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._cursor: Cursor | None = None
        self._interrupting = Lock()
        self.kept = ExitStack()  # what a stream holds from one batch to the next

    def usable(self) -> bool:
        return True

    def interrupt(self) -> None:
        with self._interrupting:
            if self._cursor is not None:
                self._cursor.interrupt()

    def close(self) -> None:
        self.kept.close()

    @contextmanager
    def reading(self, catalog: Catalog, names: frozenset[str], settled: bool = False) -> Iterator[Cursor]:
        with self._source.reading(catalog, names, settled) as self._cursor:
            try:
                yield self._cursor
            finally:
                stop(self._cursor)
                with self._interrupting:
                    self._cursor = None


def start(cursor: Cursor, statement: Approved, characters: int | None) -> Sequence[ResultColumn]:
    """Leaves the rows on the cursor, with their cells cut to so many characters."""
    values = list(statement.values)
    if statement.is_explain:
        prefix = DUCKDB.explain.match(statement.sql)
        if prefix is None:
            raise not_a_read()
        plan = explain(cursor, prefix[0], statement.sql[prefix.end() :], values)
        cursor.execute("SELECT unnest($1)", [plan.splitlines()])
        return _PLAN_COLUMNS
    subquery, is_plain = _subquery(cursor, statement.sql, values)
    bound = cursor.sql(f"FROM {subquery}", params=values)
    names, types = bound.columns, [str(type_) for type_ in bound.types]
    if is_plain and any(_RENAMED.sub("", name) in names for name in names if _RENAMED.search(name)):
        names = cursor.sql(statement.sql, params=values).columns  # a subquery numbers its repeated names
    cells = ", ".join([exact(f"#{number}", type_, characters) for number, type_ in enumerate(types, 1)])
    cursor.execute(f"SELECT {cells} FROM {subquery}", values)
    return list(map(result_column, names, types, strict=True))


def stop(cursor: Cursor) -> None:
    cursor.interrupt()  # or `abort` waits for DuckDB's threads, which may never finish
    cursor.abort()


def explain(cursor: Cursor, prefix: str, sql: str, values: Sequence[object]) -> str:
    subquery, _ = _subquery(cursor, sql, values)
    return "".join(text for _, text in cursor.execute(f"{prefix} FROM {subquery}", list(values)).fetchall())


def _subquery(cursor: Cursor, sql: str, values: Sequence[object]) -> tuple[str, bool]:
    """The statement in parentheses, and whether it is a plain SELECT."""
    if any(_NOT_TEXT.search(text) for text in (sql, *values) if isinstance(text, str)):
        raise bad_text()
    statements = cursor.extract_statements(sql)
    if len(statements) > 1:
        raise rejected(errors.MULTIPLE_STATEMENTS, "There is more than one statement.")
    kind = statements[0].type if statements else None
    if kind is not None and kind.name in _WRITES:
        raise rejected(errors.WRITE_NOT_ALLOWED, "The database is open for reading only.")
    if kind not in (_SELECT, _PIVOT):
        raise not_a_read()
    return f"({sql.rstrip().rstrip(';')}\n)", kind == _SELECT
