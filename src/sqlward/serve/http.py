"""The HTTP server of one process."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from sqlward.gateway import Gateway
from sqlward.serve.app import MCP_PATH
from sqlward.serve.auth import accepts_tokens
from sqlward.serve.front import Front
from sqlward.serve.listening import TOKEN_HINT, Listener

logger = logging.getLogger(__name__)

# Calls under way get so long to end. It is below the ten seconds after which Docker kills a container.
PARTING_SECONDS = 7
# Longer than load balancers keep an idle connection, so that they never reuse one that is just being closed.
_KEEP_ALIVE_SECONDS = 75


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # signals belong to the process, which has a gateway to close


class HttpServer:
    def __init__(self, gateway: Gateway, listener: Listener) -> None:
        self._listener = listener
        self._front = Front(gateway, listener.host)
        if gateway.config.callers and not accepts_tokens(gateway.config):
            logger.warning("No caller can sign in over HTTP. %s", TOKEN_HINT)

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
            timeout_graceful_shutdown=PARTING_SECONDS + 1,
        )
        server = _Uvicorn(config)
        async with self._front.mcp.running():
            serving = asyncio.create_task(server.serve([self._listener.open()]))
            if self._listener.on_ready:
                self._listener.on_ready()
            else:
                logger.info("Serving MCP at %s", self._listener.url(MCP_PATH))
            try:
                await asyncio.shield(serving)
            finally:
                self._front.app.state.draining = server.should_exit = True
                await self._front.mcp.finish(PARTING_SECONDS)
                await serving
