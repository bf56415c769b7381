"""Runs callers' statements on one connection."""

import re
from collections.abc import AsyncGenerator, Sequence
from typing import NamedTuple

from sqlward.engines.collector import Collector
from sqlward.engines.failures import not_a_read
from sqlward.engines.mysql.connection import Connection
from sqlward.engines.mysql.dialect import NO_LIMIT
from sqlward.engines.mysql.errors import refusal_for
from sqlward.engines.mysql.values import bound
from sqlward.engines.mysql.version import version_of
from sqlward.engines.mysql.wire import Result, parse_only, query
from sqlward.errors import INVALID_CONFIG, Refusal
from sqlward.results.model import Rows
from sqlward.stages import Admitted, Approved

BEGIN = query(b"START TRANSACTION READ ONLY")
ROLLBACK = query(b"ROLLBACK")
_SNAPSHOT = query(b"START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT")
_CHARACTER_BYTES = 4

# A read-only transaction lets SET GLOBAL, KILL and their like through, so nothing else is ever sent.
_QUERY = re.compile(
    rb"(?:\s|/\*(?![!Mm]).*?\*/|(?:#|-- )[^\n]*)*+(?:\(|(?:select|with|values|table|explain|show)\b)", re.I | re.S
)


class Outcome(NamedTuple):
    answer: Rows | Refusal
    verified: bool  # otherwise the catalog must be checked before the answer is used


def text_of(connection: Connection, statement: Approved) -> bytes:
    if statement.session is not None and statement.session.enforced:
        message = f"A role has `settings` or `db_role`, and {connection.server.dialect.title} has no row security."
        raise Refusal(INVALID_CONFIG, message, "Give the role `rows` rules instead.")
    sql = bound(statement.sql, statement.values, connection.server.dialect)
    if not _QUERY.match(sql):
        raise not_a_read()
    return sql


def _may_write_a_file(sql: bytes) -> bool:
    lower = sql.lower()
    return b"outfile" in lower or b"dumpfile" in lower


async def _require_rows(connection: Connection, sql: bytes, deadline: float) -> None:
    """A read-only transaction does not stop INTO OUTFILE, but the server's parser knows that it gives no rows."""
    (parsed,) = await connection.wire.exchange([parse_only(sql)], deadline)
    if parsed.error:
        raise refusal_for(parsed.error, sql)
    if not parsed.count:
        raise not_a_read()


async def _start(
    connection: Connection,
    admitted: Admitted,
    around: tuple[Sequence[bytes], Sequence[bytes]],
    whole_cells: bool,
    deadline: float,
) -> tuple[bytes, int]:
    """Send the statement between other commands. Gives its text, and its place among the results."""
    statement, window = admitted.statement, admitted.window
    sql = text_of(connection, statement)
    if _may_write_a_file(sql):
        await _require_rows(connection, sql, deadline)
    rows = window.offset + window.rows + 1
    opening = [*connection.bounded(NO_LIMIT if statement.is_explain else rows, admitted.timeout), *around[0]]
    cell_bytes = None if whole_cells else (window.characters + 1) * _CHARACTER_BYTES
    connection.wire.send([*opening, query(sql), *around[1]], rows, cell_bytes)
    return sql, len(opening)


def _take(result: Result, collector: Collector) -> bool:
    rows, result.rows = result.rows, []
    size = collector.batch_size
    if len(rows) <= size:
        return collector.add(rows)
    return any(collector.add(rows[start : start + size]) for start in range(0, len(rows), size))


def _answer(connection: Connection, sql: bytes, at: int, collector: Collector) -> Rows | Refusal:
    results = connection.wire.results
    result = results[at]
    connection.check(results[:at])
    if result.error and not collector.truncated:  # an error in a later row is of no account
        return refusal_for(result.error, sql)
    if result.description is None:
        connection.close()  # it may have changed the session
        raise not_a_read()
    return Rows(result.description.columns, collector.take(), collector.truncated)


async def _collect(connection: Connection, at: int, collector: Collector, deadline: float) -> bool:
    """Returns whether every command has ended."""
    wire = connection.wire
    while True:
        done = await wire.receive(deadline)
        if _take(wire.results[at], collector) or done:
            return done or await connection.drain()


async def read(connection: Connection, admitted: Admitted, deadline: float) -> Outcome:
    """One round trip. The stamps are read after the statement, whose locks now keep its tables as they are."""
    version = version_of(admitted.statement)
    probe = version.probe(admitted.statement.names)
    collector = Collector(admitted.window)
    sql, at = await _start(connection, admitted, ([BEGIN], [*probe.commands, ROLLBACK]), False, deadline)
    done = await _collect(connection, at, collector, deadline)
    verified = done and version.confirms(probe, connection.wire.results[at + 1 :])
    return Outcome(_answer(connection, sql, at, collector), verified)


async def read_together(
    connection: Connection, statements: Sequence[Admitted], deadline: float
) -> list[Rows] | Refusal:
    """The catalog is not checked."""
    answers: list[Rows] = []
    for admitted in statements:
        collector = Collector(admitted.window)
        connection.unsettled = True
        sql, at = await _start(connection, admitted, ([] if answers else [_SNAPSHOT], []), False, deadline)
        if not await _collect(connection, at, collector, deadline) and admitted is not statements[-1]:
            while not await connection.wire.receive(deadline):  # to stop it would end the snapshot
                connection.wire.results[at].rows.clear()
        answer = _answer(connection, sql, at, collector)
        if isinstance(answer, Refusal):
            return answer
        answers.append(answer)
    if not connection.wire.busy:
        connection.check(await connection.wire.exchange([ROLLBACK], deadline))
        connection.unsettled = False
    return answers


async def batches(connection: Connection, admitted: Admitted, deadline: float) -> AsyncGenerator[Rows]:
    """The server waits while a batch is being used."""
    statement, wire = admitted.statement, connection.wire
    version = version_of(statement)
    connection.unsettled = True
    connection.check(await wire.exchange([BEGIN], deadline))
    await hold_tables(connection, statement, deadline)
    await version.verify(connection, statement.names, deadline)
    collector = Collector(admitted.window, whole_cells=True)
    sql, at = await _start(connection, admitted, ([], [ROLLBACK]), True, deadline)
    connection.unsettled = False
    while True:
        done = await wire.receive(deadline)
        last = _take(wire.results[at], collector) or done
        if last or collector.rows:
            answer = _answer(connection, sql, at, collector)
            if isinstance(answer, Refusal):
                raise answer
            yield answer
        if last:
            return


async def hold_tables(connection: Connection, statement: Approved, deadline: float) -> None:
    """Keep a statement's tables as they are until the transaction ends. The login may lack some behind a view."""
    keys, quoted = version_of(statement).probe(statement.names).tables, connection.server.dialect.quoted
    await connection.attempt([f"SELECT 1 FROM {quoted(*key)} LIMIT 0" for key in keys], deadline)
