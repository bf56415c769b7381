"""The address that a server listens on."""

import os
import re
import socket
import sys
from collections.abc import Callable
from dataclasses import dataclass

from sqlward.config.http import is_loopback
from sqlward.errors import INVALID_ARGUMENT, Code, Refusal

CANNOT_LISTEN = Code("cannot_listen", 503, "The address given to --http cannot be used.")
TOKEN_HINT = "Give a caller a `token` in the config, or add a `jwt` section."

_ADDRESS = re.compile(r"(?:(?:\[([0-9A-Fa-f:.]+)\]|([^:/\s\[\]]*)):)?([0-9]{1,5})")


@dataclass(frozen=True, slots=True)
class Listener:
    host: str
    port: int
    open: Callable[[], socket.socket]  # called once in each process that serves
    on_ready: Callable[[], None] | None = None  # in place of the line in the log

    def url(self, path: str) -> str:
        return f"http://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}{path}"


def parse_address(address: str) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(address.strip())
    if match is None or int(match[3]) > 65_535:
        hint = "Write PORT or HOST:PORT, such as 8000, 0.0.0.0:8000 or [::1]:8000."
        raise Refusal(INVALID_ARGUMENT, f"--http cannot listen on {address!r}.", hint)
    return match[1] or match[2] or "127.0.0.1", int(match[3])


def listen(address: str, *, may_leave_loopback: bool, for_workers: bool = False) -> Listener:
    host, port = parse_address(address)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        resolved = str(socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4][0])
        if not may_leave_loopback and not is_loopback(resolved):
            raise Refusal(CANNOT_LISTEN, f"Listening on {host}, beyond loopback, needs authentication.", TOKEN_HINT)
        listening = socket.create_server((resolved, port), family=family)
        port = listening.getsockname()[1]
        if not (for_workers and sys.platform == "linux"):
            return Listener(host, port, lambda: listening)
        # From one socket, the worker that wakes first takes a whole burst of connections, and keeps them. Linux
        # spreads them over sockets that share a port. The plain bind above has shown that nobody else is on it.
        listening.close()
        return Listener(host, port, _SharedPort(family, (resolved, port)))
    except socket.gaierror, UnicodeError:
        raise Refusal(CANNOT_LISTEN, f"There is no host {host}.", "Give --http an address of this machine.") from None
    except OSError as error:
        message = f"Cannot listen on {host}, port {port}: {os.strerror(error.errno or 0).lower()}."
        raise Refusal(CANNOT_LISTEN, message, "Give --http another port, or stop what holds this one.") from None


class _SharedPort:
    def __init__(self, family: socket.AddressFamily, address: tuple[str, int]) -> None:
        self._family = family
        self._address = address
        # Bound without listening, it keeps the port while no worker is up, and is given no connection.
        self._reservation = socket.socket(family)
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self._reservation.bind(address)

    def __call__(self) -> socket.socket:
        return socket.create_server(self._address, family=self._family, reuse_port=True)
