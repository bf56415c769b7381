"""A .duckdb file. Even a reader locks writers out, so the file is open only while a statement needs it."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Lock

import duckdb

from sqlward.catalog.model import Catalog
from sqlward.config.models import DatabaseConfig
from sqlward.engines.base import Finding, StaleCatalog
from sqlward.engines.duckdb.catalog import read_catalog, schema_digest
from sqlward.engines.duckdb.dialect import DUCKDB
from sqlward.engines.duckdb.errors import is_locked, missing_file, unopened
from sqlward.engines.duckdb.instance import Cursor, Instance, Source
from sqlward.engines.failures import LOCK_WAIT_SECONDS
from sqlward.engines.file_state import FileState, file_state
from sqlward.sql.dialect import text_literal

_TAKEN_NAMES = ("", "main", "memory", "system", "temp", "information_schema", "pg_catalog")
_ESTIMATE_SECONDS = 30  # how long a catalog's row estimates stand after the data has changed
_RETRY_SECONDS = 0.02


def _state(path: Path) -> tuple[FileState, FileState]:
    return file_state(path), file_state(f"{path}.wal")


class _Opening:
    """One state of the file, attached for as long as anybody uses it."""

    def __init__(self, path: Path, config: DatabaseConfig) -> None:
        self.state = _state(path)
        self.digest: bytes | None = None
        self.name = path.name.partition(".")[0]
        if self.name.lower() in _TAKEN_NAMES:
            self.name += "_db"
        self._path = path.resolve()
        self._users = 0
        self._lock = Lock()
        self._instance = Instance(config)
        self._instance.seal([Path(f"{self._path}{end}") for end in ("", ".wal", ".wal.checkpoint", ".wal.recovery")])

    def enter(self) -> Cursor:
        with self._lock:
            if not self._users:
                self._attach()
            self._users += 1
        return self._instance.cursor()

    def leave(self, cursor: Cursor) -> None:
        cursor.close()
        with self._lock:
            self._users -= 1
            if not self._users:
                self._run(f"DETACH {DUCKDB.quoted(self.name)}")

    def _attach(self) -> None:
        self._run(f"ATTACH {text_literal(str(self._path))} AS {DUCKDB.quoted(self.name)} (TYPE duckdb, READ_ONLY)")
        clash = f"FROM duckdb_schemas() WHERE lower(schema_name) = lower({text_literal(self.name)})"
        if self.digest is None and self._run(clash):  # a schema of that name could not be told from the database
            self._run(f"DETACH {DUCKDB.quoted(self.name)}")
            self.name += "_db"
            self._attach()

    def _run(self, sql: str) -> object:
        with closing(self._instance.cursor()) as cursor:
            return cursor.execute(sql).fetchall()


class DatabaseFile(Source):
    def __init__(self, database: str, path: Path, config: DatabaseConfig) -> None:
        self._database = database
        self._path = path
        self._config = config
        self._opening: _Opening | None = None
        self._renewing = Lock()
        self._estimated: tuple[float, object] = (0.0, None)

    def load_catalog(self) -> Catalog:
        with self._opened() as (opening, cursor):
            self._estimated = time.monotonic(), opening.state
            return read_catalog(cursor, opening.name, opening.digest)

    def is_current(self, catalog: Catalog, names: frozenset[str] | None) -> bool:
        state, (estimated_at, estimated_state) = _state(self._path), self._estimated
        if names is None and state != estimated_state and time.monotonic() - estimated_at > _ESTIMATE_SECONDS:
            return False
        if (opening := self._opening) and opening.state == state and opening.digest:
            return opening.digest == catalog.version
        with self._opened() as (opening, _):
            return opening.digest == catalog.version

    @contextmanager
    def reading(self, catalog: Catalog, names: frozenset[str], settled: bool) -> Iterator[Cursor]:
        with self._opened() as (opening, cursor):
            if opening.digest != catalog.version:
                raise StaleCatalog
            yield cursor

    def review(self) -> list[Finding]:
        if not os.access(self._path, os.W_OK):
            return []
        message = "This user may write to the file, although sqlward opens it read-only."
        return [Finding("info", message, "For one more wall, run sqlward as a user who can only read it.")]

    def close(self) -> None:
        self._opening = None

    @contextmanager
    def _opened(self) -> Iterator[tuple[_Opening, Cursor]]:
        opening, cursor = self._enter()
        try:
            cursor.execute(f"USE {DUCKDB.quoted(opening.name)}")
            opening.digest = opening.digest or schema_digest(cursor)
            yield opening, cursor
        except duckdb.FatalException:
            self._opening = None
            raise
        finally:
            opening.leave(cursor)

    def _enter(self) -> tuple[_Opening, Cursor]:
        deadline = time.monotonic() + min(LOCK_WAIT_SECONDS, self._config.limits.timeout_seconds / 2)
        while True:
            opening = self._current()
            try:
                cursor = opening.enter()
            except duckdb.Error as error:
                if not is_locked(error) or time.monotonic() > deadline:
                    raise unopened(self._database, error) from None
                time.sleep(_RETRY_SECONDS)
                continue
            if opening.state == _state(self._path):  # now that nobody can write to it
                return opening, cursor
            opening.leave(cursor)

    def _current(self) -> _Opening:
        with self._renewing:
            state = _state(self._path)
            if state[0] is None:
                raise missing_file(self._database)
            if self._opening is None or self._opening.state != state:
                self._opening = _Opening(self._path, self._config)
            return self._opening
