"""Sends several commands in one round trip, through libpq's pipeline mode, and reads their results."""

import asyncio
import socket
import sys
from collections.abc import Sequence
from math import inf
from time import monotonic
from typing import NamedTuple

from psycopg import OperationalError
from psycopg.pq import ConnStatus, DiagnosticField, ExecStatus
from psycopg.pq.abc import PGconn, PGresult

from sqlward.engines.failures import not_a_read
from sqlward.engines.postgres.meter import Meter
from sqlward.engines.served import ConnectionLost, TooWide

# Plain integers compare faster than members of an enum.
_CHUNK, _SYNC, _ERROR = int(ExecStatus.TUPLES_CHUNK), int(ExecStatus.PIPELINE_SYNC), int(ExecStatus.FATAL_ERROR)
_COPY = frozenset({ExecStatus.COPY_IN, ExecStatus.COPY_OUT, ExecStatus.COPY_BOTH})
_CAN_METER = sys.platform != "win32"  # where a socket is no file descriptor


class Command(NamedTuple):
    sql: bytes
    values: Sequence[bytes | None] | None = None
    types: Sequence[int] | None = None
    name: bytes | None = None  # under which a direct connection has it prepared


class Wire:
    """`send`, then `receive` until it gives None. Waiting past a deadline raises `TimeoutError`."""

    def __init__(self, pgconn: PGconn) -> None:
        self.pgconn = pgconn
        self.loop = asyncio.get_running_loop()
        self.closed = False
        self.busy = False
        self.use_prepared = False
        self.results: list[PGresult] = []  # the last one of each command so far
        self.failed_at: int | None = None
        self.received = 0  # bytes, but for the first read

        self._socket = socket.socket(fileno=socket.dup(pgconn.socket))  # libpq closes its own without notice
        self._socket.setblocking(False)
        self._encrypted = pgconn.ssl_in_use
        self._meter: Meter | None = None
        self._waiter: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._deadline = self._timer_at = inf
        self._chunked_at = self._chunk_rows = self._chunk_start = 0
        self._chunk_bytes: int | None = None
        self._first_read = True
        self._writing = False
        # The reader stays on between calls, which saves two system calls in each and notices a dead connection.
        self._reading = True
        self.loop.add_reader(self._socket.fileno(), self._on_readable)
        pgconn.enter_pipeline_mode()

    def send(
        self, commands: Sequence[Command], chunked_at: int = -1, chunk_rows: int = 0, chunk_bytes: int | None = None
    ) -> None:
        """The rows of the command at `chunked_at` come in chunks; those of the others are kept in `results`."""
        self._start()
        self._chunked_at, self._chunk_rows, self._chunk_bytes = chunked_at, chunk_rows, chunk_bytes
        pgconn = self.pgconn
        try:
            for sql, values, types, name in commands:
                if name and self.use_prepared:
                    pgconn.send_query_prepared(name, values)
                else:
                    pgconn.send_query_params(sql, values, types)
            if chunked_at == 0:
                pgconn.set_chunked_rows_mode(chunk_rows)
            self._sync()
        except OperationalError:
            raise self._lost() from None

    def send_prepare(self, commands: Sequence[Command]) -> None:
        """Parse without running. Each command gives two results, the second of which describes its columns."""
        self._start()
        self._chunked_at, self._chunk_bytes = -1, None
        try:
            for command in commands:
                self.pgconn.send_prepare(command.name or b"", command.sql, command.types)
                self.pgconn.send_describe_prepared(command.name or b"")
            self._sync()
        except OperationalError:
            raise self._lost() from None

    async def receive(self, deadline: float) -> PGresult | None:
        """The next chunk of rows, or None when every command is answered."""
        pgconn, results = self.pgconn, self.results
        while not self.closed:
            while not pgconn.is_busy():
                result = pgconn.get_result()
                if result is None:
                    if len(results) == self._chunked_at and self.failed_at is None:
                        pgconn.set_chunked_rows_mode(self._chunk_rows)
                    continue
                status = result.status
                if status == _CHUNK:
                    self._chunk_start = self.received
                    return result
                if status == _SYNC:
                    self.busy = False
                    return None
                if status == _ERROR:
                    self._note_failure(result)
                elif status in _COPY:
                    self.close()
                    raise not_a_read()
                results.append(result)
            if self._chunk_bytes is not None and self.received - self._chunk_start > self._chunk_bytes:
                raise TooWide
            await self._more(deadline)
        raise self._lost()

    def close(self) -> None:
        if self.closed:
            return
        self.closed, self.busy = True, False
        if not self.loop.is_closed():
            self.loop.remove_reader(self._socket.fileno())
            self.loop.remove_writer(self._socket.fileno())
        if self._timer:
            self._timer.cancel()
        if self._meter:
            self._meter.close()
        self.pgconn.finish()
        self._socket.close()
        self._wake()

    def _start(self) -> None:
        self.busy = self._first_read = True
        self.results, self.failed_at = [], None
        self.received = self._chunk_start = 0

    def _sync(self) -> None:
        self.pgconn.pipeline_sync()
        if self.pgconn.flush():
            self._writing = True
            self.loop.add_writer(self._socket.fileno(), self._on_writable)

    def _lost(self) -> ConnectionLost:
        self.close()
        return ConnectionLost(unanswered=not self.results)

    def _note_failure(self, result: PGresult) -> None:
        if b"cannot allocate memory for input buffer" in result.error_message:
            self.close()
            raise TooWide
        severity = result.error_field(DiagnosticField.SEVERITY_NONLOCALIZED)
        if self.pgconn.status == ConnStatus.BAD or severity in (b"FATAL", b"PANIC"):
            raise self._lost()
        if self.failed_at is None:
            self.failed_at = len(self.results)

    def _more(self, deadline: float) -> asyncio.Future[None]:
        if not self._reading:
            self._reading = True
            self.loop.add_reader(self._socket.fileno(), self._on_readable)
        self._deadline = deadline
        if deadline < self._timer_at:  # otherwise the timer of an earlier call is early enough
            self._set_timer()
        self._waiter = self.loop.create_future()
        return self._waiter

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer_at = self._deadline
        self._timer = self.loop.call_later(self._deadline - monotonic(), self._on_timer)

    def _on_timer(self) -> None:
        self._timer, self._timer_at = None, inf
        if self._waiter is None or self._waiter.done():
            return
        if monotonic() < self._deadline:
            self._set_timer()
        else:
            self._waiter.set_exception(TimeoutError())

    def _wake(self) -> None:
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_result(None)

    def _on_readable(self) -> None:
        waiter = self._waiter
        if waiter is not None and waiter.done():
            waiter = None
        if waiter is None and self.busy:  # nobody is taking rows, so the server has to wait
            self._reading = False
            self.loop.remove_reader(self._socket.fileno())
            return
        try:
            if self._first_read or self._chunk_bytes is None or waiter is None or self._writing or not _CAN_METER:
                self._first_read = False
                self.pgconn.consume_input()
                if self._encrypted:  # the rest of a TLS record makes no socket readable
                    self.pgconn.consume_input()
            else:
                self._meter = self._meter or Meter(self.pgconn, self._socket)
                self.received += self._meter.read()
        except OperationalError, OSError:
            self.close()
            return
        if waiter is None:
            return
        if monotonic() < self._deadline:
            waiter.set_result(None)
        else:  # rows that never pause would keep the timer from finding anybody waiting
            waiter.set_exception(TimeoutError())

    def _on_writable(self) -> None:
        try:
            if not self.pgconn.flush():
                self._writing = False
                self.loop.remove_writer(self._socket.fileno())
                self._wake()  # a flush may have read as well
        except OperationalError:
            self.close()
