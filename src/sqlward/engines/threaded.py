"""A connection of a blocking driver, driven from a thread of its own."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock
from time import monotonic
from typing import Any, Protocol

from sqlward.engines.collector import Collector
from sqlward.engines.failures import out_of_time
from sqlward.engines.pool import Pool
from sqlward.results.model import ResultColumn, Rows
from sqlward.stages import Admitted, Approved

_INTERRUPT_EVERY = 0.01  # an interrupt is lost if it comes between two statements
_STREAM_ROWS = 2_048


class Blocking(Protocol):
    def usable(self) -> bool: ...

    def interrupt(self) -> None:
        """Called from another thread."""

    def close(self) -> None: ...


class Cursor(Protocol):
    def fetchmany(self, size: int, /) -> list[Any]: ...


class Threaded[B: Blocking]:
    """Fits a `Pool`. The driver's connection is opened by the first call."""

    def __init__(self, connect: Callable[[], B]) -> None:
        self._connect = connect
        self._connection: B | None = None
        self._thread = ThreadPoolExecutor(1, "sqlward-engine")
        self._job: Future[Any] | None = None
        self._closed = False
        self._closing = Lock()  # against an interrupt on a connection that the thread is closing

    @property
    def idle(self) -> bool:
        return self._job is None or self._job.done()

    def usable(self) -> bool:
        return not self._closed and (self._connection is None or self._connection.usable())

    async def call[T](self, work: Callable[[B], T], deadline: float) -> T:
        job: Future[T] = self._thread.submit(lambda: work(self._opened()))
        self._job = job
        try:
            async with asyncio.timeout(deadline - monotonic()):
                return await asyncio.wrap_future(job)
        except TimeoutError:
            raise out_of_time() from None
        finally:
            self._interrupt()

    async def settle(self) -> None:
        while not self.idle:
            self._interrupt()
            await asyncio.sleep(_INTERRUPT_EVERY)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._interrupt()
            if self._job is not None:
                self._job.add_done_callback(self._disconnect)
            self._thread.shutdown(wait=False)

    def _opened(self) -> B:
        if self._connection is None:
            self._connection = self._connect()
        return self._connection

    def _disconnect(self, _: object) -> None:
        with self._closing:
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    def _interrupt(self) -> None:
        with self._closing:
            if not self.idle and self._connection is not None:
                self._connection.interrupt()


async def stream_rows[B: Blocking](
    pool: Pool[Threaded[B]], admitted: Admitted, start: Callable[[Approved, B], tuple[Cursor, Sequence[ResultColumn]]]
) -> AsyncGenerator[Rows]:
    deadline = monotonic() + admitted.timeout
    collector = Collector(admitted.window, whole_cells=True)
    worker = await pool.acquire(deadline)
    try:
        cursor, columns = await worker.call(lambda connection: start(admitted.statement, connection), deadline)
        while batch := await worker.call(lambda _: cursor.fetchmany(_STREAM_ROWS), deadline):
            if collector.add(batch) or len(batch) < _STREAM_ROWS:
                break
            yield Rows(columns, collector.take())
    finally:
        worker.close()  # the surest way to free the file of a cursor that is left half read
        pool.release(worker)
    yield Rows(columns, collector.take(), collector.truncated)
