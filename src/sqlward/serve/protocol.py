"""The MCP server: one handler for each method, the same on every transport and in every revision."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol

import anyio
import mcp_types as types
from mcp import MCPError
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.models import InitializationOptions
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from sqlward import __version__
from sqlward.errors import Refusal
from sqlward.gateway import Gateway
from sqlward.policy.callers import Caller
from sqlward.serve.calls import REQUEST_CANCELLED, SERVER_NAME, Json, list_tools, outcome
from sqlward.serve.tasks import cancel_once

Context = ServerRequestContext[Any, Any]


class Peer(Protocol):
    """The client that sent a message, as its transport knows it."""

    async def caller(self) -> Caller:
        """Who it is under the config now in force. Raises Refusal once it is nobody."""

    def accepted(self, params: Any, task: asyncio.Task[Any]) -> None:
        """The SDK has checked this `tools/call`, and `task` is answering it."""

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
            on_list_resources=_list_resources,
            on_list_resource_templates=_list_resource_templates,
            on_read_resource=_read_resource,
            on_list_prompts=_list_prompts,
            on_get_prompt=_get_prompt,
            on_completion=_complete,
        )
        self.add_notification_handler("notifications/initialized", types.NotificationParams, self._follow_session)
        self.add_request_handler("logging/setLevel", types.SetLevelRequestParams, _set_log_level)
        self.middleware.clear()  # its tracing would see only the few calls that do not take the direct path
        self._gateway = gateway
        self._peer_of = peer_of
        self._reloaded = asyncio.Event()
        gateway.on_reload.append(self._announce_reload)

    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        return super().create_initialization_options(NotificationOptions(tools_changed=True))

    async def _caller(self, context: Context) -> Caller:
        try:
            return await self._peer_of(context).caller()
        except Refusal as refusal:
            raise MCPError(types.INVALID_REQUEST, f"{refusal.message} {refusal.hint}") from None

    async def _tools(self, context: Context) -> list[Json]:
        return list_tools(self._gateway, await self._caller(context))

    async def _list_tools(self, context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        if params is not None and params.cursor:
            raise MCPError(types.INVALID_PARAMS, "Unknown cursor: the tool list has one page.")
        return types.ListToolsResult.model_validate({"tools": await self._tools(context)})

    async def _call_tool(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        caller = await self._caller(context)
        # The SDK's cancel scopes cancel again at every await, which would leave the engine no time to stop its query.
        task = asyncio.create_task(self._gateway.invoke(params.name, params.arguments or {}, caller))
        self._peer_of(context).accepted(context.params, task)
        try:
            await asyncio.wait([task])
        finally:
            if not task.done():
                cancel_once(task)
                with anyio.CancelScope(shield=True):
                    await asyncio.wait([task])
        if task.cancelled():
            raise MCPError(REQUEST_CANCELLED, "Request cancelled")
        response = outcome(task.result())
        if "error" in response:
            raise MCPError(**response["error"])
        return types.CallToolResult.model_validate(response["result"])

    def _announce_reload(self) -> None:
        self._reloaded.set()
        self._reloaded = asyncio.Event()

    async def _tool_changes(self, context: Context) -> AsyncIterator[None]:
        """Yields after each reload that changes this client's tools, or that leaves them in doubt."""
        shown, first = None, True
        while True:
            reloaded = self._reloaded
            try:
                tools = await self._tools(context)
            except MCPError:  # the token that opened a session can expire while the client goes on with a new one
                tools = None
            if not first and (tools is None or tools != shown):
                yield
            shown, first = tools, False
            await reloaded.wait()

    async def _follow_session(self, context: Context, params: types.NotificationParams) -> None:
        """Runs from the end of the handshake until the SDK cancels it, at the end of the session."""
        with self._peer_of(context).session() as is_new:
            if is_new:
                async for _ in self._tool_changes(context):
                    await context.session.send_tool_list_changed()

    async def _listen(
        self, context: Context, params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        bus = InMemorySubscriptionBus()  # one for each listener, as each caller has a list of its own

        async def publish() -> None:
            async for _ in self._tool_changes(context):
                await bus.publish(ToolsListChanged())

        publisher = asyncio.create_task(publish())
        try:
            return await ListenHandler(bus)(context, params)
        finally:
            publisher.cancel()


async def _set_log_level(context: Context, params: object) -> types.EmptyResult:
    """Every level is honoured, as no log message is ever sent to a client."""
    return types.EmptyResult()


async def _list_resources(context: Context, params: object) -> types.ListResourcesResult:
    return types.ListResourcesResult(resources=[])


async def _list_resource_templates(context: Context, params: object) -> types.ListResourceTemplatesResult:
    return types.ListResourceTemplatesResult(resource_templates=[])


async def _read_resource(context: Context, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
    raise MCPError(types.INVALID_PARAMS, "Resource not found", {"uri": params.uri})


async def _list_prompts(context: Context, params: object) -> types.ListPromptsResult:
    return types.ListPromptsResult(prompts=[])


async def _get_prompt(context: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
    raise MCPError(types.INVALID_PARAMS, "Prompt not found", {"name": params.name})


async def _complete(context: Context, params: types.CompleteRequestParams) -> types.CompleteResult:
    return types.CompleteResult(completion=types.Completion(values=[]))
