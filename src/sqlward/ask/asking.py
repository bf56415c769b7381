"""From a question to an answer: the model gives an intent, which runs as any other does."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sqlward.advice.search.finder import find
from sqlward.ask.brief import MOST_TARGETS, Brief, brief_for
from sqlward.ask.endpoint import ASK_NOT_CONFIGURED, HOW_TO_CONFIGURE, complete, configured_model
from sqlward.errors import INVALID_ARGUMENT, MASKED_COLUMN, UNKNOWN_COLUMN, UNKNOWN_TABLE, Code, Refusal
from sqlward.gateway import Gateway
from sqlward.intent import sessions
from sqlward.intent.clock import clock_for
from sqlward.intent.filters import Filter
from sqlward.intent.reading import invalid, plain
from sqlward.intent.request import read_intent
from sqlward.intent.running import current_targets
from sqlward.intent.sessions import Search
from sqlward.intent.targets import Target, Targets
from sqlward.intent.terms import FILTER_REQUIRED
from sqlward.policy.callers import Caller
from sqlward.results.reply import Reply
from sqlward.tools.model import Call
from sqlward.tools.params import Param, check_arguments
from sqlward.tools.search import SEARCH_DATA, SESSION_ID, TIMEOUT_MS

NOT_UNDERSTOOD = Code("not_understood", 400, "The question could not be turned into an intent.")

_PARAMS = {
    param.name: param for param in (Param("question", required=True, maximum=1_000), SESSION_ID, Param("database"))
}
# These speak only of the request and the schema. A database's own error can quote a row, so it is not passed on.
_SAFE_TO_REPEAT = (INVALID_ARGUMENT, UNKNOWN_TABLE, UNKNOWN_COLUMN, MASKED_COLUMN, FILTER_REQUIRED)
_THOUGHTS = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_LONGEST_ANSWER = 8_000


async def ask(gateway: Gateway, caller: Caller, arguments: Mapping[str, Any], *, as_json: bool = True) -> Reply:
    """Takes `question`, and optionally `session_id` and `database`. A refusal is returned, not raised."""
    try:
        conversation = _Conversation(gateway, caller, as_json, **check_arguments(_PARAMS, arguments))
        reply = await conversation.turn()
        if (refusal := reply.refusal) and refusal.code.status in (400, 403, 422) and refusal.code != NOT_UNDERSTOOD:
            conversation.correct(refusal)
            reply = await conversation.turn()
        return reply
    except Refusal as refusal:
        return Reply(refusal, as_json)


class _Conversation:
    def __init__(
        self, gateway: Gateway, caller: Caller, as_json: bool, question: str, session_id: str, database: str | None
    ) -> None:
        if not question.strip():
            raise invalid("question is empty.", "Ask something, such as: last month's sales by region.")
        if (model := configured_model(gateway.config)) is None:
            raise Refusal(ASK_NOT_CONFIGURED, "No language model is set up.", HOW_TO_CONFIGURE)
        self._gateway, self._caller, self._as_json, self._model = gateway, caller, as_json, model
        self._question = question.strip()
        self._search: dict[str, Any] = {"session_id": session_id, "database": database}
        self._brief: Brief | None = None

    async def turn(self) -> Reply:
        """What the model's answer leads to is returned; a failure before it answers is raised."""
        text = await self._gateway.perform("ask", "query", self._caller, self._consult)
        try:
            intent = _intent_in(text)
        except Refusal as refusal:
            return Reply(refusal, self._as_json)
        arguments = intent | self._search | {"action": "query", "timeout_ms": TIMEOUT_MS.maximum}
        return await self._gateway.invoke(SEARCH_DATA.name, arguments, self._caller, as_json=self._as_json)

    def correct(self, refusal: Refusal) -> None:
        assert self._brief
        cause = f"{refusal.message} {refusal.hint}" if refusal.code in _SAFE_TO_REPEAT else refusal.code.meaning
        self._brief.messages.append({"role": "user", "content": f"That failed: {cause}\nQuestion: {self._question}"})

    async def _consult(self, call: Call) -> str:
        self._brief = self._brief or await self._prepare(call)
        text = (await complete(self._model, self._brief.messages, self._brief.schema))[-_LONGEST_ANSWER:]
        self._brief.messages.append({"role": "assistant", "content": text})
        return text

    async def _prepare(self, call: Call) -> Brief:
        offer = call.deployment.registry.menu(call.caller).offer(SEARCH_DATA.name)
        session_id, database = self._search["session_id"], self._search["database"]
        last = await sessions.find(call.store, call.caller, "session", session_id) if session_id else None
        call.target = offer.database(database or (last and last.database))
        last = last if last and last.database == call.database.name else None
        self._search |= {"database": call.database.name, "scope": last and last.scope}
        targets = await _likely_targets(call, await current_targets(call), self._question, last)
        if not targets:
            raise Refusal(NOT_UNDERSTOOD, "You have no table to ask about.", "Ask an administrator for access.")
        clock = await clock_for(call, [Filter("", "=", "today")])
        return brief_for(self._question, targets, last and last.intent, clock.now)


async def _likely_targets(call: Call, targets: Targets, question: str, last: Search | None) -> list[Target]:
    every, first = targets.all(), []
    if len(every) <= MOST_TARGETS:
        return every
    with suppress(Refusal):
        first = [targets.get(last.intent.target)] if last else []
    first += [target for target in every if target.config.table and plain(target.name) in plain(question)]
    found = await find(call.database, call.caller, targets.access, question, MOST_TARGETS)
    keys = [found.index.tables[match.number].key for match in found.matches]
    ranked = [target for key in keys for target in every if target.table.key == key]
    return list(dict.fromkeys([*first, *ranked, *every]))[:MOST_TARGETS]


def _intent_in(text: str) -> dict[str, Any]:
    """Only the parts of an intent are taken, so a model can choose neither the action nor the scope."""
    text = _THOUGHTS.sub("", text)
    try:
        given, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
    except ValueError, RecursionError:
        raise invalid("The model's answer is not a JSON intent.", "Answer with one JSON object alone.") from None
    given = given.get("intent", given)
    if not isinstance(given, dict) or not given:
        hint = "Name what to count or add up, and over which period."
        raise Refusal(NOT_UNDERSTOOD, "The model found no table that answers the question.", hint)
    ignored = ("action", "version", "session_id", "scope", "database")
    return read_intent({key: part for key, part in given.items() if key not in ignored}).as_json()
