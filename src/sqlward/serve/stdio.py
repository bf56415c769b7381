"""MCP over standard input and output."""

import asyncio
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Any, Self

import anyio
import mcp_types as types
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from pydantic import ValidationError
from pydantic_core import from_json

from sqlward.errors import Refusal
from sqlward.gateway import Gateway
from sqlward.policy.callers import Caller
from sqlward.serve.asking import Context, Elicit, elicit_in_session
from sqlward.serve.calls import (
    MAX_MESSAGE_BYTES,
    TOO_LONG,
    PlainCall,
    Precedents,
    cancelled_id,
    error_response,
    plain_call,
    plain_params,
    request_id_in,
)
from sqlward.serve.pipes import LineReader, LineWriter, is_pipe
from sqlward.serve.protocol import McpServer
from sqlward.serve.tasks import cancel_once

# How long to wait for the next answer once the input has ended. The SDK's client sends SIGTERM after two seconds.
_PARTING_SECONDS = 1.5
# A lone call polls this long before the process sleeps, since waking takes a good part of a short query's time.
_AWAKE_SECONDS = 0.001
# Reading stops while this much is unanswered or unread, so that a flood fills neither the memory nor the queue.
_MOST_UNANSWERED = 200
_MOST_BACKLOG_BYTES = 32 * 1024 * 1024


class StdioPeer:
    """The one client of a stdio server."""

    def __init__(self, gateway: Gateway, caller: str | None) -> None:
        self._gateway = gateway
        self._name = caller
        self._precedents = Precedents()
        self._in_session = False
        self._server = McpServer(gateway, lambda context: self)

    async def caller(self) -> Caller:
        return self._gateway.caller(self._name)

    def accepted(self, params: Any, task: asyncio.Task[Any]) -> None:
        if call := plain_params(0, params):
            self._precedents.add(call)

    def elicitor(self, context: Context) -> Elicit | None:
        return elicit_in_session(context)

    @contextmanager
    def session(self) -> Iterator[bool]:
        is_new, self._in_session = not self._in_session, True
        yield is_new

    async def serve(self) -> None:
        """Serves on the SDK's own transport, which works on every system."""
        async with stdio_server() as (reading, writing):
            await self._server.run(reading, writing, self._server.create_initialization_options())


class PipePeer(StdioPeer):
    """A stdio client served from the event loop. It is also the stream that the SDK writes to."""

    def __init__(self, gateway: Gateway, caller: str | None, source: int, sink: int) -> None:
        super().__init__(gateway, caller)
        self._loop = asyncio.get_running_loop()
        self._ended = asyncio.Event()
        self._progress = asyncio.Event()
        # A file or a terminal that ends is no client going away, so every answer is awaited.
        self._patience = _PARTING_SECONDS if is_pipe(source) else None
        self._reader = LineReader(source, MAX_MESSAGE_BYTES, self._receive, self._ended.set)
        self._writer = LineWriter(sink, self._advance)
        self._to_sdk, self._sdk_input = anyio.create_memory_object_stream[SessionMessage | Exception](math.inf)
        self._unanswered: dict[types.RequestId, asyncio.Task[None] | None] = {}  # None: the SDK has it
        self._cancelled: set[asyncio.Task[None]] = set()

    async def serve(self) -> None:
        options = self._server.create_initialization_options()
        sdk = asyncio.create_task(self._server.run(self._sdk_input, self, options))
        sdk.add_done_callback(lambda _: self._ended.set())
        self._reader.resume()
        try:
            await self._ended.wait()
            with suppress(TimeoutError):
                while self._unanswered and not sdk.done() and self._writer.has_reader():
                    await self._next_progress(self._patience)
        finally:
            self._reader.close()
            for request_id in list(self._unanswered):
                self._cancel(request_id)
            self._to_sdk.close()
            await asyncio.wait([sdk, *self._cancelled])
        sdk.result()
        while self._writer.backlog:
            await self._next_progress(None)

    async def _next_progress(self, seconds: float | None) -> None:
        self._progress.clear()
        await asyncio.wait_for(self._progress.wait(), seconds)

    def _receive(self, line: bytes | None) -> None:
        if line is None:
            self._reject(None, types.INVALID_REQUEST, TOO_LONG)
        elif line.strip():
            self._dispatch(line)
        if self._is_flooded():
            self._reader.pause()

    def _dispatch(self, line: bytes) -> None:
        try:
            message = from_json(line)
        except ValueError:
            self._reject(None, types.PARSE_ERROR, "Parse error")
            return
        call = plain_call(message)
        if call and self._precedents.cover(call) and call.id not in self._unanswered:
            self._unanswered[call.id] = self._loop.create_task(self._answer(call))
            if len(self._unanswered) == 1:
                self._loop.call_soon(self._stay_awake, call.id, monotonic() + _AWAKE_SECONDS)
        else:
            self._pass_to_sdk(message)

    def _stay_awake(self, request_id: types.RequestId, until: float) -> None:
        if request_id in self._unanswered and monotonic() < until:
            os.sched_yield()
            self._loop.call_soon(self._stay_awake, request_id, until)

    async def _answer(self, call: PlainCall) -> None:
        try:
            caller = self._gateway.caller(self._name)
        except Refusal as refusal:
            response = error_response(call.id, types.INVALID_REQUEST, f"{refusal.message} {refusal.hint}")
        else:
            response = await call.answer(self._gateway, caller)
        if self._unanswered.pop(call.id, None):
            self._writer.write(response)
            self._advance()

    def _pass_to_sdk(self, message: Any) -> None:
        request_id = request_id_in(message)
        try:
            parsed = types.jsonrpc_message_adapter.validate_python(message, by_name=False)
        except ValidationError:
            parsed = None
        if isinstance(parsed, types.JSONRPCNotification) and "id" in message:
            # A request with a bad id reads as a notification, while some clients do give notifications a null id.
            parsed = parsed if parsed.method.startswith("notifications/") else None
        if parsed is None:
            self._reject(request_id, types.INVALID_REQUEST, "Invalid request: send one JSON-RPC message a line")
            return
        if isinstance(parsed, types.JSONRPCRequest) and parsed.method != "subscriptions/listen":
            self._unanswered.setdefault(parsed.id, None)
        elif (cancelled := cancelled_id(message)) is not None:
            self._cancel(cancelled)
        self._to_sdk.send_nowait(SessionMessage(parsed))

    def _reject(self, request_id: types.RequestId | None, code: int, message: str) -> None:
        self._writer.write(error_response(request_id, code, message))

    def _cancel(self, request_id: types.RequestId) -> None:
        if task := self._unanswered.pop(request_id, None):
            cancel_once(task)
            self._cancelled.add(task)
            task.add_done_callback(self._cancelled.discard)
        self._advance()

    def _is_flooded(self) -> bool:
        return len(self._unanswered) > _MOST_UNANSWERED or len(self._writer.backlog) > _MOST_BACKLOG_BYTES

    def _advance(self) -> None:
        if self._reader.paused:
            self._progress.set()
            if not self._is_flooded():
                self._reader.resume()

    async def send(self, item: SessionMessage, /) -> None:
        message = item.message
        self._writer.write(message.model_dump_json(by_alias=True, exclude_unset=True).encode())
        if isinstance(message, types.JSONRPCResponse | types.JSONRPCError) and message.id is not None:
            if self._unanswered.get(message.id) is None:
                self._unanswered.pop(message.id, None)
            self._advance()

    async def aclose(self) -> None:
        """Output stays open after the SDK is done with it, until the backlog is written."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
