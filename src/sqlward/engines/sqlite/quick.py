"""Answers short statements on the event loop's own thread, where a hop to another would cost more than they do."""

import re
import sqlite3
from pathlib import Path
from time import monotonic

from sqlward.engines.collector import Collector
from sqlward.engines.sqlite.connection import Connection
from sqlward.engines.sqlite.dialect import HASH_FUNCTION
from sqlward.engines.sqlite.errors import FAILURES
from sqlward.results.model import Rows
from sqlward.stages import Admitted

_SECONDS = 0.003
_STEPS_BETWEEN_CHECKS = 250
_STATEMENT_CHARACTERS = 4_000
_VALUE_BYTES = 64 * 1024
_PATTERN_BYTES = 100
# The clock is read between steps only, so no one step may take long. These take time in proportion to their input.
_FUNCTIONS = re.compile(
    "count|sum|total|avg|min|max|group_concat|abs|round|coalesce|ifnull|nullif|iif|typeof|length|lower|upper|substr|"
    "substring|like|date|time|datetime|julianday|strftime|unixepoch|current_date|current_timestamp|"
    "row_number|rank|dense_rank|lag|lead"
)
_VERSION_CHECK = (sqlite3.SQLITE_PRAGMA, "schema_version", None)
_UNMETERED_TABLES = ("dbstat", "sqlite_", "pragma_")


class QuickConnection(Connection):
    """It never waits for a lock, and gives up on whatever might take long. It is opened in a thread."""

    def __init__(self, database: str, path: Path) -> None:
        super().__init__(database, path)
        self._deadline = 0.0
        self._counts = False
        driver = self.driver
        driver.set_authorizer(None)
        driver.execute("PRAGMA busy_timeout = 0")
        try:
            self._opened_at = self.version()  # which also parses the schema
        except BaseException:
            self.close()
            raise
        driver.text_factory = str
        driver.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _VALUE_BYTES)
        driver.setlimit(sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH, _PATTERN_BYTES)
        driver.set_authorizer(self._authorize)
        driver.set_progress_handler(self._out_of_time, _STEPS_BETWEEN_CHECKS)

    def serves(self, version: object) -> bool:
        return version == self._opened_at and self.usable()

    def unchanged(self) -> bool:
        """False where the schema has changed, or where it cannot tell at once."""
        self._deadline = monotonic() + _SECONDS
        try:
            return bool(self.driver.execute("PRAGMA schema_version").fetchone()[0] == self._opened_at[0])
        except sqlite3.Error:
            return False

    def attempt(self, admitted: Admitted) -> Rows | None:
        """None after any trouble at all: a thread will run the statement again, and report its error if it has one."""
        if len(admitted.statement.sql) > _STATEMENT_CHARACTERS:
            return None
        self._deadline, self._counts = monotonic() + _SECONDS, False
        collector = Collector(admitted.window)
        try:
            cursor, columns = self.start(admitted.statement)
            try:
                size = collector.batch_size
                while not collector.add(batch := cursor.fetchmany(size)) and len(batch) == size:
                    pass
            finally:
                cursor.close()
        except FAILURES:
            return None
        return Rows(columns, collector.rows, collector.truncated) if self.unchanged() else None

    def _out_of_time(self) -> bool:
        return monotonic() > self._deadline

    def _authorize(self, action: int, first: str | None, second: str | None, *_: str | None) -> int:
        if action == sqlite3.SQLITE_READ:
            # Counting a whole table, which reads no column of it, is a single step.
            allowed = not (self._counts and not second) and not (first or "").startswith(_UNMETERED_TABLES)
        elif action == sqlite3.SQLITE_FUNCTION:
            self._counts |= second == "count"
            allowed = second == HASH_FUNCTION or bool(_FUNCTIONS.fullmatch(second or ""))
        else:
            allowed = action == sqlite3.SQLITE_SELECT or (action, first, second) == _VERSION_CHECK
        return sqlite3.SQLITE_OK if allowed and monotonic() < self._deadline else sqlite3.SQLITE_DENY
