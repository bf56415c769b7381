"""Tools in their wire form, for the SDK's handlers and for the direct path beside them."""

import base64
import logging
import time
from collections.abc import Hashable
from typing import Any, NamedTuple

import orjson
from mcp_types import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    PROTOCOL_VERSION_META_KEY,
    SERVER_INFO_META_KEY,
    RequestId,
)
from pydantic_core import to_json

from sqlward import __version__
from sqlward.errors import UNKNOWN_TOOL
from sqlward.gateway import Gateway
from sqlward.policy.callers import Caller
from sqlward.results.answer import Answer
from sqlward.results.reply import Reply

logger = logging.getLogger(__name__)

Json = dict[str, Any]

SERVER_NAME = "sqlward"
MAX_MESSAGE_BYTES = 4 * 1024 * 1024
TOO_LONG = f"A message may be {MAX_MESSAGE_BYTES:,} bytes at most"
REQUEST_CANCELLED = -32800

_SERVER_INFO = {SERVER_INFO_META_KEY: {"name": SERVER_NAME, "version": __version__}}
_ASKING_TOOLS = frozenset({"change_data"})  # the direct path cannot put a question to the client
_PLAIN_PARAMS = frozenset({"name", "arguments", "_meta"})


def list_tools(gateway: Gateway, caller: Caller) -> list[Json]:
    return [
        {
            "name": tool.name,
            "description": tool.description,
            "inputSchema": tool.input_schema,
            "annotations": {
                "readOnlyHint": tool.read_only,
                "destructiveHint": tool.destructive,
                "idempotentHint": tool.idempotent,
                "openWorldHint": False,
            },
        }
        | ({"_meta": tool.meta} if tool.meta else {})
        for tool in gateway.tools(caller)
    ]


def outcome(reply: Reply) -> Json:
    """The `result` or the `error` member of the response that carries this reply."""
    refusal = reply.refusal
    if refusal is not None and refusal.code == UNKNOWN_TOOL:
        return {"error": {"code": INVALID_PARAMS, "message": f"{refusal.message} {refusal.hint}"}}
    result: Json = {"content": [{"type": "text", "text": reply.text}], "isError": refusal is not None}
    if type(answer := reply.result) is Answer:
        if image := answer.image:
            encoded = base64.b64encode(image.content).decode()
            result["content"].append({"type": "image", "data": encoded, "mimeType": image.media_type})
        if answer.meta:
            result["_meta"] = answer.meta
    if reply.wants_json:
        result["structuredContent"] = reply.envelope
    return {"result": result}


def error_response(request_id: RequestId | None, code: int, message: str) -> bytes:
    return orjson.dumps({"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}})


def request_id_in(message: Any, key: str = "id") -> RequestId | None:
    """The id under `key`, if it is one that can be sent back."""
    found = message.get(key) if type(message) is dict else None
    return found if type(found) is str or (type(found) is int and abs(found) < 2**63) else None


def cancelled_id(message: Any) -> RequestId | None:
    if type(message) is dict and message.get("method") == "notifications/cancelled":
        return request_id_in(message.get("params"), "requestId")
    return None


class PlainCall(NamedTuple):
    """A well-formed `tools/call` that asks for nothing but the tool's answer."""

    id: RequestId
    tool: str
    arguments: Json
    envelope: bytes  # the protocol's own entries of `_meta`: revision, client and capabilities
    modern: bool

    async def answer(self, gateway: Gateway, caller: Caller) -> bytes:
        try:
            response = outcome(await gateway.invoke(self.tool, self.arguments, caller))
            if self.modern and (result := response.get("result")):
                result["resultType"] = "complete"
                result["_meta"] = result["_meta"] | _SERVER_INFO if "_meta" in result else _SERVER_INFO
            return orjson.dumps({"jsonrpc": "2.0", "id": self.id, **response})
        except Exception:
            logger.exception("A reply could not be encoded")
            return error_response(self.id, INTERNAL_ERROR, "Internal server error")


def plain_call(message: Any) -> PlainCall | None:
    """The message as a plain call, or None if it is anything else and so the SDK's to judge."""
    request_id = request_id_in(message)
    if request_id is None or message.get("method") != "tools/call" or message.get("jsonrpc") != "2.0":
        return None
    return plain_params(request_id, message.get("params")) if len(message) == 4 else None


def plain_params(request_id: RequestId, params: Any) -> PlainCall | None:
    if type(params) is not dict or not params.keys() <= _PLAIN_PARAMS:
        return None
    tool, arguments, meta = params.get("name"), params.get("arguments", {}), params.get("_meta", {})
    if type(tool) is not str or type(arguments) is not dict or type(meta) is not dict:
        return None
    if not meta:
        return PlainCall(request_id, tool, arguments, b"", False)
    if type(meta.get("progressToken", "")) not in (str, int):
        return None
    envelope = to_json({key: meta[key] for key in meta if key.startswith("io.modelcontextprotocol/")})
    return PlainCall(request_id, tool, arguments, envelope, PROTOCOL_VERSION_META_KEY in meta)


class Precedents:
    """The forms of call that the SDK has lately accepted.

    The SDK's checks of a call depend on its headers and envelope, never on its arguments. So the first call of a form
    goes through the SDK, and the like ones after it can go straight to the gateway with no check written twice.
    """

    # Going through the SDK now and then also keeps a session from looking idle to it.
    _SECONDS = 60
    _MOST = 1_024
    _LARGEST_ENVELOPE = 8_192

    def __init__(self) -> None:
        self._expiries: dict[Hashable, float] = {}

    def add(self, call: PlainCall, headers: Hashable = None) -> None:
        if len(self._expiries) >= self._MOST:
            self._expiries.clear()
        if call.tool not in _ASKING_TOOLS and len(call.envelope) + len(call.tool) <= self._LARGEST_ENVELOPE:
            self._expiries[call.tool, call.envelope, headers] = time.monotonic() + self._SECONDS

    def cover(self, call: PlainCall, headers: Hashable = None) -> bool:
        return self._expiries.get((call.tool, call.envelope, headers), 0) > time.monotonic()
