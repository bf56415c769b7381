"""The web application. A new router is one line in `create_app`, and its routes take a `CurrentCaller`."""

import math
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.responses import JSONResponse
from mcp.server.transport_security import RequestBodyLimitMiddleware

from sqlward import __version__
from sqlward.errors import NOT_FOUND, UNAUTHENTICATED, Refusal
from sqlward.gateway import Gateway
from sqlward.policy.callers import Caller
from sqlward.results.reply import Reply
from sqlward.serve.auth import Authenticator
from sqlward.serve.calls import MAX_MESSAGE_BYTES, SERVER_NAME
from sqlward.serve.claims import INSUFFICIENT_SCOPE
from sqlward.serve.viewing import VIEW_AS_HEADER, viewed_as

MCP_PATH = "/mcp"
_METADATA_PATH = "/.well-known/oauth-protected-resource"

metadata = APIRouter(include_in_schema=False)


def create_app(gateway: Gateway, authenticator: Authenticator) -> FastAPI:
    from sqlward.serve import changes, console, operations, rest

    app = FastAPI(title=SERVER_NAME, version=__version__, openapi_url=None)
    app.state.gateway = gateway
    app.state.authenticator = authenticator
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_MESSAGE_BYTES)
    app.exception_handler(Refusal)(render_refusal)
    app.exception_handler(404)(_render_not_found)
    app.include_router(metadata)
    app.include_router(operations.router)
    rest.add_rest(app)
    app.include_router(changes.router)
    app.include_router(console.router)
    return app


async def _current_caller(request: Request) -> Caller:
    authenticator: Authenticator = request.app.state.authenticator
    caller = await authenticator.caller(request.headers.get("authorization", "").encode("latin-1"))
    return viewed_as(caller, request.headers.get(VIEW_AS_HEADER), request.app.state.gateway.config)


CurrentCaller = Annotated[Caller, Depends(_current_caller)]


async def render_refusal(request: Request, refusal: Refusal) -> JSONResponse:
    headers = {}
    if refusal.code in (UNAUTHENTICATED, INSUFFICIENT_SCOPE):
        headers["WWW-Authenticate"] = _challenge(request, refusal)
    if refusal.retry_after is not None:
        headers["Retry-After"] = str(math.ceil(refusal.retry_after))
    return JSONResponse(Reply(refusal, True).envelope, refusal.code.status, headers)


async def _render_not_found(request: Request, error: Exception) -> JSONResponse:
    return await render_refusal(request, Refusal(NOT_FOUND, "Nothing is served here.", f"MCP is at {MCP_PATH}."))


def _challenge(request: Request, refusal: Refusal) -> str:
    fields = {}
    if refusal.code == INSUFFICIENT_SCOPE:
        fields["error"] = "insufficient_scope"
    elif request.headers.get("authorization", "").lower().startswith("bearer "):
        fields["error"] = "invalid_token"  # RFC 6750 names no error when no token was sent
    jwt = request.app.state.gateway.config.jwt
    if jwt is not None and jwt.scopes:
        fields["scope"] = " ".join(jwt.scopes)
    fields["resource_metadata"] = f"{_base_url(request)}{_METADATA_PATH}{MCP_PATH}"
    return "Bearer " + ", ".join(f'{name}="{value}"' for name, value in fields.items())


def _base_url(request: Request) -> str:
    return request.app.state.gateway.config.http.public_url or f"http://{request.headers['host']}"


@metadata.get(_METADATA_PATH)
@metadata.get(_METADATA_PATH + MCP_PATH)
async def describe_protected_resource(request: Request) -> dict[str, Any]:
    """RFC 9728: where a client gets a token for this server."""
    if not request.app.state.authenticator.is_required:
        raise Refusal(NOT_FOUND, "This server asks for no token.", f"Connect to {MCP_PATH} without one.")
    described: dict[str, Any] = {
        "resource": _base_url(request) + MCP_PATH,
        "resource_name": SERVER_NAME,
        "bearer_methods_supported": ["header"],
    }
    if jwt := request.app.state.gateway.config.jwt:
        if jwt.issuer.startswith(("https://", "http://")):  # a bare name tells a client nowhere to go
            described["authorization_servers"] = [jwt.issuer]
        if jwt.scopes:
            described["scopes_supported"] = jwt.scopes
    return described
