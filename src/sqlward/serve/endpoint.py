"""MCP over streamable HTTP, for a request whose caller is known."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import mcp_types as types
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.subscriptions import PromptsListChanged, ResourcesListChanged, ToolsListChanged
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.types import Message, Receive, Scope, Send

from sqlward.errors import Refusal
from sqlward.gateway import Gateway
from sqlward.policy.callers import Caller
from sqlward.serve.asking import Elicit
from sqlward.serve.auth import Authenticator
from sqlward.serve.calls import (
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
from sqlward.serve.responses import event, parse, read_body, send_json, send_part, start_stream
from sqlward.serve.sessions import Sessions, can_be_asked, new_session
from sqlward.serve.tasks import cancel_once

_EXCHANGE = "sqlward.exchange"
# Every header on which the SDK's verdict on a call depends.
_JUDGED_HEADERS = frozenset({b"accept", b"content-type", b"mcp-protocol-version", b"mcp-method", b"mcp-name"})
_WITH_SESSIONS = frozenset({None, *(version.encode() for version in HANDSHAKE_PROTOCOL_VERSIONS)})
_LISTS = {ToolsListChanged: "tools", ResourcesListChanged: "resources", PromptsListChanged: "prompts"}
# Watching for a disconnect costs a task, which most calls are too quick to need.
_WATCH_AFTER_SECONDS = 0.05
_POLL_SECONDS = 0.25
_PING_SECONDS = 15


@dataclass(eq=False, slots=True)
class Exchange:
    """One HTTP request under way, and the peer that the SDK's handlers see."""

    endpoint: McpEndpoint
    task: asyncio.Task[Any]
    send: Send
    authorization: bytes | None
    name: str  # the caller's
    headers: tuple[tuple[bytes, bytes], ...]
    session_id: str | None = None
    message: Any = None
    call: PlainCall | None = None
    helpers: list[asyncio.Task[Any]] = field(default_factory=list)  # tasks that must end with it
    is_listening: bool = False  # for changes, which has no end of its own
    is_streaming: bool = False
    has_ended: bool = False

    async def caller(self) -> Caller:
        return await self.endpoint.authenticator.caller(self.authorization)

    def accepted(self, params: Any, task: asyncio.Task[Any]) -> None:
        if self.call is not None:
            self.endpoint.precedents.add(self.call, self.headers)
        self.helpers.append(task)
        if self.has_ended:
            cancel_once(task)

    def elicitor(self, context: Context) -> Elicit | None:
        return self._elicit if self.session_id and can_be_asked(self.session_id) else None

    def session(self) -> AbstractContextManager[bool]:
        return nullcontext(False)  # changes are told on a GET stream, by whichever process holds it

    def start(self, helper: Coroutine[Any, Any, None]) -> None:
        self.helpers.append(asyncio.create_task(helper))

    def watch(self, receive: Receive | None) -> None:
        if receive:
            self.start(self._cancel_on_disconnect(receive))
        if self.session_id:
            self.start(self._cancel_when_told(self.session_id))

    async def _cancel_on_disconnect(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        cancel_once(self.task)

    async def _cancel_when_told(self, session_id: str) -> None:
        """The cancellation, or the end of the session, may have reached another process."""
        sessions, request_id = self.endpoint.sessions, request_id_in(self.message)
        while True:
            await asyncio.sleep(_PING_SECONDS if self.is_listening else _POLL_SECONDS)
            is_cancelled = request_id is not None and await sessions.is_cancelled(session_id, request_id)
            if is_cancelled or not await sessions.is_open(self.name, session_id):
                cancel_once(self.task)
                return
            if self.is_listening:
                await send_part(self.send, b": ping\r\n\r\n")

    async def _elicit(self, form: types.ElicitRequestFormParams) -> types.ElicitResult:
        assert self.session_id
        while not self.is_streaming:  # noqa: ASYNC110 - the SDK starts the response in a task of its own
            await asyncio.sleep(0.001)
        request_id = secrets.token_hex(16)
        params = form.model_dump(by_alias=True, exclude_none=True)
        await send_part(self.send, event({"id": request_id, "method": "elicitation/create", "params": params}))
        return await self.endpoint.sessions.answer(self.session_id, request_id)


class McpEndpoint:
    """The SDK runs without sessions, so that no request depends on the process that served an earlier one."""

    def __init__(self, gateway: Gateway, authenticator: Authenticator) -> None:
        self._gateway = gateway
        self.authenticator = authenticator
        self.precedents = Precedents()
        self.sessions = Sessions(gateway)
        self._server = McpServer(gateway, _exchange_of)
        self._manager = StreamableHTTPSessionManager(self._server, stateless=True)
        self._exchanges: set[Exchange] = set()
        gateway.on_reload.append(self._cut_off_revoked)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._manager.run():
            yield

    async def finish(self, seconds: float) -> None:
        """Closes every stream of changes, and gives the calls under way so long to end before it cancels them."""
        deadline = time.monotonic() + seconds
        while self._exchanges:
            for exchange in self._exchanges:
                if exchange.is_listening or time.monotonic() > deadline:
                    cancel_once(exchange.task)
            await asyncio.wait([exchange.task for exchange in self._exchanges], timeout=_POLL_SECONDS)

    async def handle(
        self, scope: Scope, receive: Receive, send: Send, headers: dict[bytes, bytes], caller: Caller
    ) -> None:
        task = asyncio.current_task()
        assert task is not None
        judged = tuple([header for header in scope["headers"] if header[0] in _JUDGED_HEADERS])
        exchange = Exchange(self, task, send, headers.get(b"authorization"), caller.name, judged)
        self._exchanges.add(exchange)
        timer = None
        try:
            body = await read_body(receive)
            if body is None:
                await send_json(send, 413, error_response(None, types.INVALID_REQUEST, TOO_LONG))
                return
            exchange.message = parse(body) if scope["method"] == "POST" else None
            call = exchange.call = plain_call(exchange.message)
            if headers.get(b"mcp-protocol-version") in _WITH_SESSIONS:
                session_id = headers.get(b"mcp-session-id", b"").decode("latin-1")
                if call and self.sessions.was_just_open(caller.name, session_id):
                    exchange.session_id = session_id
                elif await self._serve_session(exchange, session_id, scope["method"], receive):
                    return
            is_direct = call and self.precedents.cover(call, judged)
            timer = task.get_loop().call_later(_WATCH_AFTER_SECONDS, exchange.watch, receive if is_direct else None)
            if call and is_direct:
                await send_json(send, 200, await call.answer(self._gateway, caller))
            else:
                await self._pass_to_sdk(exchange, scope, body, receive)
        except asyncio.CancelledError:
            await _end_cancelled(exchange)
        finally:
            if timer:
                timer.cancel()
            exchange.has_ended = True
            self._exchanges.remove(exchange)
            for helper in exchange.helpers:
                cancel_once(helper)

    async def _serve_session(self, exchange: Exchange, session_id: str, method: str, receive: Receive) -> bool:
        """What only a session makes possible. Returns whether the request has been answered."""
        message, name = exchange.message, exchange.name
        if method not in ("GET", "DELETE") and (type(message) is not dict or message.get("method") == "initialize"):
            return False
        if not session_id:
            return await _refuse(exchange, 400, "Bad Request: Missing session ID")
        if not await self.sessions.is_open(name, session_id):
            return await _refuse(exchange, 404, "Session not found")
        exchange.session_id = session_id
        try:
            if method == "GET":
                await self._tell_changes(exchange, receive)
            elif method == "DELETE":
                self._cancel(exchange)
                await self.sessions.end(name, session_id)
                await send_json(exchange.send, 200, b"")
            elif (request_id := cancelled_id(message)) is not None:
                if not self._cancel(exchange, request_id):
                    await self.sessions.cancel(name, session_id, request_id)
            elif "method" not in message and (request_id := request_id_in(message)) is not None:
                await self.sessions.pass_on(name, session_id, request_id, message)
        except Refusal as refusal:
            return await _refuse(exchange, refusal.code.status, f"{refusal.message} {refusal.hint}")
        return method != "POST"

    async def _tell_changes(self, exchange: Exchange, receive: Receive) -> None:
        accepted = dict(exchange.headers).get(b"accept", b"")
        if not any(kind in accepted for kind in (b"text/event-stream", b"text/*", b"*/*")):
            await _refuse(exchange, 406, "Not Acceptable: Client must accept text/event-stream")
            return
        for other in self._exchanges:
            if other.is_listening and other.session_id == exchange.session_id:
                cancel_once(other.task)
        exchange.is_listening = exchange.is_streaming = True
        await start_stream(exchange.send)
        exchange.watch(receive)
        async for change in self._server.changes(exchange):
            await send_part(exchange.send, event({"method": f"notifications/{_LISTS[type(change)]}/list_changed"}))

    async def _pass_to_sdk(self, exchange: Exchange, scope: Scope, body: bytes, receive: Receive) -> None:
        unread: list[Message] = [{"type": "http.request", "body": body}]
        method = exchange.message.get("method") if type(exchange.message) is dict else None
        exchange.is_listening = method == "subscriptions/listen" and not exchange.session_id
        is_complete = False

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def forward(message: Message) -> None:
            nonlocal is_complete
            if method == "initialize" and message.get("status") == 200:
                session_id = new_session(exchange.name, exchange.message).encode()
                message = {**message, "headers": [*message["headers"], (b"mcp-session-id", session_id)]}
            exchange.is_streaming = True
            is_complete = message["type"] == "http.response.body" and not message.get("more_body")
            await exchange.send(message)

        try:
            await self._manager.handle_request({**scope, _EXCHANGE: exchange}, replay, forward)
        except asyncio.CancelledError:
            if not is_complete:
                raise

    def _cancel(self, asker: Exchange, request_id: types.RequestId | None = None) -> bool:
        """That request of the asker's session, or else all of them. Returns whether this process had any."""
        others = [other for other in self._exchanges if other.session_id == asker.session_id and other is not asker]
        found = [other for other in others if request_id in (None, request_id_in(other.message))]
        for other in found:
            cancel_once(other.task)
        return bool(found)

    def _cut_off_revoked(self) -> None:
        async def recheck(exchange: Exchange) -> None:
            try:
                is_same = (await exchange.caller()).name == exchange.name
            except Refusal:
                is_same = False
            if not is_same:
                cancel_once(exchange.task)

        for exchange in self._exchanges:
            exchange.start(recheck(exchange))


def _exchange_of(context: Context) -> Exchange:
    assert context.request is not None
    exchange: Exchange = context.request.scope[_EXCHANGE]
    return exchange


async def _refuse(exchange: Exchange, status: int, message: str) -> bool:
    await send_json(
        exchange.send, status, error_response(request_id_in(exchange.message), types.INVALID_REQUEST, message)
    )
    return True


async def _end_cancelled(exchange: Exchange) -> None:
    """Completes the response, so that a client that is still there does not wait for an answer."""
    request_id = request_id_in(exchange.message)
    error = error_response(request_id, REQUEST_CANCELLED, "Request cancelled")
    if not exchange.is_streaming:
        await send_json(exchange.send, 200, error)
    else:
        await exchange.send({"type": "http.response.body", "body": b"" if request_id is None else event(error)})
