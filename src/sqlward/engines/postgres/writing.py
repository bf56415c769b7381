"""A write transaction on one connection."""

from collections.abc import Sequence
from typing import Self

from psycopg.pq.abc import PGresult

from sqlward.catalog.model import Table, TableKey
from sqlward.engines.postgres.connection import Connection, set_config, typed_rows
from sqlward.engines.postgres.errors import refusal_for, sqlstate
from sqlward.engines.postgres.transaction import failure, opening, pin_search_path, version_of
from sqlward.engines.postgres.values import bind, encode_text
from sqlward.engines.postgres.wire import Command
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
    WriteTransaction,
)
from sqlward.errors import PERMISSION_DENIED, WRITE_NOT_ALLOWED, Refusal
from sqlward.stages import Approved

_BEGIN = Command(b"BEGIN ISOLATION LEVEL READ COMMITTED, READ WRITE")
_CHECK_AT_ONCE = Command(b"SET CONSTRAINTS ALL IMMEDIATE")
_COMMIT = Command(b"COMMIT")
# With the connection's fixed ones, these are all the settings on which the text of a value depends.
_EXACT = {"timezone": "UTC", "intervalstyle": "postgres", "lc_monetary": "C", "xmloption": "content"}
_SWITCHED = (*_EXACT, "role")
_CURRENT = Command(f"SELECT {', '.join(f'pg_catalog.current_setting({name!r})' for name in _SWITCHED)}".encode())
# By SQLSTATE, or by its class.
_CONSTRAINTS: dict[str, Constraint] = {
    "23505": "unique",
    "23P01": "unique",
    "23503": "foreign key",
    "23001": "foreign key",
    "23502": "not null",
    "23": "check",
    "22": "value",
    "42804": "value",
    "428C9": "value",
}

_FAMILY = "WITH family AS (SELECT $1::oid AS oid UNION SELECT relid::oid FROM pg_catalog.pg_partition_tree($1::oid))"
_NAMES = """ARRAY(SELECT a.attname::text FROM pg_catalog.unnest({1}::int2[]) WITH ORDINALITY u(number, place)
    JOIN pg_catalog.pg_attribute a ON a.attrelid = {0} AND a.attnum = u.number ORDER BY u.place)"""
_OBSTACLES = f"""{_FAMILY}
SELECT 'a trigger', tgtype & 4 > 0, tgtype & 16 > 0, tgtype & 8 > 0, {_NAMES.format("tgrelid", "tgattr")}
FROM pg_catalog.pg_trigger WHERE tgrelid IN (TABLE family) AND NOT tgisinternal AND tgenabled <> 'D'
UNION ALL SELECT 'a rewrite rule', ev_type = '3', ev_type = '2', ev_type = '4', '{{}}'
FROM pg_catalog.pg_rewrite WHERE ev_class = $1::oid AND ev_enabled <> 'D'
UNION ALL SELECT 'a table that inherits from it', true, true, true, '{{}}'
FROM pg_catalog.pg_inherits i JOIN pg_catalog.pg_class c ON c.oid = i.inhrelid
WHERE i.inhparent = $1::oid AND NOT c.relispartition""".encode()
# A key to or from a partitioned table has a copy for each partition. A statement trigger fires even for no rows.
_CASCADES = f"""{_FAMILY}
SELECT n.nspname::text, c.relname::text, {_NAMES.format("k.conrelid", "k.conkey")},
    {_NAMES.format("k.confrelid", "k.confkey")}, k.confupdtype NOT IN ('a', 'r'), k.confdeltype NOT IN ('a', 'r'),
    pg_catalog.has_schema_privilege(n.oid, 'USAGE') AND pg_catalog.has_table_privilege(c.oid, 'SELECT')
    AND NOT pg_catalog.row_security_active(c.oid) AND NOT EXISTS (SELECT FROM pg_catalog.pg_trigger
        WHERE tgrelid = c.oid AND NOT tgisinternal AND tgenabled <> 'D' AND tgtype & 1 = 0 AND tgtype & 24 > 0)
FROM pg_catalog.pg_constraint k JOIN pg_catalog.pg_class c ON c.oid = k.conrelid
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE k.contype = 'f' AND k.confrelid IN (TABLE family) AND NOT EXISTS (
    SELECT FROM pg_catalog.pg_constraint p WHERE p.oid = k.conparentid AND p.confrelid IN (TABLE family))""".encode()


