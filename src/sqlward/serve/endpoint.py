"""MCP over streamable HTTP, for a request whose caller is known."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Any

import mcp_types as types
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic_core import from_json
from starlette.types import Message, Receive, Scope, Send

from sqlward.errors import Refusal
from sqlward.gateway import Gateway
from sqlward.policy.callers import Caller
from sqlward.serve.asking import Elicit, elicit_in_session
from sqlward.serve.auth import Authenticator
from sqlward.serve.calls import (
    MAX_MESSAGE_BYTES,
    REQUEST_CANCELLED,
    TOO_LONG,
    PlainCall,
    Precedents,
    cancelled_id,
    error_response,
    plain_call,
    request_id_in,
)
from sqlward.serve.protocol import Context, McpServer
from sqlward.serve.tasks import cancel_once

_EXCHANGE = "sqlward.exchange"
# Every header on which the SDK's verdict on a call depends.
_JUDGED_HEADERS = frozenset(
    {b"accept", b"content-type", b"mcp-protocol-version", b"mcp-method", b"mcp-name", b"mcp-session-id"}
)
# Watching for a disconnect costs a task, which most calls are too quick to need.
_WATCH_AFTER_SECONDS = 0.05
_PARTING_SECONDS = 2

SessionKey = tuple[str, bytes | None]  # the caller's name and the session's id


@dataclass(eq=False, slots=True)
class Exchange:
    """One HTTP request under way, and the peer that the SDK's handlers see."""

    endpoint: "McpEndpoint"
    task: asyncio.Task[Any]
    authorization: bytes | None
    session_key: SessionKey
    headers: tuple[tuple[bytes, bytes], ...]
    message: Any = None
    call: PlainCall | None = None
    helpers: list[asyncio.Task[Any]] = field(default_factory=list)  # tasks that must end with it
    is_streaming: bool = False
    has_ended: bool = False

    async def caller(self) -> Caller:
        return await self.endpoint.authenticator.caller(self.authorization)

    def accepted(self, params: Any, task: asyncio.Task[Any]) -> None:
        if self.call is not None and (precedents := self.endpoint.precedents_for(self)):
            precedents.add(self.call, self.headers)
        self.helpers.append(task)
        if self.has_ended:
            cancel_once(task)

    def elicitor(self, context: Context) -> Elicit | None:
        return elicit_in_session(context)

    def session(self) -> AbstractContextManager[bool]:
        return self.endpoint.session(self.session_key)

    def watch(self, receive: Receive) -> None:
        async def cancel_on_disconnect() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            cancel_once(self.task)

        self.helpers.append(asyncio.create_task(cancel_on_disconnect()))


