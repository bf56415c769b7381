"""The listening socket, and the HTTP server on it."""

import asyncio
import logging
import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from sqlward.config.http import is_loopback
from sqlward.errors import INVALID_ARGUMENT, Code, Refusal
from sqlward.gateway import Gateway
from sqlward.serve.app import MCP_PATH
from sqlward.serve.auth import accepts_tokens
from sqlward.serve.front import Front

logger = logging.getLogger(__name__)

CANNOT_LISTEN = Code("cannot_listen", 503, "The address given to --http cannot be used.")

_ADDRESS = re.compile(r"(?:(?:\[([0-9A-Fa-f:.]+)\]|([^:/\s\[\]]*)):)?([0-9]{1,5})")
_TOKEN_HINT = "Give a caller a `token` in the config, or add a `jwt` section."
# Longer than load balancers keep an idle connection, so that they never reuse one that is just being closed.
_KEEP_ALIVE_SECONDS = 75
_SHUTDOWN_SECONDS = 5


def parse_address(address: str) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(address.strip())
    if match is None or int(match[3]) > 65_535:
        hint = "Write PORT or HOST:PORT, such as 8000, 0.0.0.0:8000 or [::1]:8000."
        raise Refusal(INVALID_ARGUMENT, f"--http cannot listen on {address!r}.", hint)
    return match[1] or match[2] or "127.0.0.1", int(match[3])


def _listen(host: str, port: int, *, may_leave_loopback: bool) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        resolved = str(socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4][0])
        if not may_leave_loopback and not is_loopback(resolved):
            raise Refusal(CANNOT_LISTEN, f"Listening on {host}, beyond loopback, needs authentication.", _TOKEN_HINT)
        return socket.create_server((resolved, port), family=family)
    except (socket.gaierror, UnicodeError):
        raise Refusal(CANNOT_LISTEN, f"There is no host {host}.", "Give --http an address of this machine.") from None
    except OSError as error:
        message = f"Cannot listen on {host}, port {port}: {os.strerror(error.errno or 0).lower()}."
        raise Refusal(CANNOT_LISTEN, message, "Give --http another port, or stop what holds this one.") from None


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # signals belong to the process, which has a gateway to close


class HttpServer:
    def __init__(self, gateway: Gateway, address: str) -> None:
        host, port = parse_address(address)
        has_tokens = accepts_tokens(gateway.config)
        self._socket = _listen(host, port, may_leave_loopback=has_tokens)
        self._front = Front(gateway, host)
        self._url = f"http://{f'[{host}]' if ':' in host else host}:{self._socket.getsockname()[1]}{MCP_PATH}"
        if gateway.config.callers and not has_tokens:
            logger.warning("No caller can sign in over HTTP. %s", _TOKEN_HINT)

    async def serve(self) -> None:
        config = uvicorn.Config(
            self._front,
            http="httptools",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        server = _Uvicorn(config)
        async with self._front.mcp.running():
            serving = asyncio.create_task(server.serve([self._socket]))
            logger.info("Serving MCP at %s", self._url)
            try:
                await asyncio.shield(serving)
            finally:
                server.should_exit = True
                await self._front.mcp.finish()
                await serving
