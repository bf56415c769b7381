"""The routes for questions in plain language."""

from typing import Any

from fastapi import APIRouter, Request, Response

from sqlward.serve.app import CurrentCaller
from sqlward.serve.disconnects import while_connected
from sqlward.serve.rest import documented, read_body, respond

router = APIRouter(prefix="/mcp/v1", tags=["ask"])


@router.post("/ask", operation_id="ask", openapi_extra=documented("AskRequest", "SearchResponse"))
async def ask(request: Request, caller: CurrentCaller) -> Response:
    """Have the configured model turn a question into an intent, and run it. `metadata.reading` says how it was read."""
    from sqlward.ask.asking import ask

    arguments = await read_body(request)
    reply = await while_connected(request, ask(request.app.state.gateway, caller, arguments))
    return await respond(request, reply, arguments)


@router.get("/ask", operation_id="askStatus", response_model=None, openapi_extra=documented(None, "AskStatus"))
async def ask_status(request: Request, caller: CurrentCaller) -> dict[str, Any]:
    """Whether a model is configured, and if not, how to set one."""
    from sqlward.ask.endpoint import HOW_TO_CONFIGURE, configured_model

    model = configured_model(request.app.state.gateway.config)
    return {"configured": True, "model": model.model} if model else {"configured": False, "hint": HOW_TO_CONFIGURE}