class Transaction(WriteTransaction):
    def __init__(self, connection: Connection, basis: Approved | None, deadline: float) -> None:
        self._connection = connection
        self._basis = basis
        self._deadline = deadline
        self._modes: dict[str, Command] = {}
        self._is_locked = False

    async def begin(self, timeout: float) -> Self:
        connection, basis = self._connection, self._basis
        if basis is None:
            await connection.exchange([_BEGIN, *connection.begin()[1:]], self._deadline)
            return self
        version = version_of(basis)
        if connection.search_path != version.search_path:
            await pin_search_path(connection, version, self._deadline)
        probe = version.full_probe(basis.names)
        commands = [_BEGIN, *opening(connection, basis, version, timeout)[1:], _CHECK_AT_ONCE, _CURRENT, probe.command]
        connection.wire.send(commands)
        await connection.wire.receive(self._deadline)
        if refusal := failure(connection.wire, commands, len(commands)):
            raise _reworded(refusal)
        *_, current, probed = connection.wire.results
        version.confirms(probe, probed)
        own = dict(zip(_SWITCHED, connection.text_rows(current)[0], strict=True))
        modes = {"caller": own, "exact": own | _EXACT, "journal": own | {"role": "none"}}
        self._modes = {mode: set_config(settings.items(), local=True) for mode, settings in modes.items()}
        return self

    async def run(self, steps: Sequence[Step]) -> list[Outcome]:
        commands, places, mode = [], [], None
        for step in steps:
            if self._modes and step.mode != mode:
                commands.append(self._modes[step.mode])
            mode = None if step.sql.startswith("ROLLBACK") else step.mode  # which takes settings back too
            places.append(len(commands))
            commands.append(Command(encode_text(step.sql), *bind(step.values)))
        version = self._basis and version_of(self._basis)
        if self._basis and version and not self._is_locked:  # the tables could have changed until they were first read
            probe = version.full_probe(self._basis.names)
            results = await self._exchange([*commands, probe.command])
            self._is_locked = version.confirms(probe, results[-1])
        else:
            results = await self._exchange(commands)
        return [
            Outcome(
                self._connection.text_rows(results[place]) if results[place].nfields else [],
                results[place].command_tuples or 0,
                version.columns(results[place]) if version and step.mode == "caller" else (),
            )
            for place, step in zip(places, steps, strict=True)
        ]

    async def side_effects(self, table: Table) -> SideEffects:
        assert self._basis
        oid = [b"%d" % version_of(self._basis).oids[table.key]]
        commands = [self._modes["caller"], Command(_OBSTACLES, oid), Command(_CASCADES, oid)]
        _, obstacles, cascades = await self._exchange(commands)
        return SideEffects(
            [
                Obstacle(what, _operations(insert=insert, update=update, delete=delete), frozenset(columns))
                for what, insert, update, delete, columns in typed_rows(obstacles)
            ],
            [
                Cascade(TableKey(schema, name), tuple(own), tuple(theirs), _operations(False, update, delete), readable)
                for schema, name, own, theirs, update, delete, readable in typed_rows(cascades)
            ],
        )

    async def commit(self) -> None:
        await self._exchange([_COMMIT])

    async def _exchange(self, commands: Sequence[Command]) -> list[PGresult]:
        wire = self._connection.wire
        wire.send(commands, chunk_bytes=MOST_BYTES)
        await wire.receive(self._deadline)
        if wire.failed_at is None:
            return wire.results
        failed = wire.results[wire.failed_at]
        state, refusal = sqlstate(failed), refusal_for(failed)
        if constraint := _CONSTRAINTS.get(state) or _CONSTRAINTS.get(state[:2]):
            raise Violation(constraint, refusal.message)
        raise _reworded(refusal)


def _operations(insert: bool, update: bool, delete: bool) -> frozenset[Operation]:
    flags: dict[Operation, bool] = {"insert": insert, "update": update, "delete": delete}
    return frozenset(operation for operation, is_set in flags.items() if is_set)


def _reworded(refusal: Refusal) -> Refusal:
    if refusal.code == WRITE_NOT_ALLOWED:
        return Refusal(PERMISSION_DENIED, refusal.message, "Give the primary as `url`, and a standby as `replica_url`.")
    return refusal
