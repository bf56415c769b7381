"""Several worker processes on one address, and the supervisor that keeps them running."""

import asyncio
import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from sqlward.config.models import Config
from sqlward.errors import INVALID_ARGUMENT, INVALID_CONFIG, Refusal
from sqlward.gateway import Gateway
from sqlward.health.rates import WORKERS_VARIABLE
from sqlward.serve import run
from sqlward.serve.app import MCP_PATH
from sqlward.serve.auth import accepts_tokens
from sqlward.serve.http import PARTING_SECONDS
from sqlward.serve.listening import Listener, listen

logger = logging.getLogger(__name__)

Open = Callable[[], tuple[Gateway, Sequence[run.Job]]]
"""Makes a worker's gateway and background jobs, from the config as it then is."""

_STEADY_SECONDS = 10  # a worker that ends sooner is restarted after a pause, which grows
_LONGEST_PAUSE_SECONDS = 5


def supervise(open_gateway: Open, config: Config, address: str, count: int) -> None:
    """Serves until a signal. A fault at start-up raises Refusal."""
    if sys.platform == "win32":
        raise Refusal(INVALID_ARGUMENT, "--workers does not work on Windows.", "Run one server on each port instead.")
    run.log_to_stderr()
    listener = listen(address, may_leave_loopback=accepts_tokens(config), for_workers=True)
    with tempfile.TemporaryDirectory(prefix="sqlward-") as folder:
        os.environ[WORKERS_VARIABLE] = folder
        gc.freeze()  # what is imported stays shared with the workers
        Supervisor(partial(_never_more_open, open_gateway, config), listener, count).run()


@dataclass(slots=True)
class _Worker:
    number: int
    process: BaseProcess | None = None
    reports: Connection | None = None  # None from it once it serves, or the text of why it cannot
    started: float = 0
    due: float = 0
    pause: float = 0


class Supervisor:
    """It has no thread, event loop or database connection, so it is safe to fork."""

    def __init__(self, open_gateway: Open, listener: Listener, count: int) -> None:
        self._open_gateway = open_gateway
        self._listener = listener
        self._workers = [_Worker(number) for number in range(count)]
        self._signalled, self._alarm = socket.socketpair()
        self._lifeline, self._held = os.pipe()  # it closes however the supervisor ends
        self._is_stopping = False

    def run(self) -> None:
        for number in run.stopping_signals():
            signal.signal(number, self._on_signal)
        try:
            # One goes first, so that a fault in the config is told once.
            for group in self._workers[:1], self._workers[1:]:
                self._start_together(group)
            if not self._is_stopping:
                logger.info("Serving MCP at %s with %d workers", self._listener.url(MCP_PATH), len(self._workers))
            while not self._is_stopping:
                self._tend()
        finally:
            self._stop()

    def _on_signal(self, *_: object) -> None:
        if not self._is_stopping:
            self._is_stopping = True
            self._alarm.send(b"!")

    def _start_together(self, workers: Sequence[_Worker]) -> None:
        for worker in () if self._is_stopping else workers:
            self._start(worker)
        for worker in workers:
            if worker.reports and self._signalled not in wait([worker.reports, self._signalled]):
                fault = _report_of(worker)
                if fault and not self._is_stopping:
                    raise Refusal(INVALID_CONFIG, *fault)

    def _tend(self) -> None:
        due = [worker.due for worker in self._workers if worker.process is None]
        sentinels = [worker.process.sentinel for worker in self._workers if worker.process]
        wait([self._signalled, *sentinels], max(0, min(due) - time.monotonic()) if due else None)
        for worker in () if self._is_stopping else self._workers:
            now = time.monotonic()
            if worker.process and (status := worker.process.exitcode) is not None:
                is_steady = now - worker.started > _STEADY_SECONDS
                worker.pause = 0 if is_steady else min(2 * worker.pause + 0.1, _LONGEST_PAUSE_SECONDS)
                cause = " ".join(_report_of(worker) or ()) if status > 0 else ""
                logger.error("Worker %d ended with status %d, and is restarted. %s", worker.number, status, cause)
                worker.process.close()
                worker.process, worker.due = None, now + worker.pause
            if worker.process is None and worker.due <= now:
                self._start(worker)

    def _start(self, worker: _Worker) -> None:
        context = multiprocessing.get_context("fork")
        worker.reports, reporting = context.Pipe(duplex=False)
        process = context.Process(target=self._work, args=(worker.number, reporting))
        # Blocked until the child has dropped the supervisor's handlers.
        signal.pthread_sigmask(signal.SIG_BLOCK, run.stopping_signals())
        try:
            process.start()
        except OSError as error:
            logger.error("Worker %d cannot be started: %s", worker.number, error.strerror)
            worker.due = time.monotonic() + _LONGEST_PAUSE_SECONDS
        else:
            worker.process, worker.started = process, time.monotonic()
            logger.info("Worker %d is process %d", worker.number, process.pid)
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, run.stopping_signals())
            reporting.close()

    def _work(self, number: int, reporting: Connection) -> None:
        for stopping in run.stopping_signals():
            signal.signal(stopping, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, run.stopping_signals())
        os.close(self._held)
        os.environ["SQLWARD_WORKER"] = str(number)
        try:
            gateway, jobs = self._open_gateway()
            listener = replace(self._listener, on_ready=partial(_report, reporting, None))
            run.serve(gateway, caller=None, http=listener, background=[*jobs, self._end_with_supervisor])
        except Refusal as refusal:
            _report(reporting, (refusal.message, refusal.hint))
            sys.exit(1)

    async def _end_with_supervisor(self) -> None:
        loop, gone = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._lifeline, gone.set)
        try:
            await gone.wait()
        finally:
            loop.remove_reader(self._lifeline)
        signal.raise_signal(signal.SIGTERM)

    def _stop(self) -> None:
        processes = [worker.process for worker in self._workers if worker.process]
        for process in processes:
            process.terminate()
        deadline = time.monotonic() + PARTING_SECONDS + 2
        for process in processes:
            process.join(max(0, deadline - time.monotonic()))
            process.kill()
            process.join()


def _report(reporting: Connection, fault: tuple[str, str] | None) -> None:
    with suppress(OSError):
        reporting.send(fault)


def _report_of(worker: _Worker) -> tuple[str, str] | None:
    assert worker.reports
    try:
        fault: tuple[str, str] | None = worker.reports.recv()
    except EOFError:
        return "A worker ended unexpectedly.", "The log above may have the cause."
    return fault


def _never_more_open(open_gateway: Open, first: Config) -> tuple[Gateway, Sequence[run.Job]]:
    """As after a reload, a config that has lost its callers must not open the server to everyone."""
    gateway, jobs = open_gateway()
    if first.has_callers and not gateway.config.has_callers:
        raise Refusal(INVALID_CONFIG, "The config no longer has callers.", "Put them back, or restart the server.")
    return gateway, jobs
