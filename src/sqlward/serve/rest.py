"""Every tool over plain HTTP. The gateway checks each body, as it checks an MCP call; see openapi.py for the models."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import orjson
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError

from sqlward.errors import INVALID_ARGUMENT, Code, Refusal
from sqlward.gateway import Gateway
from sqlward.policy.callers import Caller
from sqlward.results.reply import Reply
from sqlward.serve.app import CurrentCaller, render_refusal
from sqlward.serve.charts import chart_fields
from sqlward.serve.disconnects import while_connected
from sqlward.tools.confirm import SECOND_CALL
from sqlward.tools.search import SEARCH_DATA

METHOD_NOT_ALLOWED = Code("method_not_allowed", 405, "The route does not take that HTTP method.")

_SPEC_KEYS = ("name", "description", "input_schema", "category", "read_only", "destructive", "idempotent")

router = APIRouter(prefix="/mcp/v1", tags=["tools"])


def documented(body: str | None, answer: str) -> dict[str, Any]:
    """A route's part of the OpenAPI document, with its models by name."""

    def content(model: str) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{model}"}}}}

    described: dict[str, Any] = {"responses": {"200": content(answer)}}
    return described | ({"requestBody": content(body) | {"required": True}} if body else {})


def add_rest(app: FastAPI) -> None:
    from sqlward.serve import api_docs, ask

    app.include_router(router)
    app.include_router(ask.router)
    app.include_router(api_docs.router)
    app.exception_handler(RequestValidationError)(_render_bad_parameter)
    app.exception_handler(Refusal)(_render_raised)
    app.exception_handler(400)(_render_bad_body)
    app.exception_handler(405)(_render_wrong_method)


@router.post("/search", operation_id="search", openapi_extra=documented("SearchRequest", "SearchResponse"))
async def search(request: Request, caller: CurrentCaller) -> Response:
    """Query, refine, explain, suggest, visualize or roll back, without SQL."""
    gateway: Gateway = request.app.state.gateway
    arguments = await read_body(request)
    if len(gateway.databases) > 1 and not arguments.get("database"):
        arguments["database"] = await database_of_session(gateway, caller, arguments)
    reply = await while_connected(request, gateway.invoke(SEARCH_DATA.name, arguments, caller, as_json=True))
    return await respond(request, reply, arguments)


@router.get("/tools", operation_id="listTools", openapi_extra=documented(None, "ToolList"))
async def list_tools(request: Request, caller: CurrentCaller) -> Response:
    """The tools that this caller has, each with the JSON Schema of its arguments."""
    specs = map(asdict, await request.app.state.gateway.describe_tools(caller))
    tools = [{key: spec[key] for key in _SPEC_KEYS} for spec in specs]
    return Response(orjson.dumps({"tools": tools}), media_type="application/json")


@router.post("/tools/{name}", operation_id="callTool", openapi_extra=documented("Arguments", "SearchResponse"))
async def call_tool(name: str, request: Request, caller: CurrentCaller) -> Response:
    """Run one tool. The body holds its arguments."""
    arguments = await read_body(request)
    call = request.app.state.gateway.invoke(name, arguments, caller, as_json=True, confirm=SECOND_CALL)
    return await respond(request, await while_connected(request, call), arguments)


async def read_body(request: Request) -> dict[str, Any]:
    try:
        body = orjson.loads((await request.body()).removeprefix(b"\xef\xbb\xbf") or b"{}")
    except orjson.JSONDecodeError as error:
        message = f"The body is not JSON: {error.msg}, at line {error.lineno}, column {error.colno}."
        raise Refusal(INVALID_ARGUMENT, message, "Send one JSON object, in UTF-8.") from None
    if not isinstance(body, dict):
        raise Refusal(INVALID_ARGUMENT, "The body is not a JSON object.", "Give the arguments by name.")
    return body


async def database_of_session(gateway: Gateway, caller: Caller, arguments: Mapping[str, Any]) -> str | None:
    from sqlward.intent.sessions import Kind, find

    kind: Kind = "cursor" if arguments.get("cursor") else "session"
    name = arguments.get("cursor") or arguments.get("session_id")
    with suppress(Refusal):  # the call itself will report it
        if isinstance(name, str) and (found := await find(gateway.deployment.store, caller, kind, name)):
            return found.database
    return None


async def respond(request: Request, reply: Reply, arguments: Mapping[str, Any]) -> Response:
    """The envelope, with `status`, `session_id` and `meta` beside its own keys."""
    envelope, given = reply.envelope, arguments.get("session_id")
    added = {
        "status": "success" if reply.success else "error",
        "session_id": envelope.get("metadata", {}).get("session_id") or (given if isinstance(given, str) else None),
        "meta": {"exec_time_ms": envelope.get("execution_time_ms", 0), "row_count": envelope.get("row_count", 0)},
    }
    status, headers = 200, {}
    if refusal := reply.refusal:
        plain = await render_refusal(request, refusal)
        status, headers = plain.status_code, {k: v for k, v in plain.headers.items() if not k.startswith("content-")}
    else:
        added |= await chart_fields(reply)
    if reply.calls_remaining is not None:
        headers["X-RateLimit-Remaining"] = str(reply.calls_remaining)
    return Response(orjson.dumps(envelope | added), status, headers, "application/json")


async def _render_raised(request: Request, refusal: Refusal) -> Response:
    if request.url.path.startswith(router.prefix):
        return await respond(request, Reply(refusal, True), {})
    return await render_refusal(request, refusal)


async def _render_bad_body(request: Request, error: Exception) -> Response:
    return await _render_raised(request, Refusal(INVALID_ARGUMENT, "The body is not JSON.", "Send one JSON object."))


async def _render_bad_parameter(request: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    message = f"{first['loc'][-1]}: {first['msg']}."
    return await render_refusal(request, Refusal(INVALID_ARGUMENT, message, "See /docs for what the route takes."))


async def _render_wrong_method(request: Request, error: Any) -> Response:
    refusal = Refusal(METHOD_NOT_ALLOWED, f"This route takes no {request.method}.", "See /docs for what it takes.")
    response = await render_refusal(request, refusal)
    response.headers.update(error.headers or {})
    return response
