"""One connection: its settings, sqlward's own queries on it, and stopping what it does."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from time import monotonic
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import Format, TransactionStatus
from psycopg.pq.abc import PGresult

from sqlward.engines.postgres.errors import refusal_for
from sqlward.engines.postgres.values import encode_text
from sqlward.engines.postgres.wire import Command, Wire
from sqlward.engines.served import ConnectionLost, TooWide
from sqlward.errors import Refusal

# The isolation level is named because the version probe must see what was committed while the statement waited.
BEGIN = Command(b"BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY", name=b"sqlward_begin")
ROLLBACK = Command(b"ROLLBACK", name=b"sqlward_rollback")

_IDLE = int(TransactionStatus.IDLE)
_TEXT_OID = 25
_STOP_SECONDS = 2.0
_CANCEL_AGAIN_SECONDS = 0.1  # the server ignores a cancel that comes between two commands
# A cancel costs a connection and a process on the server, so the rest of a small result is cheaper to read.
_DRAIN_SECONDS, _DRAIN_BYTES = 0.002, 512 * 1024

Row = tuple[Any, ...]


@lru_cache(64)
def _set_config_sql(count: int, local: bool) -> bytes:
    calls = (f"pg_catalog.set_config(${2 * n + 1}, ${2 * n + 2}, {local})" for n in range(count))
    return f"SELECT {', '.join(calls)}".encode()


def set_config(settings: Iterable[tuple[str, str]], *, local: bool) -> Command:
    values = [encode_text(text) for setting in settings for text in setting]
    return Command(_set_config_sql(len(values) // 2, local), values)


class Connection:
    def __init__(self, driver: psycopg.AsyncConnection[Any]) -> None:
        self._driver = driver
        self.wire = Wire(driver.pgconn)
        self.server_version = driver.pgconn.server_version
        self.reused = False
        self.direct = False  # behind a pooler, each transaction may get another backend
        self.settings: dict[str, str] = {}  # for the session where direct, otherwise for each transaction
        self.search_path: str | None = None
        self.timeout = 0.0  # the seconds that `settings` give a statement
        self.longest_statement_ms = 0  # the login's own statement_timeout, which is never raised
        self._text = Transformer()
        self._text_columns = -1
        self._cancel: asyncio.Task[bool] | None = None  # a request that was not yet seen to arrive

    @property
    def idle(self) -> bool:
        wire = self.wire
        return wire.closed or (not wire.busy and not self._cancel and wire.pgconn.transaction_status == _IDLE)

    def usable(self) -> bool:
        self.reused = True
        return not self.wire.closed and self.wire.loop is asyncio.get_running_loop()

    def close(self) -> None:
        self.wire.close()

    def statement_timeout(self, seconds: float) -> str:
        return str(min(max(1, round(seconds * 1000)), self.longest_statement_ms or 2**31 - 1))

    def begin(self) -> list[Command]:
        """What opens a transaction for sqlward's own queries."""
        return [BEGIN] if self.direct else [BEGIN, set_config(self.settings.items(), local=True)]

    async def exchange(self, commands: Sequence[Command], deadline: float) -> list[PGresult]:
        self.wire.send(commands)
        return await self._results(deadline)

    async def prepare(self, commands: Sequence[Command], deadline: float) -> list[PGresult]:
        self.wire.send_prepare(commands)
        return await self._results(deadline)

    async def query(self, commands: Sequence[Command], deadline: float) -> list[PGresult]:
        """Run sqlward's own queries in one transaction."""
        opening = self.begin()
        return (await self.exchange([*opening, *commands, ROLLBACK], deadline))[len(opening) : -1]

    def text_rows(self, result: PGresult) -> list[Row]:
        """Every cell as the server wrote it."""
        loader = self._text
        loader.set_pgresult(result, set_loaders=False)
        if result.nfields != self._text_columns:
            self._text_columns = result.nfields
            loader.set_loader_types([_TEXT_OID] * result.nfields, Format.TEXT)
        return loader.load_rows(0, result.ntuples, tuple)

    async def skip_rest(self, deadline: float) -> bool:
        """Leave a statement whose other rows are not wanted. True if it and the commands behind it ended well."""
        wire = self.wire
        enough, soon = wire.received + _DRAIN_BYTES, monotonic() + _DRAIN_SECONDS
        with suppress(TimeoutError, TooWide, ConnectionLost):
            while wire.received < enough and await wire.receive(soon) is not None:
                pass
        complete = not wire.busy and not wire.closed and wire.failed_at is None
        await self.settle(deadline)
        return complete

    async def settle(self, deadline: float | None = None) -> None:
        wire = self.wire
        deadline = min(deadline or float("inf"), monotonic() + _STOP_SECONDS)
        try:
            while wire.busy or self._cancel:
                await self._cancelled(deadline)
                soon = monotonic() + _CANCEL_AGAIN_SECONDS
                with suppress(TimeoutError):
                    while wire.busy:
                        await wire.receive(soon)
            if not self.idle:
                await self.exchange([ROLLBACK], deadline)
        except TimeoutError, TooWide, ConnectionLost, Refusal:
            self.close()

    async def _cancelled(self, deadline: float) -> None:
        """Return once the backend has its signal, which therefore cannot strike a later statement."""
        # A request outlives whoever waits for it: PgBouncer 1.18 exits if one is dropped half way.
        if self._cancel is None:
            self._cancel = asyncio.create_task(self._request_cancel())
        await asyncio.wait([self._cancel], timeout=deadline - monotonic())
        if not (self._cancel.done() and self._cancel.result() and monotonic() < deadline):
            raise TimeoutError
        self._cancel = None

    async def _request_cancel(self) -> bool:
        try:
            await self._driver.cancel_safe()
        except psycopg.Error:
            return False
        return True

    async def _results(self, deadline: float) -> list[PGresult]:
        wire = self.wire
        await wire.receive(deadline)
        if wire.failed_at is not None:
            raise refusal_for(wire.results[wire.failed_at])
        return wire.results


def typed_rows(result: PGresult) -> list[Row]:
    """The rows of one of sqlward's own queries, as Python values."""
    loader = Transformer()
    loader.set_pgresult(result)
    return loader.load_rows(0, result.ntuples, tuple)
