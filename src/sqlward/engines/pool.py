"""A bounded set of connections, opened when they are first needed."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Protocol

from sqlward.errors import TIMEOUT, Refusal


class Pooled(Protocol):
    @property
    def idle(self) -> bool:
        """Whether nothing is under way on it."""

    def usable(self) -> bool:
        """Whether it can be lent again."""

    async def settle(self) -> None:
        """Stop what is under way, or else close."""

    def close(self) -> None: ...


class Pool[C: Pooled]:
    """Callers are served in order of arrival. Deadlines are on the clock of `time.monotonic`."""

    def __init__(self, size: int, connect: Callable[[float], Awaitable[C]]) -> None:
        self._connect = connect
        self._places = size
        self._spare: list[C] = []
        self._waiters: deque[asyncio.Future[None]] = deque()
        self._settling: set[asyncio.Task[None]] = set()
        self._closed = False

    async def acquire(self, deadline: float) -> C:
        if self._places:
            self._places -= 1
        else:
            await self._wait_for_place(deadline)
        try:
            while self._spare:
                connection = self._spare.pop()
                if connection.usable():
                    return connection
                connection.close()
            return await self._connect(deadline)
        except BaseException:
            self._free_place()
            raise

    def release(self, connection: C) -> None:
        """Never waits, so a cancelled task can call it. A busy connection keeps its place until it has stopped."""
        if connection.idle:
            self._put_back(connection)
            return
        task = asyncio.get_running_loop().create_task(connection.settle())
        self._settling.add(task)
        task.add_done_callback(self._settling.discard)
        task.add_done_callback(lambda _: self._put_back(connection))

    async def close(self) -> None:
        """Calls under way still finish; their connections are closed as they come back."""
        self._closed = True
        while self._spare:
            self._spare.pop().close()
        if self._settling:
            await asyncio.wait(self._settling)

    def _put_back(self, connection: C) -> None:
        if self._closed or not connection.idle:
            connection.close()
        else:
            self._spare.append(connection)
        self._free_place()

    def _free_place(self) -> None:
        while self._waiters:
            waiter = self._waiters.popleft()
            if not waiter.done():
                waiter.set_result(None)
                return
        self._places += 1

    async def _wait_for_place(self, deadline: float) -> None:
        waiter = asyncio.get_running_loop().create_future()
        self._waiters.append(waiter)
        try:
            async with asyncio.timeout(deadline - monotonic()):
                await waiter
        except BaseException as error:
            if waiter.done() and not waiter.cancelled():  # the place came at the same moment
                self._free_place()
            if isinstance(error, TimeoutError):
                message = "Every connection to the database stayed busy until the time ran out."
                raise Refusal(TIMEOUT, message, "Try again shortly, or raise pool_size.") from None
            raise
