"""Runs a caller's statement on one connection."""

from collections.abc import AsyncGenerator, Sequence
from typing import NamedTuple

from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

from sqlward.engines.collector import Collector
from sqlward.engines.failures import not_a_read
from sqlward.engines.postgres.connection import ROLLBACK, Connection
from sqlward.engines.postgres.errors import refusal_for
from sqlward.engines.postgres.transaction import failure, opening, pin_search_path, version_of
from sqlward.engines.postgres.values import bind, encode_text
from sqlward.engines.postgres.wire import Command
from sqlward.errors import Refusal
from sqlward.results.model import ResultColumn, Rows
from sqlward.stages import Admitted, Approved

_CHUNK_BYTES = 2 * 1024 * 1024  # past this, the statement is run again with its cells cut on the server
_CUT_ROW_BYTES = 16 * 1024 * 1024
_STREAM_ROWS = 256
_ROWS = int(ExecStatus.TUPLES_OK)
_SLICEABLE = {17, 25, 1043}  # bytea, text and varchar, whose start the server can read without the rest


class Outcome(NamedTuple):
    answer: Rows | Refusal
    verified: bool  # otherwise the catalog must be checked before the answer is used


def _command(statement: Approved) -> Command:
    sql = encode_text(statement.sql)
    return Command(sql, *bind(statement.values)) if statement.values else Command(sql)


async def read(connection: Connection, admitted: Admitted, deadline: float, cut: PGresult | None = None) -> Outcome:
    """One round trip. With `cut`, the statement's description, its long cells are cut before they are sent."""
    statement, wire = admitted.statement, connection.wire
    version = version_of(statement)
    if connection.search_path != version.search_path:
        await pin_search_path(connection, version, deadline)
    collector = Collector(admitted.window)
    commands = opening(connection, statement, version, admitted.timeout)
    statement_at = len(commands)
    command = _command(statement)
    commands.append(command if cut is None else _with_cut_cells(command, cut, admitted.window.characters + 1))
    if probe := version.probe(statement.names) if statement.names else None:
        commands.append(probe.command)  # after the statement, whose locks now keep its tables as they are
    commands.append(ROLLBACK)
    if cut is None and not statement.is_explain:
        wire.send(commands, statement_at, collector.batch_size, _CHUNK_BYTES)
    else:
        wire.send(commands, statement_at, 1, _CUT_ROW_BYTES)

    description = cut
    while (chunk := await wire.receive(deadline)) is not None:
        description = description or chunk
        if collector.add(connection.text_rows(chunk)):
            break
    results = wire.results
    if collector.truncated:  # so an error in a later row is of no account
        complete = await connection.skip_rest(deadline)
    else:
        complete = wire.failed_at is None
        refusal = None if complete else failure(wire, commands, statement_at)
        if refusal is None and results[statement_at].status != _ROWS:
            connection.close()  # it may have changed the session
            raise not_a_read()
        if not complete:
            await connection.settle(deadline)
        if refusal is not None:
            return Outcome(refusal, verified=probe is None)
    verified = probe is None or (complete and version.confirms(probe, results[statement_at + 1]))
    columns = version.columns(description or results[statement_at])
    return Outcome(Rows(columns, collector.rows, collector.truncated), verified)


async def describe(connection: Connection, admitted: Admitted, deadline: float) -> PGresult:
    """Open the transaction and parse the statement, which locks its tables. Its errors are not yet verified."""
    statement, wire = admitted.statement, connection.wire
    version = version_of(statement)
    if connection.search_path != version.search_path:
        await pin_search_path(connection, version, deadline)
    commands = opening(connection, statement, version, admitted.timeout)
    wire.send(commands)
    await wire.receive(deadline)
    if refusal := failure(wire, commands, len(commands)):
        raise refusal
    _, description = await connection.prepare([_command(statement)], deadline)
    if statement.names:
        probe = version.full_probe(statement.names)
        version.confirms(probe, *await connection.exchange([probe.command], deadline))
    return description


async def read_cut(connection: Connection, admitted: Admitted, deadline: float) -> Outcome:
    try:
        description = await describe(connection, admitted, deadline)
    except Refusal as refusal:
        return Outcome(refusal, verified=False)
    await connection.exchange([ROLLBACK], deadline)
    return await read(connection, admitted, deadline, description)


async def batches(
    connection: Connection, admitted: Admitted, columns: Sequence[ResultColumn], deadline: float
) -> AsyncGenerator[Rows]:
    """Run a statement that `describe` has left in its transaction. The server waits while a batch is being used."""
    wire, collector = connection.wire, Collector(admitted.window, whole_cells=True)
    wire.send([_command(admitted.statement), ROLLBACK], 0, _STREAM_ROWS)
    while (chunk := await wire.receive(deadline)) is not None:
        if collector.add(connection.text_rows(chunk)):
            await connection.skip_rest(deadline)
            break
        if len(collector.rows) >= _STREAM_ROWS:
            yield Rows(columns, collector.take())
    else:
        if wire.failed_at is not None:
            raise refusal_for(wire.results[wire.failed_at])
        if wire.results[0].status != _ROWS:
            connection.close()
            raise not_a_read()
    yield Rows(columns, collector.take(), collector.truncated)


def _with_cut_cells(command: Command, description: PGresult, length: int) -> Command:
    cells = []
    for n in range(description.nfields):
        if description.fsize(n) > 0:
            cells.append(f"c{n}")
        elif description.ftype(n) in _SLICEABLE:
            cells.append(f"pg_catalog.substr(c{n}, 1, {length})")
        else:  # concat gives the type's own output, which a cast to text does not always
            text = f"pg_catalog.substr(pg_catalog.concat(c{n}), 1, {length})"
            cells.append(f"CASE WHEN pg_catalog.num_nulls(c{n}) = 0 THEN {text} END")
    names = ", ".join(f"c{n}" for n in range(description.nfields))
    before, after = f"SELECT {', '.join(cells)} FROM (SELECT * FROM (\n", f"\n) q({names}) OFFSET 0) q"
    return command._replace(sql=before.encode() + command.sql.rstrip(b"; \t\r\n") + after.encode())
