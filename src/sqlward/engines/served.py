"""What the engines of database servers share: lending a pooled connection, and replacing one that has died."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from time import monotonic
from typing import Protocol

from sqlward.engines.base import Engine
from sqlward.engines.failures import out_of_time, too_large, unavailable
from sqlward.engines.pool import Pool, Pooled
from sqlward.errors import Refusal


class ConnectionLost(Exception):
    def __init__(self, unanswered: bool) -> None:
        self.unanswered = unanswered  # it was dead already, rather than ended in the middle of a statement


class TooWide(Exception):
    """A row, or a chunk of them, would take too much memory."""


class Served(Pooled, Protocol):
    reused: bool


class ServedEngine[C: Served](Engine):
    _pool: Pool[C]

    def _deadline(self) -> float:
        return monotonic() + self.config.limits.timeout_seconds

    async def _use[A, T](self, work: Callable[[C, A, float], Awaitable[T]], argument: A, deadline: float) -> T:
        while True:
            connection = await self._pool.acquire(deadline)
            try:
                return await work(connection, argument, deadline)
            except (ConnectionLost, TimeoutError, TooWide) as failure:
                if not _died_idle(failure, connection):
                    raise self._refusal(failure) from failure
            finally:
                self._pool.release(connection)

    @asynccontextmanager
    async def _held[T](self, begin: Callable[[C], Awaitable[T]], deadline: float) -> AsyncIterator[tuple[C, T]]:
        """For work that cannot be started again once `begin` has had its answer."""
        begun = False
        while not begun:
            connection = await self._pool.acquire(deadline)
            try:
                answer = await begin(connection)
                begun = True
                yield connection, answer
            except (ConnectionLost, TimeoutError, TooWide) as failure:
                if begun or not _died_idle(failure, connection):
                    raise self._refusal(failure) from failure
            finally:
                self._pool.release(connection)

    def _refusal(self, failure: Exception) -> Refusal:
        if isinstance(failure, ConnectionLost):
            return unavailable(self.name, "the connection was lost")
        return too_large() if isinstance(failure, TooWide) else out_of_time()


def _died_idle(failure: Exception, connection: Served) -> bool:
    """A statement that an administrator ended, or that crashed the server, is not sent again."""
    return isinstance(failure, ConnectionLost) and failure.unanswered and connection.reused
