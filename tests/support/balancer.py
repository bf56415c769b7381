"""A load balancer that gives each request to the next server that is up, and knows nothing of MCP."""

import asyncio
import itertools
from contextlib import asynccontextmanager, closing, suppress
from urllib.parse import urlsplit


async def _copy(reader, writer):
    with closing(writer), suppress(OSError):
        while data := await reader.read(65_536):
            writer.write(data)


@asynccontextmanager
async def balancer(urls):
    """Gives the URL of its /mcp."""
    ports, tasks = itertools.cycle([urlsplit(url).port for url in urls]), set()

    async def relay(reader, writer):
        tasks.add(asyncio.current_task())
        with closing(writer), suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            head = await reader.readuntil(b"\r\n\r\n")
            for port in itertools.islice(ports, len(urls)):
                with suppress(ConnectionRefusedError):
                    from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
                    # One request to a connection, so that the next one goes elsewhere.
                    to_server.write(head[:-2] + b"connection: close\r\n\r\n")
                    await asyncio.gather(_copy(reader, to_server), _copy(from_server, writer))
                    return

    server = await asyncio.start_server(relay, "127.0.0.1", 0)
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/mcp"
    finally:
        server.close()
        for task in tasks:
            task.cancel()
