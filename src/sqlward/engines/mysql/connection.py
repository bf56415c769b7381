"""One connection: its bounds, sqlward's own queries on it, and stopping what it does."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

from sqlward.engines.mysql.dialect import NO_LIMIT
from sqlward.engines.mysql.errors import refusal_for
from sqlward.engines.mysql.flavor import Flavor
from sqlward.engines.mysql.wire import Result, Row, Wire, query
from sqlward.engines.served import ConnectionLost, TooWide
from sqlward.errors import Refusal
from sqlward.sql.dialect import Dialect

_STOP_SECONDS = 2.0
# A kill costs a new connection, so the rest of a small result is cheaper to read.
_DRAIN_SECONDS, _DRAIN_BYTES = 0.005, 1024 * 1024


class Server(NamedTuple):
    identity: tuple[str, ...]
    flavor: Flavor
    dialect: Dialect
    sql_mode: str  # the server's own
    time_zone: str  # the session's, as SQL
    longest_statement: float  # the server's own limit in seconds, which is never raised; 0 for none


class Link(NamedTuple):
    wire: Wire
    thread: int
    server: Server


class Connection:
    def __init__(self, link: Link, connect: Callable[[float], Awaitable[Connection]]) -> None:
        self._connect = connect
        self._adopt(link)

    def _adopt(self, link: Link) -> None:
        self.link = link
        self.wire, _, self.server = link
        self.reused = False
        self.unsettled = False  # it holds a transaction or a setting that the next user must not meet
        self._bounds: tuple[int, float] | None = None

    @property
    def idle(self) -> bool:
        return not (self.wire.busy or self.unsettled)

    def usable(self) -> bool:
        self.reused = True
        return not self.wire.closed and self.wire.loop is asyncio.get_running_loop()

    def close(self) -> None:
        self.wire.close()
        self.unsettled = False

    def bounded(self, rows: int, seconds: float) -> list[bytes]:
        """What makes the server itself stop a statement at so many rows, unless it has a LIMIT, and in time."""
        if (rows, seconds) == self._bounds:
            return []
        self._bounds = rows, seconds
        ms = max(1, round(1000 * min(seconds, self.server.longest_statement or seconds)))
        timeout = f"max_statement_time = {ms / 1000}" if self.server.flavor.is_mariadb else f"max_execution_time = {ms}"
        return [query(f"SET sql_select_limit = {min(rows, NO_LIMIT)}, {timeout}".encode())]

    def unbounded(self, deadline: float) -> list[bytes]:
        """For sqlward's own statements."""
        return self.bounded(NO_LIMIT, round(deadline - monotonic()) + 1)

    def check(self, opening: Sequence[Result]) -> None:
        """A connection that could not be made ready is of no further use."""
        for result in opening:
            if result.error:
                self.close()
                raise refusal_for(result.error)

    async def attempt(self, statements: Sequence[str], deadline: float) -> list[Result]:
        """sqlward's own statements, of which any may fail."""
        if not statements:
            return []
        opening = self.unbounded(deadline)
        results = await self.wire.exchange([*opening, *[query(sql.encode()) for sql in statements]], deadline)
        self.check(results[: len(opening)])
        return results[len(opening) :]

    async def query(self, statements: Sequence[str], deadline: float) -> list[list[Row]]:
        results = await self.attempt(statements, deadline)
        for result in results:
            if result.error:
                raise refusal_for(result.error)
        return [result.rows for result in results]

    async def drain(self) -> bool:
        """Skip the rest of what was sent, if that comes soon. Returns whether it did."""
        wire = self.wire
        enough, soon = wire.received + _DRAIN_BYTES, monotonic() + _DRAIN_SECONDS
        with suppress(TimeoutError, TooWide, ConnectionLost):
            while wire.received < enough:
                if await wire.receive(soon):
                    return True
        return False

    async def settle(self) -> None:
        if self.wire.busy and not await self.drain():
            await self._kill()
        elif self.unsettled:
            self.close()  # which rolls back

    async def _kill(self) -> None:
        """End the session from a new one, which takes its place. A KILL QUERY could strike a later statement."""
        deadline, old = monotonic() + _STOP_SECONDS, self.link
        self.wire.close()
        self.unsettled = True
        try:
            fresh = await self._connect(deadline)
            self._adopt(fresh.link)
            self.unsettled = True
            if fresh.server.identity == old.server.identity:  # on another, that number is someone else's
                await self.wire.exchange([query(b"KILL %d" % old.thread)], deadline)
            self.unsettled = False
        except TimeoutError, ConnectionLost, Refusal:
            self.close()
