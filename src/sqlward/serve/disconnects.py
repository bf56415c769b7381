"""Stopping a REST call whose client has gone, so that its query does not run on for nobody."""

import asyncio
from collections.abc import Awaitable

from starlette.requests import Request

from sqlward.errors import Code, Refusal

CLIENT_GONE = Code("client_gone", 499, "The client closed its connection, so the call was stopped.")

_WATCH_AFTER_SECONDS = 0.05  # watching costs a task, which most calls are too quick to need


async def while_connected[T](request: Request, work: Awaitable[T]) -> T:
    """For a request whose body has been read."""
    watchers: list[asyncio.Task[None]] = []

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        connection.reschedule(0)

    loop = asyncio.get_running_loop()
    timer = loop.call_later(_WATCH_AFTER_SECONDS, lambda: watchers.append(loop.create_task(watch())))
    try:
        async with asyncio.timeout(None) as connection:
            return await work
    except TimeoutError:
        raise Refusal(CLIENT_GONE, "The connection was closed.", "Call again, and wait for the answer.") from None
    finally:
        timer.cancel()
        for watcher in watchers:
            watcher.cancel()
