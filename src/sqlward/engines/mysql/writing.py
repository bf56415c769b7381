"""A write transaction on one connection."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from sqlward.catalog.model import Column, Kind, Table, TableKey
from sqlward.engines.failures import too_large
from sqlward.engines.mysql.connection import Connection
from sqlward.engines.mysql.dialect import SYSTEM_SCHEMAS
from sqlward.engines.mysql.errors import CONSTRAINTS, refusal_for
from sqlward.engines.mysql.grants import read_grants
from sqlward.engines.mysql.reading import hold_tables, text_of
from sqlward.engines.mysql.values import bound, one_of
from sqlward.engines.mysql.version import version_of
from sqlward.engines.mysql.wire import Result, Row, query
from sqlward.engines.served import ConnectionLost
from sqlward.engines.writing import (
    MOST_BYTES,
    Cascade,
    Obstacle,
    Operation,
    Outcome,
    SideEffects,
    Step,
    Violation,
    WriteTraits,
    WriteTransaction,
)
from sqlward.errors import PERMISSION_DENIED, WRITE_NOT_ALLOWED, Refusal
from sqlward.results.model import Cell
from sqlward.stages import Approved

_EVERY_OPERATION: frozenset[Operation] = frozenset({"insert", "update", "delete"})
_NUMERAL = re.compile(r"-?\d+(\.\d+)?")
# Whatever a table can hold must go back in: a zero key, a zero date or the 31st of February.
_EXACT_MODES = ("STRICT_ALL_TABLES", "NO_AUTO_VALUE_ON_ZERO", "ALLOW_INVALID_DATES")


def _image(sql: str, column: Column) -> str:
    if column.kind == Kind.FLOAT:  # a FLOAT's own text has six digits
        return f"CAST({sql} AS DOUBLE)"
    return sql


def _restored(cell: Cell, column: Column) -> tuple[str, Any]:
    """A number that is given as text is compared as a double, and stored in a BIT as its characters."""
    if isinstance(cell, str) and column.kind in (Kind.INTEGER, Kind.DECIMAL) and _NUMERAL.fullmatch(cell):
        return "{}", Decimal(cell)
    return "{}", cell


TRAITS = WriteTraits(
    image=_image,
    restored=_restored,
    returning=False,
    short_text="varchar(255)",
    long_text="longtext",
    table_options="ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
)


class Transaction(WriteTransaction):
    def __init__(self, connection: Connection, deadline: float) -> None:
        self._connection = connection
        self._deadline = deadline
        server = connection.server
        self._reading = f"SET sql_mode = '{server.flavor.sql_mode(server.sql_mode)}', time_zone = {server.time_zone}"
        strict = server.flavor.sql_mode(f"{server.sql_mode},STRICT_ALL_TABLES")
        self._usual = f"SET sql_mode = '{strict}', time_zone = {server.time_zone}"
        self._exact = f"SET sql_mode = '{','.join([*server.flavor.modes, *_EXACT_MODES])}', time_zone = '+00:00'"
        self._in_force = ""

    async def begin(self, basis: Approved | None) -> None:
        connection = self._connection
        connection.unsettled = True
        opening = ["SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE", "START TRANSACTION"]
        for sql in opening:
            await self._send(sql.encode())
        if basis is not None:
            text_of(connection, basis)  # which refuses a role that relies on row security
            await hold_tables(connection, basis, self._deadline)
            await version_of(basis).verify(connection, basis.names, self._deadline)

    async def run(self, steps: Sequence[Step]) -> list[Outcome]:
        outcomes, room = [], MOST_BYTES
        for step in steps:
            settings = self._exact if step.mode == "exact" else self._usual
            if settings != self._in_force:
                await self._send(settings.encode())
                self._in_force = settings
            result = await self._send(bound(step.sql, step.values, self._connection.server.dialect), room)
            room -= self._connection.wire.received if result.rows else 0
            columns = result.description.columns if result.description else ()
            outcomes.append(Outcome(result.rows, result.count, columns, result.generated_key or None))
        return outcomes

    async def side_effects(self, table: Table) -> SideEffects:
        connection, dialect = self._connection, self._connection.server.dialect

        def about(schema: str = "table_schema", name: str = "table_name") -> str:
            return f"{one_of(schema, [table.schema], dialect)} AND {one_of(name, [table.name], dialect)}"

        engines, triggers, columns, keys = await connection.query(
            [
                "SELECT e.transactions FROM information_schema.tables t "
                f"JOIN information_schema.engines e ON e.engine = t.engine WHERE {about()}",
                "SELECT LOWER(event_manipulation) FROM information_schema.triggers "
                f"WHERE {about('event_object_schema', 'event_object_table')}",
                f"SELECT column_name, UPPER(extra) FROM information_schema.columns WHERE {about()}",
                "SELECT constraint_schema, table_name, constraint_name, update_rule, delete_rule "
                "FROM information_schema.referential_constraints "
                f"WHERE {about('unique_constraint_schema', 'referenced_table_name')} "
                f"AND constraint_schema NOT IN {SYSTEM_SCHEMAS}",
            ],
            self._deadline,
        )
        obstacles = [Obstacle("a trigger", frozenset([event])) for (event,) in triggers]
        if engines != [("YES",)]:
            obstacles.append(Obstacle("a storage engine without transactions", _EVERY_OPERATION))
        if any("INVISIBLE" in extra and "GENERATED" not in extra.replace("DEFAULT_G", "") for _, extra in columns):
            obstacles.append(Obstacle("an invisible column", frozenset({"update", "delete"})))
        if not any(grant.covers("TRIGGER", table.schema) for grant in await read_grants(connection, self._deadline)):
            what = "triggers and keys that stay unseen until the login has the TRIGGER grant on the whole database"
            obstacles.append(Obstacle(what, _EVERY_OPERATION))
        stamped = frozenset(name for name, extra in columns if "ON UPDATE" in extra)
        return SideEffects(obstacles, await self._cascades(keys), stamped)

    async def commit(self) -> None:
        await self._send(b"COMMIT")

    async def end(self) -> None:
        """Make the connection one for reads again. If that fails, the pool closes it."""
        connection = self._connection
        if not connection.wire.busy:
            with suppress(ConnectionLost, Refusal, TimeoutError):
                read_only = "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
                await connection.wire.in_turn(["ROLLBACK", read_only, self._reading], self._deadline)
                connection.unsettled = False

    async def _cascades(self, keys: list[Row]) -> list[Cascade]:
        dialect, cascades = self._connection.server.dialect, []
        for schema, name, constraint, *rules in keys:
            acting: dict[Operation, str] = {"update": rules[0], "delete": rules[1]}
            if operations := frozenset(op for op, rule in acting.items() if rule not in ("RESTRICT", "NO ACTION")):
                place = {"table_schema": schema, "table_name": name, "constraint_name": constraint}
                where = " AND ".join(one_of(column, [value], dialect) for column, value in place.items())
                pairs, look = await self._connection.attempt(
                    [
                        "SELECT column_name, referenced_column_name FROM information_schema.key_column_usage "
                        f"WHERE {where} AND referenced_table_name IS NOT NULL ORDER BY ordinal_position",
                        f"SELECT * FROM {dialect.quoted(schema, name)} LIMIT 0",
                    ],
                    self._deadline,
                )
                own, theirs = (tuple(pair[side] for pair in pairs.rows) for side in (0, 1))
                cascades.append(Cascade(TableKey(schema, name), own, theirs, operations, bool(own and not look.error)))
        return cascades

    async def _send(self, sql: bytes, room: int = MOST_BYTES) -> Result:
        connection, wire = self._connection, self._connection.wire
        if opening := connection.unbounded(self._deadline):
            connection.check(await wire.exchange(opening, self._deadline))
        wire.send([query(sql)])
        done = False
        while not done:
            done = await wire.receive(self._deadline)
            if wire.received > room:
                raise too_large()
        (result,) = wire.results
        if result.error is None:
            return result
        refusal = refusal_for(result.error)
        if constraint := CONSTRAINTS.get(result.error.number):
            raise Violation(constraint, refusal.message)
        if refusal.code == WRITE_NOT_ALLOWED:
            raise Refusal(
                PERMISSION_DENIED, refusal.message, "Give the primary as `url`, and a replica as `replica_url`."
            )
        raise refusal
