"""The bytes of an MCP exchange over HTTP, for what is answered without the SDK."""

from typing import Any

import orjson
from pydantic_core import from_json
from starlette.types import Receive, Send

from sqlward.serve.calls import MAX_MESSAGE_BYTES

_STREAM_HEADERS = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache, no-transform")]


async def read_body(receive: Receive) -> bytes | None:
    """The body, or None if it is too long."""
    chunks, size = [], 0
    while True:
        message = await receive()
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        if size > MAX_MESSAGE_BYTES:
            return None
        if not message.get("more_body"):
            return b"".join(chunks)


def parse(body: bytes) -> Any:
    try:
        return from_json(body)
    except ValueError:
        return None


async def send_json(send: Send, status: int, body: bytes) -> None:
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


async def start_stream(send: Send) -> None:
    await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})


async def send_part(send: Send, part: bytes) -> None:
    await send({"type": "http.response.body", "body": part, "more_body": True})


def event(message: bytes | dict[str, Any]) -> bytes:
    data = message if isinstance(message, bytes) else orjson.dumps({"jsonrpc": "2.0", **message})
    return b"event: message\r\ndata: %b\r\n\r\n" % data
