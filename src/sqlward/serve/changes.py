"""The routes by which changes are confirmed, rejected, listed and rolled back."""

import time
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from sqlward.changes import review
from sqlward.changes.answers import CONFIRM_PATH
from sqlward.gateway import Gateway
from sqlward.policy.callers import Caller
from sqlward.results.answer import Answer
from sqlward.results.reply import render_answer
from sqlward.serve.app import CurrentCaller
from sqlward.tools.model import Call

_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"description": "A refusal, in the error envelope."} for status in (400, 401, 403, 404, 409, 429, 503)
}

router = APIRouter(tags=["changes"], responses=_REFUSALS)


@router.post(CONFIRM_PATH)
async def confirm_change(change_id: str, request: Request, caller: CurrentCaller) -> Response:
    """Apply a change that you proposed over REST, once a person has seen its rows."""
    return await _answer(request, caller, "confirm_change", lambda call: review.decide_own(call, change_id, True))


@router.post("/mcp/v1/changes/{change_id}/reject")
async def withdraw_change(change_id: str, request: Request, caller: CurrentCaller) -> Response:
    """Drop a change that you proposed."""
    return await _answer(request, caller, "reject_change", lambda call: review.decide_own(call, change_id, False))


@router.get("/admin/changes")
async def list_changes(
    request: Request, caller: CurrentCaller, limit: Annotated[int, Query(ge=1, le=200)] = 50
) -> dict[str, Any]:
    """The changes that wait for a person, and the latest that were applied."""
    gateway: Gateway = request.app.state.gateway
    return await gateway.perform("list_changes", "administrative", caller, lambda c: review.list_changes(c, limit))


@router.post("/admin/changes/{change_id}/approve")
async def approve_change(change_id: str, request: Request, caller: CurrentCaller) -> Response:
    """Apply any caller's waiting change, under that caller's rules."""
    return await _answer(request, caller, "approve_change", lambda call: review.decide(call, change_id, True))


@router.post("/admin/changes/{change_id}/reject")
async def reject_change(change_id: str, request: Request, caller: CurrentCaller) -> Response:
    """Decline any caller's waiting change."""
    return await _answer(request, caller, "reject_change", lambda call: review.decide(call, change_id, False))


@router.post("/admin/changes/{change_id}/rollback")
async def roll_back_change(change_id: str, request: Request, caller: CurrentCaller) -> Response:
    """Undo any caller's change."""
    return await _answer(request, caller, "rollback_change", lambda call: review.roll_back_any(call, change_id))


async def _answer(request: Request, caller: Caller, label: str, work: Callable[[Call], Awaitable[Answer]]) -> Response:
    gateway: Gateway = request.app.state.gateway
    started = time.perf_counter()
    answer = await gateway.perform(label, "administrative" if "/admin/" in request.url.path else "query", caller, work)
    return Response(render_answer(answer, True, (time.perf_counter() - started) * 1000), media_type="application/json")
