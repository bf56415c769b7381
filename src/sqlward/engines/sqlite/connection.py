"""A connection to one state of a file. It is read-only, unless it is opened for a change."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from sqlward.catalog.model import Kind
from sqlward.engines.failures import LOCK_WAIT_SECONDS, not_a_read
from sqlward.engines.file_state import file_state
from sqlward.engines.sqlite.authorizer import only_reads
from sqlward.engines.sqlite.dialect import HASH_FUNCTION, keyed_hash
from sqlward.engines.sqlite.errors import missing_file
from sqlward.engines.sqlite.moments import MOMENT_FUNCTION, wall_clock_text
from sqlward.results.model import Cell, ResultColumn
from sqlward.stages import Approved

_VALUE_BYTES = 128 * 1024 * 1024
_HEAP_BYTES = 512 * 1024 * 1024  # for all of SQLite in this process: nothing else bounds a row of many long values
_NATIVE = frozenset({str, float, bytes, bool, type(None)})


class Connection:
    def __init__(self, database: str, path: Path, *, writable: bool = False) -> None:
        self._path = str(path)
        self._state = file_state(self._path)
        if self._state is None:
            raise missing_file(database)
        self._version: tuple[int, bytes] | None = None
        # The log of a file in WAL mode cannot be made in a read-only folder. While there is none, nobody is writing.
        self._frozen = not writable and not os.access(path.parent, os.W_OK) and _wal_without_log(path)
        self.driver = sqlite3.connect(
            f"{path.as_uri()}?mode={'rw' if writable else 'ro'}&immutable={self._frozen:d}",
            uri=True,
            timeout=LOCK_WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        self.driver.text_factory = partial(str, encoding="utf-8", errors="backslashreplace")
        self.driver.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _VALUE_BYTES)
        self.driver.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        self.driver.executescript(f"PRAGMA query_only = {not writable:d}; PRAGMA hard_heap_limit = {_HEAP_BYTES}")
        self.driver.create_function(HASH_FUNCTION, 2, keyed_hash, deterministic=True)
        self.driver.create_function(MOMENT_FUNCTION, 2, wall_clock_text, deterministic=True)
        self.driver.set_authorizer(None if writable else only_reads)
        self._cursor = self.driver.cursor()

    def usable(self) -> bool:
        return file_state(self._path) == self._state and not (self._frozen and Path(f"{self._path}-wal").exists())

    def interrupt(self) -> None:
        self.driver.interrupt()

    def close(self) -> None:
        self._cursor.close()  # or its lock would outlive the connection
        self.driver.close()

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self.driver.execute(sql, values).fetchall()

    def version(self) -> tuple[int, bytes]:
        """The count of schema changes, and a digest that tells apart two files with the same count."""
        ((count,),) = self.driver.execute("PRAGMA schema_version")
        if self._version is None or self._version[0] != count:
            digest = hashlib.sha256()
            with closing(self.driver.execute("SELECT CAST(sql AS BLOB) FROM sqlite_master WHERE sql NOTNULL")) as rows:
                for (sql,) in rows:
                    digest.update(sql + b"\0")
            self._version = count, digest.digest()
        return self._version

    def start(self, statement: Approved) -> tuple[sqlite3.Cursor, Sequence[ResultColumn]]:
        """The cursor holds a lock on the file until it is closed."""
        values = statement.values and [bindable(value) for value in statement.values]
        cursor = self._cursor = self.driver.execute(statement.sql, values)
        if cursor.description is None:
            raise not_a_read()
        return cursor, result_columns(cursor.description)


def _wal_without_log(path: Path) -> bool:
    if Path(f"{path}-wal").exists():
        return False
    # Asked through SQLite, since closing a descriptor of our own would drop this process's locks on the file.
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=0)) as trial:
            trial.execute("PRAGMA schema_version")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorcode in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY_DIRECTORY)
    return False


@lru_cache(1024)
def result_columns(description: tuple[tuple[Any, ...], ...]) -> tuple[ResultColumn, ...]:
    return tuple(ResultColumn(column[0], "", Kind.OTHER) for column in description)


def bindable(value: Any) -> Cell:
    if type(value) in _NATIVE or (type(value) is int and -(2**63) <= value < 2**63):
        return value  # type: ignore[no-any-return]
    match value:
        case int() | Decimal():
            return _number(Decimal(value))
        case datetime():
            return value.isoformat(" ")
        case date():
            return value.isoformat()
        case list() | tuple():
            return json.dumps([bindable(item) for item in value])  # for json_each
    return str(value)


def _number(value: Decimal) -> int | float | str:
    """A number where SQLite can hold it with every digit, otherwise its text."""
    if value.is_finite() and value.as_tuple().exponent == 0 and -(2**63) <= value < 2**63:
        return int(value)
    return float(value) if value.is_finite() and Decimal(repr(float(value))) == value else str(value)
