"""HTTP sessions of the handshake era, which no process owns.

A session's id says all that there is to know about it, so any worker or replica can serve it, also after a restart.
The store carries only what one request has to tell another: an ending, a cancellation, or a person's answer.
"""

import asyncio
import secrets
import time
from contextlib import suppress
from hashlib import blake2b
from typing import Any

import mcp_types as types
from pydantic import ValidationError

from sqlward.errors import Refusal
from sqlward.gateway import Gateway
from sqlward.serve.asking import shows_forms
from sqlward.state.store import Quota

_ASKS, _SILENT = "a", "s"  # whether its client can put a question to a person
_NONCE_CHARACTERS = 24
_ENDED_SECONDS = 7 * 24 * 3600
_MESSAGE_SECONDS = 5
_RECHECK_SECONDS = 1
_POLL_SECONDS = 0.1
_PAUSE_SECONDS = 10
_MOST_KEYS = 10_000
_LONGEST_ID = 200
_LONGEST_ANSWER = 2_000


def new_session(caller: str, initialize: dict[str, Any]) -> str:
    asks = False
    with suppress(ValidationError, KeyError, TypeError):
        asks = shows_forms(types.ClientCapabilities.model_validate(initialize["params"]["capabilities"]))
    return _sealed(caller, (_ASKS if asks else _SILENT) + secrets.token_hex(_NONCE_CHARACTERS // 2))


def can_be_asked(session: str) -> bool:
    return session.startswith(_ASKS)


def _sealed(caller: str, opening: str) -> str:
    """It needs no key: each request proves its caller, who gains nothing by making up a session of their own."""
    return opening + blake2b(f"{opening}{caller}".encode(errors="replace"), digest_size=12).hexdigest()


class Sessions:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._open_until: dict[tuple[str, str], float] = {}
        self._alone_until = 0.0

    def was_just_open(self, caller: str, session: str) -> bool:
        return self._open_until.get((caller, session), 0) > time.monotonic()

    async def is_open(self, caller: str, session: str) -> bool:
        if self.was_just_open(caller, session):
            return True
        if session != _sealed(caller, session[: 1 + _NONCE_CHARACTERS]):
            return False
        if len(self._open_until) >= _MOST_KEYS:
            self._open_until.clear()
        if await self._was_told(_key("ended", session)):
            return False
        self._open_until[caller, session] = time.monotonic() + _RECHECK_SECONDS
        return True

    async def end(self, caller: str, session: str) -> None:
        await self._put(caller, _key("ended", session), True, _ENDED_SECONDS)
        self._open_until.pop((caller, session), None)

    async def cancel(self, caller: str, session: str, request_id: types.RequestId) -> None:
        await self._put(caller, _key("cancelled", session, request_id), True, _MESSAGE_SECONDS)

    async def is_cancelled(self, session: str, request_id: types.RequestId) -> bool:
        return await self._was_told(_key("cancelled", session, request_id), once=True)

    async def pass_on(self, caller: str, session: str, request_id: types.RequestId, response: dict[str, Any]) -> None:
        """A client's response, for whichever process holds the stream on which it was asked."""
        result = response.get("result")
        is_usable = isinstance(result, dict) and len(str(result)) <= _LONGEST_ANSWER
        text = types.ElicitResult(action="cancel").model_dump_json()
        with suppress(ValidationError):
            text = types.ElicitResult.model_validate(result).model_dump_json() if is_usable else text
        await self._put(caller, _key("answer", session, request_id), text, 60)

    async def answer(self, session: str, request_id: str) -> types.ElicitResult:
        store, key = self._gateway.deployment.store, _key("answer", session, request_id)
        while (text := await store.get(key)) is None:  # noqa: ASYNC110 - another process may put it there
            await asyncio.sleep(_POLL_SECONDS)
        return types.ElicitResult.model_validate_json(text)

    async def _was_told(self, key: str, once: bool = False) -> bool:
        """Reads go on while the store is down, and do not each wait for it."""
        try:
            store = self._gateway.deployment.store
            if time.monotonic() >= self._alone_until and await store.get(key):
                return not once or bool(await store.take(key))
        except Refusal:
            self._alone_until = time.monotonic() + _PAUSE_SECONDS
        return False

    async def _put(self, caller: str, key: str, value: Any, seconds: float) -> None:
        quota = Quota(f"mcp:{seconds}:{caller}", _MOST_KEYS)
        await self._gateway.deployment.store.put(key, value, seconds, quota)


def _key(kind: str, session: str, request_id: types.RequestId = "") -> str:
    return f"mcp:1:{kind}:{session}:{ascii(request_id)[:_LONGEST_ID]}"
