"""Puts a tool's question to the person behind an MCP client, in either era of the protocol."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from sqlward.tools.confirm import Confirm, Consent, Question

Context = ServerRequestContext[Any, Any]
Elicit = Callable[[types.ElicitRequestFormParams], Awaitable[types.ElicitResult]]
"""Sends a request to a client of the handshake era, and waits for its response."""

_FIELD = "confirm"
# A form with no field is one that some clients accept without asking anybody.
_FORM = {
    "type": "object",
    "properties": {_FIELD: {"type": "boolean", "title": "Apply this change"}},
    "required": [_FIELD],
}
_PATIENCE_SECONDS = 600


def shows_forms(capabilities: types.ClientCapabilities | None) -> bool:
    declared = capabilities.elicitation if capabilities else None
    return declared is not None and (declared.form is not None or declared.url is None)


def elicit_in_session(context: Context) -> Elicit | None:
    session = context.session
    if not (shows_forms(session.client_capabilities) and session.can_send_request):
        return None
    return lambda form: session.elicit_form(form.message, form.requested_schema, context.request_id)


class Asking:
    """For one call. A modern client is sent the question as the call's result, and repeats the call with the answer."""

    def __init__(self, context: Context, params: types.CallToolRequestParams, elicit: Elicit | None) -> None:
        self.result: types.InputRequiredResult | None = None
        self.confirm: Confirm | None = None
        self._elicit = elicit
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            self.confirm = Confirm(self._ask_now) if elicit else None
        elif shows_forms(context.session.client_capabilities):
            response = (params.input_responses or {}).get(_FIELD)
            is_answered = params.request_state is not None and isinstance(response, types.ElicitResult)
            consent = Consent(params.request_state or "", _is_given(response)) if is_answered else None
            self.confirm = Confirm(self._ask_later, consent)

    async def _ask_now(self, question: Question) -> bool | None:
        assert self._elicit
        with suppress(MCPError, ValidationError, TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return _is_given(await self._elicit(_form(question)))
        return None

    async def _ask_later(self, question: Question) -> None:
        # The state is only a handle: what it stands for is in the store, tied to the caller and the arguments.
        request = types.ElicitRequest(params=_form(question))
        self.result = types.InputRequiredResult(input_requests={_FIELD: request}, request_state=question.id)


def _form(question: Question) -> types.ElicitRequestFormParams:
    return types.ElicitRequestFormParams(message=question.text, requested_schema=_FORM)


def _is_given(response: Any) -> bool | None:
    if response.action == "cancel":
        return None
    return response.action == "accept" and (response.content or {}).get(_FIELD) is True
