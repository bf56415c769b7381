"""The one event loop on which a gateway's pools live, and the ways onto it from elsewhere."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any


class HomeLoop:
    """A server lends its own loop by being the first to use it. Plain Python code gets one on a thread."""

    def __init__(self) -> None:
        self.loop: asyncio.AbstractEventLoop | None = None
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()

    async def run[T](self, work: Coroutine[Any, Any, T]) -> T:
        here = asyncio.get_running_loop()
        with self._lock:
            if self.loop is None or self.loop.is_closed():
                self.loop = here
        return await (work if self.loop is here else asyncio.wrap_future(self.submit(work)))

    def submit[T](self, work: Coroutine[Any, Any, T]) -> Future[T]:
        with self._lock:
            if self.loop is None or self.loop.is_closed():
                self.loop = asyncio.new_event_loop()
                self._thread = threading.Thread(target=_serve, args=(self.loop,), name="sqlward", daemon=True)
                self._thread.start()
            return asyncio.run_coroutine_threadsafe(work, self.loop)

    def wait[T](self, work: Coroutine[Any, Any, T]) -> T:
        if self.loop is not None and self.loop is asyncio._get_running_loop():
            work.close()
            raise RuntimeError("This gateway runs on the current event loop: use `await` with acall() or aclose().")
        future = self.submit(work)
        try:
            return future.result()
        except KeyboardInterrupt:
            future.cancel()  # which stops the statement in the database
            raise

    def stop(self) -> None:
        """End the thread, if there is one."""
        with self._lock:
            loop, thread, self.loop, self._thread = self.loop, self._thread, None, None
        if loop and thread:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    # On the way out the runner cancels what is left, so that no thread waits for a call for ever.
    with asyncio.Runner(loop_factory=lambda: loop):
        loop.run_forever()
