"""What every HTTP request passes first: the Host and Origin checks, then the fork between MCP and the application."""

from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from sqlward.errors import INVALID_ARGUMENT, Refusal
from sqlward.gateway import Gateway
from sqlward.serve.app import MCP_PATH, create_app, render_refusal
from sqlward.serve.auth import Authenticator
from sqlward.serve.endpoint import McpEndpoint
from sqlward.serve.origins import OriginCheck

_MCP_PATHS = (MCP_PATH, f"{MCP_PATH}/")
# A proxy and this server could read different copies of these.
_SINGLE_HEADERS = (b"host", b"origin", b"authorization", b"mcp-session-id")


class Front:
    def __init__(self, gateway: Gateway, listening_on: str) -> None:
        self._gateway = gateway
        self._listening_on = listening_on
        self._authenticator = Authenticator(gateway)
        self.app = create_app(gateway, self._authenticator)
        self.mcp = McpEndpoint(gateway, self._authenticator)
        self._follow_config()
        gateway.on_reload.append(self._follow_config)

    def _follow_config(self) -> None:
        config = self._gateway.config.http
        self._origins = OriginCheck(config, self._listening_on)
        self._with_cors = CORSMiddleware(
            self._route,
            allow_origins=config.allowed_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Mcp-Session-Id", "WWW-Authenticate", "Retry-After", "X-RateLimit-Remaining"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        try:
            if len(headers) != len(scope["headers"]):
                _refuse_repeats([name for name, _ in scope["headers"]])
            self._origins.check(headers.get(b"host", b""), headers.get(b"origin"))
        except Refusal as refusal:
            await self._refuse(refusal, scope, receive, send)
        else:
            await (self._with_cors if b"origin" in headers else self._route)(scope, receive, send)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] not in _MCP_PATHS:
            await self.app(scope, receive, send)
            return
        # MCP goes round FastAPI, whose routing would cost more than the rest of a call.
        headers = dict(scope["headers"])
        try:
            caller = await self._authenticator.caller(headers.get(b"authorization"))
            if b"sqlward-view-as" in headers:
                raise Refusal(INVALID_ARGUMENT, "Viewing as a role is for REST alone.", "Call /mcp/v1/tools/NAME.")
        except Refusal as refusal:
            await self._refuse(refusal, scope, receive, send)
        else:
            await self.mcp.handle(scope, receive, send, headers, caller)

    async def _refuse(self, refusal: Refusal, scope: Scope, receive: Receive, send: Send) -> None:
        response = await render_refusal(Request({**scope, "app": self.app}), refusal)
        await response(scope, receive, send)


def _refuse_repeats(names: list[bytes]) -> None:
    for name in _SINGLE_HEADERS:
        if names.count(name) > 1:
            raise Refusal(INVALID_ARGUMENT, f"The {name.decode()} header is repeated.", "Send it once.")
