"""Runs several statements in one snapshot."""

from collections.abc import Sequence

from psycopg.pq import ExecStatus

from sqlward.engines.collector import Collector
from sqlward.engines.failures import not_a_read, too_large
from sqlward.engines.postgres.connection import ROLLBACK, Connection
from sqlward.engines.postgres.transaction import failure, opening, pin_search_path, version_of
from sqlward.engines.postgres.values import bind, encode_text
from sqlward.engines.postgres.wire import Command
from sqlward.engines.served import TooWide
from sqlward.errors import Refusal
from sqlward.results.model import Rows
from sqlward.stages import Admitted

_BEGIN_SNAPSHOT = Command(b"BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
_CHUNK_BYTES = 16 * 1024 * 1024


async def read_together(
    connection: Connection, statements: Sequence[Admitted], deadline: float
) -> list[Rows] | Refusal:
    """The catalog must be checked afterwards: inside the snapshot, a probe would not see a change to it."""
    wire, version = connection.wire, version_of(statements[0].statement)
    if connection.search_path != version.search_path:
        await pin_search_path(connection, version, deadline)
    results: list[Rows] = []
    for admitted in statements:
        _, *checks = opening(connection, admitted.statement, version, admitted.timeout)
        commands = [*([] if results else [_BEGIN_SNAPSHOT]), *checks, _bounded(admitted)]
        at, collector, description = len(commands) - 1, Collector(admitted.window), None
        wire.send(commands, at, collector.batch_size, _CHUNK_BYTES)
        try:
            while (chunk := await wire.receive(deadline)) is not None:
                description = description or chunk
                collector.add(connection.text_rows(chunk))
        except TooWide:
            return too_large()
        if refusal := failure(wire, commands, at):
            return refusal
        if wire.results[at].status != ExecStatus.TUPLES_OK:
            connection.close()
            raise not_a_read()
        results.append(Rows(version.columns(description or wire.results[at]), collector.rows, collector.truncated))
    await connection.exchange([ROLLBACK], deadline)
    return results


def _bounded(admitted: Admitted) -> Command:
    """Cancelling at the cap would end the snapshot, so the statement stops by itself."""
    statement, window = admitted.statement, admitted.window
    inner = statement.sql.rstrip("; \t\r\n")
    sql = f"SELECT * FROM (\n{inner}\n) q LIMIT {window.offset + window.rows + 1}"
    return Command(encode_text(sql), *bind(statement.values))
