"""A write transaction, on a connection of its own that lasts no longer."""

import sqlite3
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from sqlward.catalog.model import Column, Table, TableKey
from sqlward.engines.base import StaleCatalog
from sqlward.engines.failures import LOCK_WAIT_SECONDS, too_large
from sqlward.engines.sqlite import definitions
from sqlward.engines.sqlite.catalog import SCHEMA, fold
from sqlward.engines.sqlite.connection import Connection, bindable, result_columns
from sqlward.engines.writing import (
    MOST_BYTES,
    Cascade,
    Constraint,
    Obstacle,
    Operation,
    Outcome,
    SideEffects,
    Step,
    Violation,
    WriteTraits,
    WriteTransaction,
)
from sqlward.errors import PERMISSION_DENIED, Refusal
from sqlward.results.model import Cell
from sqlward.stages import Approved

_CONSTRAINTS: dict[int, Constraint] = {
    sqlite3.SQLITE_CONSTRAINT_UNIQUE: "unique",
    sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY: "unique",
    sqlite3.SQLITE_CONSTRAINT_FOREIGNKEY: "foreign key",
    sqlite3.SQLITE_CONSTRAINT_TRIGGER: "foreign key",  # which is how RESTRICT is reported
    sqlite3.SQLITE_CONSTRAINT_NOTNULL: "not null",
    sqlite3.SQLITE_CONSTRAINT_CHECK: "check",
}
_EVENTS: dict[str, Operation] = {"INSERT": "insert", "UPDATE": "update", "DELETE": "delete"}
_INERT = ("NO ACTION", "RESTRICT")
_REFERENCES = """SELECT m.name, k.id, k."from", k."to", k.on_update, k.on_delete
    FROM sqlite_master m, pragma_foreign_key_list(m.name) k
    WHERE m.type = 'table' AND k."table" = ? COLLATE NOCASE ORDER BY 1, 2, k.seq"""
_TRIGGERS = "SELECT sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE"
# A text cell may hold bytes that are not UTF-8, and an image must keep them.
_LOSSLESS = partial(str, encoding="utf-8", errors="surrogateescape")


def _restored(cell: Cell, column: Column) -> tuple[str, Any]:
    if isinstance(cell, str) and not cell.isascii():
        stored = cell.encode(errors="surrogateescape")
        if stored.decode(errors="ignore") != cell:
            return "CAST({} AS TEXT)", stored
    return "{}", cell


# OR ABORT outranks a table's own ON CONFLICT REPLACE, which would delete rows unseen.
TRAITS = WriteTraits(
    restored=_restored, lock="", insert="INSERT OR ABORT INTO", update="UPDATE OR ABORT", types_are_loose=True
)


class WriteConnection(Connection):
    def __init__(self, database: str, path: Path) -> None:
        super().__init__(database, path, writable=True)
        self.driver.execute("PRAGMA foreign_keys = ON")
        self._readable = self.driver.text_factory

    def begin(self, basis: Approved | None) -> None:
        with _failures():
            self.driver.execute("BEGIN IMMEDIATE")
        if basis and self.version() != basis.catalog.version:
            raise StaleCatalog

    def run(self, steps: Sequence[Step]) -> list[Outcome]:
        outcomes, size = [], 0
        for step in steps:
            self.driver.text_factory = _LOSSLESS if step.mode == "exact" else self._readable
            rows = []
            with _failures(), closing(self.driver.execute(step.sql, [*map(bindable, step.values)])) as cursor:
                for row in cursor:
                    rows.append(row)
                    size += sum(len(cell) for cell in row if isinstance(cell, str | bytes))
                    if size > MOST_BYTES:
                        raise too_large()
                outcomes.append(Outcome(rows, cursor.rowcount, result_columns(cursor.description or ())))
        return outcomes

    def side_effects(self, table: Table) -> SideEffects:
        declared = {fold(column.name): column.name for column in table.columns}
        obstacles, cascades = [], []
        for (sql,) in self.rows(_TRIGGERS, table.name):
            event, names = definitions.trigger_event(sql)
            columns = frozenset(declared.get(fold(name), name) for name in names)
            obstacles.append(Obstacle("a trigger", frozenset([_EVENTS[event]]), columns))
        for (child, _), parts in groupby(self.rows(_REFERENCES, table.name), itemgetter(0, 1)):
            _, _, own, theirs, on_update, on_delete = zip(*parts, strict=True)
            targets = table.primary_key if None in theirs else tuple(declared.get(fold(n), n) for n in theirs)
            actions: dict[Operation, str] = {"update": on_update[0], "delete": on_delete[0]}
            operations = frozenset(operation for operation, action in actions.items() if action not in _INERT)
            cascades.append(Cascade(TableKey(SCHEMA, child), own, targets, operations, len(own) == len(targets)))
        return SideEffects(obstacles, cascades)


class Transaction(WriteTransaction):
    def __init__(self, in_thread: Callable[[Callable[[WriteConnection], Any]], Awaitable[Any]]) -> None:
        self._in_thread = in_thread

    async def run(self, steps: Sequence[Step]) -> list[Outcome]:
        outcomes: list[Outcome] = await self._in_thread(lambda connection: connection.run(steps))
        return outcomes

    async def side_effects(self, table: Table) -> SideEffects:
        effects: SideEffects = await self._in_thread(lambda connection: connection.side_effects(table))
        return effects

    async def commit(self) -> None:
        await self.run([Step("COMMIT")])


def recover(path: Path) -> None:
    """Undo what a killed writer left half done. Until then no read-only connection can open the file."""
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=LOCK_WAIT_SECONDS)) as connection:
        connection.execute("PRAGMA schema_version")


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        status = getattr(error, "sqlite_errorcode", 0)
        if isinstance(error, sqlite3.IntegrityError):
            raise Violation(_CONSTRAINTS.get(status, "value"), str(error)) from None
        if status & 0xFF == sqlite3.SQLITE_READONLY:
            hint = "Let the user who runs sqlward write to the file and to its folder."
            raise Refusal(PERMISSION_DENIED, "The database's file cannot be written.", hint) from None
        raise
