"""The MCP server: one handler for each method, the same on every transport and in every revision."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol

import anyio
import mcp_types as types
from mcp import MCPError
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.models import InitializationOptions
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.subscriptions import PromptsListChanged, ResourcesListChanged, ToolsListChanged

from sqlward import __version__
from sqlward.errors import Refusal
from sqlward.gateway import Gateway
from sqlward.policy.callers import Caller
from sqlward.serve import library
from sqlward.serve.asking import Asking, Elicit
from sqlward.serve.calls import REQUEST_CANCELLED, SERVER_NAME, Json, list_tools, outcome
from sqlward.serve.tasks import cancel_once
from sqlward.tools.model import Call

Context = ServerRequestContext[Any, Any]
Change = ToolsListChanged | ResourcesListChanged | PromptsListChanged
_CHANGES: tuple[Change, ...] = ToolsListChanged(), ResourcesListChanged(), PromptsListChanged()


class Peer(Protocol):
    """The client that sent a message, as its transport knows it."""

    async def caller(self) -> Caller:
        """Who it is under the config now in force. Raises Refusal once it is nobody."""

    def accepted(self, params: Any, task: asyncio.Task[Any]) -> None:
        """The SDK has checked this `tools/call`, and `task` is answering it."""

    def elicitor(self, context: Context) -> Elicit | None:
        """The way to ask a client of the handshake era, if it can be asked."""

    def session(self) -> AbstractContextManager[bool]:
        """Spans a session of the handshake era. Gives False if that session is already open."""


class McpServer(Server[Any]):
    def __init__(self, gateway: Gateway, peer_of: Callable[[Context], Peer]) -> None:
        super().__init__(
            SERVER_NAME,
            version=__version__,
            # No tool mirrors an argument in a header; without this the SDK lists the tools on every call to find out.
            get_tool_input_schema=lambda name: None,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_subscriptions_listen=self._listen,
            on_list_resources=self._as_call("resources/list", library.list_resources),
            on_list_resource_templates=self._as_call("resources/templates/list", library.list_templates),
            on_read_resource=self._as_call("resources/read", library.read_resource),
            on_list_prompts=self._as_call("prompts/list", library.list_prompts),
            on_get_prompt=self._as_call("prompts/get", library.get_prompt),
            on_completion=self._as_call("completion/complete", library.complete),
        )
        self.add_notification_handler("notifications/initialized", types.NotificationParams, self._follow_session)
        self.add_request_handler("logging/setLevel", types.SetLevelRequestParams, _set_log_level)
        self.middleware.clear()  # its tracing would see only the few calls that do not take the direct path
        self.extensions["io.modelcontextprotocol/ui"] = {}
        self._gateway = gateway
        self._peer_of = peer_of
        self._reloaded = asyncio.Event()
        gateway.on_reload.append(self._announce_reload)

    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        changes = NotificationOptions(tools_changed=True, resources_changed=True, prompts_changed=True)
        return super().create_initialization_options(changes)

    async def _caller(self, context: Context) -> Caller:
        try:
            return await self._peer_of(context).caller()
        except Refusal as refusal:
            raise MCPError(types.INVALID_REQUEST, f"{refusal.message} {refusal.hint}") from None

    async def _tools(self, context: Context) -> list[Json]:
        caller = await self._caller(context)
        described = await _result_of(asyncio.create_task(self._gateway.describe_tools(caller)))
        schemas = {tool.name: tool.input_schema for tool in described}
        listed = list_tools(self._gateway, caller)
        return [tool | {"inputSchema": schemas.get(tool["name"], tool["inputSchema"])} for tool in listed]

    async def _list_tools(self, context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        if params is not None and params.cursor:
            raise MCPError(types.INVALID_PARAMS, "Unknown cursor: the tool list has one page.")
        return types.ListToolsResult.model_validate({"tools": await self._tools(context)})

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        caller = await self._caller(context)
        peer = self._peer_of(context)
        asking = Asking(context, params, peer.elicitor(context))
        invoking = self._gateway.invoke(params.name, params.arguments or {}, caller, confirm=asking.confirm)
        peer.accepted(context.params, task := asyncio.create_task(invoking))
        response = outcome(await _result_of(task))
        if asking.result:
            return asking.result
        if "error" in response:
            raise MCPError(**response["error"])
        return types.CallToolResult.model_validate(response["result"])

    def _as_call[P, T](
        self, method: str, work: Callable[[Call, P], Awaitable[T]]
    ) -> Callable[[Context, P], Awaitable[T]]:
        """A handler that is limited and audited like a tool call."""

        async def handle(context: Context, params: P) -> T:
            performing = self._gateway.perform(method, "schema", await self._caller(context), lambda c: work(c, params))
            try:
                return await _result_of(asyncio.create_task(performing))
            except Refusal as refusal:
                raise library.as_error(refusal, params) from None

        return handle

    def _announce_reload(self) -> None:
        self._reloaded.set()
        self._reloaded = asyncio.Event()

    async def changes(self, peer: Peer) -> AsyncIterator[Change]:
        """After each reload, the lists of this client's that it changed or left in doubt."""
        shown: dict[Change, object] | None = None
        while True:
            reloaded = self._reloaded
            try:
                caller = await peer.caller()
                resources, prompts = self._gateway.library(caller).outline()
                lists: list[object] = [list_tools(self._gateway, caller), resources, prompts]
            except Refusal:  # the token that opened a session can expire while the client goes on with a new one
                lists = [None, *list(shown.values())[1:]] if shown else [None] * 3
            now = dict(zip(_CHANGES, lists, strict=True))
            for change, listed in now.items():
                if shown is not None and (listed != shown[change] or (listed is None and change == ToolsListChanged())):
                    yield change
            shown = now
            await reloaded.wait()

    async def _follow_session(self, context: Context, params: types.NotificationParams) -> None:
        """Runs from the end of the handshake until the SDK cancels it, at the end of the session."""
        with self._peer_of(context).session() as is_new:
            if is_new:
                senders = {
                    ToolsListChanged: context.session.send_tool_list_changed,
                    ResourcesListChanged: context.session.send_resource_list_changed,
                    PromptsListChanged: context.session.send_prompt_list_changed,
                }
                async for change in self.changes(self._peer_of(context)):
                    await senders[type(change)]()

    async def _listen(
        self, context: Context, params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        bus = InMemorySubscriptionBus()  # one for each listener, as each caller has a list of its own

        async def publish() -> None:
            async for change in self.changes(self._peer_of(context)):
                await bus.publish(change)

        publisher = asyncio.create_task(publish())
        try:
            return await ListenHandler(bus)(context, params)
        finally:
            publisher.cancel()


async def _result_of[T](task: asyncio.Task[T]) -> T:
    """The SDK's cancel scopes cancel again at every await, which would leave the engine no time to stop its query."""
    try:
        await asyncio.wait([task])
    finally:
        if not task.done():
            cancel_once(task)
            with anyio.CancelScope(shield=True):
                await asyncio.wait([task])
    if task.cancelled():
        raise MCPError(REQUEST_CANCELLED, "Request cancelled")
    return task.result()


async def _set_log_level(context: Context, params: object) -> types.EmptyResult:
    """Every level is honoured, as no log message is ever sent to a client."""
    return types.EmptyResult()