class McpEndpoint:
    def __init__(self, gateway: Gateway, authenticator: Authenticator) -> None:
        self._gateway = gateway
        self.authenticator = authenticator
        self._manager = StreamableHTTPSessionManager(McpServer(gateway, _exchange_of))
        self._sessionless = Precedents()
        self._sessions: dict[SessionKey, Precedents] = {}
        self._exchanges: set[Exchange] = set()
        gateway.on_reload.append(self._cut_off_revoked)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._manager.run():
            yield

    async def finish(self) -> None:
        """Gives the calls under way a moment to end, then cancels them and closes every stream."""
        if calls := [exchange.task for exchange in self._exchanges if exchange.call]:
            await asyncio.wait(calls, timeout=_PARTING_SECONDS)
        if tasks := [exchange.task for exchange in self._exchanges]:
            for task in tasks:
                cancel_once(task)
            await asyncio.wait(tasks)

    def precedents_for(self, exchange: Exchange) -> Precedents | None:
        return self._sessionless if exchange.session_key[1] is None else self._sessions.get(exchange.session_key)

    @contextmanager
    def session(self, key: SessionKey) -> Iterator[bool]:
        if key in self._sessions:
            yield False
            return
        self._sessions[key] = Precedents()
        try:
            yield True
        finally:
            self._sessions.pop(key, None)
            for exchange in self._exchanges:
                if exchange.session_key == key and exchange.call:
                    cancel_once(exchange.task)

    async def handle(
        self, scope: Scope, receive: Receive, send: Send, headers: dict[bytes, bytes], caller: Caller
    ) -> None:
        task = asyncio.current_task()
        assert task is not None
        judged = tuple([header for header in scope["headers"] if header[0] in _JUDGED_HEADERS])
        session_key = caller.name, headers.get(b"mcp-session-id")
        exchange = Exchange(self, task, headers.get(b"authorization"), session_key, judged)
        self._exchanges.add(exchange)
        try:
            body = await _read_body(receive)
            if body is None:
                await _send_json(send, 413, error_response(None, types.INVALID_REQUEST, TOO_LONG))
                return
            exchange.message = _parse(body) if scope["method"] == "POST" else None
            call = exchange.call = plain_call(exchange.message)
            if call and (precedents := self.precedents_for(exchange)) and precedents.cover(call, judged):
                timer = task.get_loop().call_later(_WATCH_AFTER_SECONDS, exchange.watch, receive)
                try:
                    response = await call.answer(self._gateway, caller)
                finally:
                    timer.cancel()
                await _send_json(send, 200, response)
            else:
                await self._pass_to_sdk(exchange, scope, body, receive, send)
        except asyncio.CancelledError:
            await _end_cancelled(exchange, send)
        finally:
            exchange.has_ended = True
            self._exchanges.remove(exchange)
            for helper in exchange.helpers:
                cancel_once(helper)

    async def _pass_to_sdk(self, exchange: Exchange, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        if exchange.session_key in self._sessions:
            if scope["method"] == "DELETE":
                del self._sessions[exchange.session_key]
            elif (request_id := cancelled_id(exchange.message)) is not None:
                self._cancel(exchange.session_key, request_id)
        unread: list[Message] = [{"type": "http.request", "body": body}]
        is_complete = False

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def forward(message: Message) -> None:
            nonlocal is_complete
            exchange.is_streaming = True
            is_complete = message["type"] == "http.response.body" and not message.get("more_body")
            await send(message)

        # The SDK lets only the user who opened a session use it.
        user = AuthenticatedUser(AccessToken(token="", client_id=exchange.session_key[0], scopes=[]))
        try:
            await self._manager.handle_request({**scope, "user": user, _EXCHANGE: exchange}, replay, forward)
        except asyncio.CancelledError:
            if not is_complete:
                raise

    def _cancel(self, session_key: SessionKey, request_id: types.RequestId) -> None:
        for exchange in self._exchanges:
            if exchange.session_key == session_key and exchange.call and exchange.call.id == request_id:
                cancel_once(exchange.task)

    def _cut_off_revoked(self) -> None:
        async def recheck(exchange: Exchange) -> None:
            try:
                is_same = (await exchange.caller()).name == exchange.session_key[0]
            except Refusal:
                is_same = False
            if not is_same:
                cancel_once(exchange.task)

        for exchange in self._exchanges:
            exchange.helpers.append(asyncio.create_task(recheck(exchange)))


def _exchange_of(context: Context) -> Exchange:
    assert context.request is not None
    exchange: Exchange = context.request.scope[_EXCHANGE]
    return exchange


async def _read_body(receive: Receive) -> bytes | None:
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


def _parse(body: bytes) -> Any:
    try:
        return from_json(body)
    except ValueError:
        return None


async def _end_cancelled(exchange: Exchange, send: Send) -> None:
    """Completes the response, so that a client that is still there does not wait for an answer."""
    request_id = request_id_in(exchange.message)
    error = error_response(request_id, REQUEST_CANCELLED, "Request cancelled")
    if not exchange.is_streaming:
        await _send_json(send, 200, error)
    else:
        event = b"" if request_id is None else b"event: message\r\ndata: %b\r\n\r\n" % error
        await send({"type": "http.response.body", "body": event})


async def _send_json(send: Send, status: int, body: bytes) -> None:
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
