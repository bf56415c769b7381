"""The small queries behind notes and searches. They go down the road as the caller, and a failed one says nothing."""

import time
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from sqlward.catalog.model import Column, Kind, Table
from sqlward.errors import Refusal
from sqlward.policy.callers import Caller
from sqlward.results.model import Cell, Rows
from sqlward.road import Database, Trace
from sqlward.stages import Statement

ROWS_READ = 10_000
MOST_VALUES = 500
_LONGEST_VALUE = 100


def may_query(database: Database, caller: Caller) -> bool:
    """A look-up shows what SQL could, so it is not for a caller who has only fixed tools."""
    role = database.role(caller)
    return bool(role and role.sql and (role.tools is None or any(fnmatchcase("execute_sql", p) for p in role.tools)))


class LookUps:
    """One call's allowance of queries and time."""

    def __init__(self, database: Database, caller: Caller, most: int, seconds: float) -> None:
        self.dialect = database.engine.dialect
        self._database = database
        self._caller = caller
        self._left = most if may_query(database, caller) else 0
        self._deadline = time.monotonic() + seconds

    @property
    def spent(self) -> bool:
        return self._left <= 0 or self.is_late

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self._deadline

    async def rows(self, sql: str, values: Mapping[str, Any] = {}, limit: int = 1) -> Rows | None:
        if self.spent:
            return None
        self._left -= 1
        timeout = max(self._deadline - time.monotonic(), 0.05)
        try:
            statement, trace = Statement(sql, values), Trace(look_up=True)
            return await self._database.query(self._caller, statement, trace, limit=limit, timeout=timeout)
        except Refusal as refusal:
            if refusal.retry_after is not None:  # the database is busy or down, so the rest would fare no better
                self._deadline = 0
            return None

    async def row(self, sql: str, values: Mapping[str, Any] = {}) -> Sequence[Cell] | None:
        found = await self.rows(sql, values)
        return found.rows[0] if found and found.rows else None

    async def finds(self, table: Table, condition: str, values: Mapping[str, Any] = {}) -> bool | None:
        """Whether any row meets the condition; None where that is not known."""
        found = await self.rows(f"SELECT 1 FROM {self.dialect.quoted(*table.key)} WHERE {condition} LIMIT 1", values)
        return bool(found.rows) if found else None

    async def distinct(
        self, table: Table, column: Column, value: str, condition: str | None = None, values: Mapping[str, Any] = {}
    ) -> tuple[list[str], bool] | None:
        """The short values among a table's first rows, commonest first, and whether those were all in those rows.

        `value` is the column as SQL, perhaps inside a function.
        """
        condition = condition or f"{value} IS NOT NULL"
        first = f"SELECT {value} AS v FROM {self.dialect.quoted(*table.key)} WHERE {condition} LIMIT {ROWS_READ}"
        is_prose = column.kind is Kind.TEXT and not column.enum_values  # documents are not worth sorting
        short = f"WHERE length(v) <= {4 * _LONGEST_VALUE}" if is_prose else ""
        commonest = f"GROUP BY v ORDER BY count(*) DESC, v LIMIT {MOST_VALUES + 1}"
        sql = f"SELECT v FROM ({first}) AS first_rows {short} {commonest}"
        if not (found := await self.rows(sql, values, MOST_VALUES)):
            return None
        texts = [str(cell) for [cell] in found.rows if not isinstance(cell, bytes)]
        return [text for text in texts if len(text) <= _LONGEST_VALUE], not found.truncated
