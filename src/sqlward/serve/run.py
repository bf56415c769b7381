"""The life of a serving process: start-up checks, the event loop, signals and a clean end."""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any

from sqlward.errors import INVALID_ARGUMENT, Refusal
from sqlward.gateway import Gateway
from sqlward.serve.listening import Listener, listen
from sqlward.serve.tasks import cancel_once

logger = logging.getLogger(__name__)

Job = Callable[[], Awaitable[None]]
Transport = Callable[[], Coroutine[Any, Any, None]]

# A database that neither answers nor refuses must not keep the others from being served.
_VALIDATION_SECONDS = 3
# At Python's own 700, each new statement's syntax tree would set off a collection.
_OBJECTS_BETWEEN_COLLECTIONS = 5_000


def serve(gateway: Gateway, *, caller: str | None, http: str | Listener | None, background: Sequence[Job] = ()) -> None:
    """Serves until a signal or the end of input, then closes the gateway. A fault at start-up raises Refusal."""
    log_to_stderr()
    with suppress(KeyboardInterrupt), asyncio.Runner(loop_factory=_new_loop) as runner:
        runner.run(_run(gateway, caller, http, background))


async def _run(gateway: Gateway, caller: str | None, http: str | Listener | None, background: Sequence[Job]) -> None:
    serving = asyncio.create_task(_start_and_serve(gateway, caller, http, background))
    _cancel_on_signals(serving)
    try:
        with suppress(asyncio.CancelledError):
            await serving
    finally:
        await gateway.aclose()


async def _start_and_serve(
    gateway: Gateway, caller: str | None, http: str | Listener | None, background: Sequence[Job]
) -> None:
    transport = _stdio(gateway, caller) if http is None else _http(gateway, caller, http)
    jobs: list[asyncio.Task[None]] = [validation := asyncio.create_task(gateway.validate())]
    try:
        await asyncio.wait([validation], timeout=_VALIDATION_SECONDS)
        if validation.done():
            validation.result()
        jobs += [asyncio.ensure_future(job()) for job in background]
        for job in jobs:
            job.add_done_callback(_log_failure)
        await gateway.deployment.monitor.start()
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        gc.enable()
        await transport()
    finally:
        for job in jobs:
            job.cancel()
        await asyncio.wait(jobs)


def _stdio(gateway: Gateway, caller: str | None) -> Transport:
    gateway.caller(caller)
    from sqlward.serve.pipes import claim_standard_streams
    from sqlward.serve.stdio import PipePeer, StdioPeer

    if sys.platform == "win32":
        return StdioPeer(gateway, caller).serve
    return PipePeer(gateway, caller, *claim_standard_streams()).serve


def refuse_caller_over_http(caller: str | None) -> None:
    if caller is not None:
        raise Refusal(
            INVALID_ARGUMENT,
            f"--as cannot go with --http: anyone who reached the port would be {caller}.",
            "Leave out --as, and give each caller a `token` in the config.",
        )


def _http(gateway: Gateway, caller: str | None, address: str | Listener) -> Transport:
    refuse_caller_over_http(caller)
    from sqlward.serve.auth import accepts_tokens
    from sqlward.serve.http import HttpServer

    if isinstance(address, str):
        address = listen(address, may_leave_loopback=accepts_tokens(gateway.config))
    return HttpServer(gateway, address).serve


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.SelectorEventLoop()  # the default loop there cannot watch a driver's socket
    import uvloop

    return uvloop.new_event_loop()


def _cancel_on_signals(task: asyncio.Task[None]) -> None:
    if sys.platform == "win32":
        return
    for number in stopping_signals():
        task.get_loop().add_signal_handler(number, cancel_once, task)


def stopping_signals() -> list[signal.Signals]:
    hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]  # nohup ignores it
    return [signal.SIGTERM, signal.SIGINT, *hangup]


def log_to_stderr() -> None:
    logging.basicConfig(stream=sys.stderr, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("sqlward").setLevel(logging.INFO)
    logging.getLogger("sqlglot").setLevel(logging.CRITICAL)  # its warnings quote the statement, values and all


def _log_failure(job: asyncio.Task[None]) -> None:
    error = None if job.cancelled() else job.exception()
    if isinstance(error, Refusal):
        logger.error("%s %s", error.message, error.hint)
    elif error is not None:
        logger.error("A background job failed", exc_info=error)
