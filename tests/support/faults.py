"""Faults done to a test's own database server while clients keep a real `sqlward serve` busy."""

import itertools
import os
import select
import signal
import socket
import socketserver
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from tests.support.serving import MODERN, HttpServer, message_in, query, wait_until, write_config

ROWS = 1_000
SCRIPT = "CREATE TABLE squares (n INT PRIMARY KEY, square INT); INSERT INTO squares VALUES " + ", ".join(
    f"({n}, {n * n})" for n in range(ROWS)
)
CLEAR_ERRORS = {"timeout", "database_unavailable", "circuit_open", "overloaded"}


class Relay(socketserver.ThreadingTCPServer):
    """Stands between sqlward and a database on loopback, so that their connections can be cut."""

    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), None)
        self._port = urlsplit(url).port
        self.url = url.replace(f":{self._port}/", f":{self.server_address[1]}/")
        self.cuts = 0
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def finish_request(self, near, _):
        cuts = self.cuts
        with near, suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as far:
            other = {near: far, far: near}
            for end in other:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while cuts == self.cuts:
                for end in select.select(other, [], [], 0.01)[0]:
                    if not (data := end.recv(65_536)):
                        return
                    other[end].sendall(data)
            near.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # a reset, not a goodbye

    def __exit__(self, *exception):
        self.shutdown()
        super().__exit__(*exception)


def children_of(process):
    listed = subprocess.run(["pgrep", "-P", str(process)], capture_output=True, check=False).stdout
    return [int(child) for child in listed.split()]


@contextmanager
def restarted(server, _):
    server.stop()
    try:
        yield
    finally:
        server.start()


@contextmanager
def frozen(server, _):
    main = server._process.pid
    os.kill(main, signal.SIGSTOP)
    children = children_of(main)
    try:
        for child in children:
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGSTOP)
        yield
    finally:
        for process in (*children, main):
            with suppress(ProcessLookupError):
                os.kill(process, signal.SIGCONT)


@contextmanager
def cut(_, relay):
    """Every connection is reset ten times a second."""
    over = threading.Event()

    def keep_cutting():
        while not over.wait(0.1):
            relay.cuts += 1

    with ThreadPoolExecutor(1) as pool:
        pool.submit(keep_cutting)
        try:
            yield
        finally:
            over.set()


FAULTS = {"restarted": restarted, "frozen": frozen, "cut": cut}


class Outcome(NamedTuple):
    caller: str
    started: float
    seconds: float
    code: str  # "right", "wrong" or the error's


class Drill(NamedTuple):
    outcomes: list[Outcome]
    recovery: float  # seconds from the fault's end until every caller had an answer again
    log: str


def drill(server, fault, folder, *, seconds, clients, timeout, retry):
    database, outcomes, done = server.create_database(SCRIPT), [], threading.Event()
    names = [f"caller-{number}" for number in range(clients)]

    def keep_calling(name):
        for n in itertools.cycle(range(ROWS)):
            if done.wait(0.01):
                return
            message, started = query(n, f"SELECT square FROM squares WHERE n = {n}", MODERN), time.monotonic()
            result = message_in(sqlward.post(message, token=f"token-of-{name}"))["result"]
            text = result["content"][0]["text"]
            code = (
                text.partition(":")[0] if result.get("isError") else "right" if text == f"square\n{n * n}" else "wrong"
            )
            outcomes.append(Outcome(name, started, time.monotonic() - started, code))

    def all_answered(since):
        for work in working:
            assert not work.done(), work.exception()
        firsts = {o.caller: o.started + o.seconds for o in outcomes[::-1] if o.code == "right" and o.started > since}
        return len(firsts) == clients and max(firsts.values())

    with Relay(database.url) as relay:
        config = {
            "databases": {"db": {"url": relay.url, "limits": {"timeout_seconds": timeout}, "roles": {"staff": {}}}},
            "callers": {n: {"role": "staff", "token": f"token-of-{n}", "calls_per_minute": 10**6} for n in names},
            "health": {"breaker": {"retry_seconds": retry}},
            "state_dir": str(folder),
        }
        path = write_config(folder / "sqlward.yaml", config)
        with HttpServer("--config", path) as sqlward, ThreadPoolExecutor(clients) as pool:
            working = [pool.submit(keep_calling, name) for name in names]
            try:
                wait_until(lambda: all_answered(0))
                with fault(server, relay):
                    time.sleep(seconds)
                ended = time.monotonic()
                return Drill(outcomes, wait_until(lambda: all_answered(ended)) - ended, sqlward.log)
            finally:
                done.set()
