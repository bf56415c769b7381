"""The actions of `search_data`."""

from collections.abc import Mapping
from typing import Any

from sqlward.errors import FORBIDDEN, Refusal
from sqlward.intent import sessions
from sqlward.intent.paging import Page
from sqlward.intent.reading import invalid
from sqlward.intent.refine import Change, read_change, refined
from sqlward.intent.request import DEFAULT_LIMIT, Intent
from sqlward.intent.running import compile_search, current_targets, described, fetch, with_targets
from sqlward.intent.sessions import Search
from sqlward.intent.targets import Target, Targets
from sqlward.results.answer import Answer
from sqlward.results.model import Note, Rows
from sqlward.results.values import dump
from sqlward.tools.model import Call


async def run_action(
    call: Call,
    action: str | None,
    session_id: str | None,
    cursor: str | None,
    scope: Mapping[str, Any] | None,
    timeout_ms: int,
    transaction_id: str | None,
    visualization_hint: Any,
    new_intent: Any,
    **parts: Any,
) -> Rows | Answer:
    if action == "rollback":
        return await _rollback(call, transaction_id, scope)
    change = read_change({name: part for name, part in parts.items() if part is not None}, new_intent)
    action = action or ("refine" if session_id and not change.add.target and not cursor else "query")
    timeout = timeout_ms / 1000
    search = await _starting_point(call, action, session_id, cursor, change)
    search = search._replace(scope={**search.scope, **(scope or {})})
    if search.scope:
        call.caller = call.caller.narrowed(search.scope)
    if action == "suggest":
        return await _suggest(call, search, change, timeout, is_known=search.intent.target is not None)

    async def work(targets: Targets) -> Rows | Answer:
        changed, target = _changed(search, change, targets)
        if action == "explain":
            answer = await _explain(call, changed, target)
            if not cursor and not (session_id and await sessions.find(call.store, call.caller, "session", session_id)):
                await _remember(call, changed, answer, is_new=not session_id)
            return answer
        rows = await fetch(call, changed, target, timeout, whole=action == "visualize")
        if not cursor:
            await _remember(call, changed, rows, is_new=not session_id)
        return await _visualize(rows, visualization_hint) if action == "visualize" else rows

    return await with_targets(call, work)


async def last_result(call: Call, session_id: str) -> Rows:
    """The session's last intent, run again with as many rows as a call may have."""
    search = await _stored(call, "session", session_id)
    call.caller = call.caller.narrowed(search.scope)

    async def work(targets: Targets) -> Rows:
        timeout = call.database.config.limits.timeout_seconds
        return await fetch(call, search, targets.get(search.intent.target), timeout, whole=True)

    return await with_targets(call, work)


async def _remember(call: Call, search: Search, result: Rows | Answer, is_new: bool) -> None:
    """A new session can be done without. An old one cannot: its next refinement would start from a stale intent."""
    try:
        await sessions.save(call, "session", search.session_id, search)
    except Refusal as refusal:
        if not is_new:
            raise
        result.notes[:] = [note for note in result.notes if note.code != "session"]
        result.notes.append(Note(refusal.code, f"{refusal.message} This answer cannot be refined."))


async def _starting_point(
    call: Call, action: str, session_id: str | None, cursor: str | None, change: Change
) -> Search:
    if cursor:
        if action not in ("query", "refine", "explain"):
            raise invalid(f"Action {action} takes no cursor.", "Leave it out.")
        return await _stored(call, "cursor", cursor)
    if action == "refine" and not session_id:
        raise invalid("Action refine needs a session_id.", "Give the one from the answer that you want to change.")
    continues = action == "refine" or (action != "query" and not change.add.target)
    if session_id and action == "suggest" and continues:  # a client may name its session before the first query
        continues = await sessions.find(call.store, call.caller, "session", session_id) is not None
    if session_id and continues:
        return await _stored(call, "session", session_id)
    return Search(session_id or sessions.new_name("session"), call.database.name, Intent(), {})


async def _stored(call: Call, kind: sessions.Kind, name: str) -> Search:
    search = await sessions.load(call, kind, name)
    if call.target is None or call.target.name != search.database:
        offer = call.deployment.registry.menu(call.caller).offers.get("search_data")
        if offer is None:
            raise Refusal(FORBIDDEN, "Your role has no structured search.", "Ask an administrator for access.")
        call.target = offer.database(search.database)
    return search


def _changed(search: Search, change: Change, targets: Targets) -> tuple[Search, Target]:
    old, new = search.intent, change.add
    target = targets.get(new.target or old.target)
    if old.target is None:
        if change.drop:
            raise invalid("There is nothing to drop from a new intent.", "Use action refine, with a session_id.")
        return search._replace(intent=new), target
    if target is not targets.get(old.target):
        raise invalid(f"The last intent was on {old.target}.", "For another target, send a whole intent as a query.")
    if search.page is None:
        return search._replace(intent=refined(old, change, target)), target
    restated = new._replace(target=None, limit=None)
    if change.drop or any(part and part != before for part, before in zip(restated, old, strict=True)):
        raise invalid(
            "A cursor continues its own intent, and this one differs.", "Send the cursor alone, or no cursor."
        )
    return search._replace(page=search.page._replace(rows=new.limit or search.page.rows)), target


async def _explain(call: Call, search: Search, target: Target) -> Answer:
    from sqlward.advice.indexes import advise_from_plan

    compiled, _ = await compile_search(call, search, target, search.page or Page(search.intent.limit or DEFAULT_LIMIT))
    values = {name: _as_json(value) for name, value in compiled.values.items()}
    data = {"sql": compiled.sql, "values": values, **await advise_from_plan(call, compiled.sql, compiled.values)}
    lines = [compiled.sql, *[dump(values)] * bool(values), *data["plan"]]
    notes = [Note("index_advice", f"{each['statement']} ({each['reason']})") for each in data["index_advice"]]
    if data["too_expensive"]:
        notes.append(Note("too_expensive", "It would be refused for its cost. Filter on an indexed field."))
    return Answer(data, "\n".join(lines), notes=notes, metadata=described(search, target, compiled))


def _as_json(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    return value if isinstance(value, int | float) else f"\\x{value.hex()}" if isinstance(value, bytes) else str(value)


async def _suggest(call: Call, search: Search, change: Change, timeout: float, is_known: bool) -> Answer:
    from sqlward.intent.suggest import list_targets, suggest

    targets = await current_targets(call)
    if not (is_known or change.add.target):
        return list_targets(targets)
    search, target = _changed(search, change, targets)
    answer = await suggest(call, target, search.intent, timeout)
    answer.metadata |= {"session_id": search.session_id} if is_known else {}
    return answer


async def _visualize(rows: Rows, hint: Any) -> Answer:
    from sqlward.charts.answer import draw
    from sqlward.charts.hints import read_hint

    answer = await draw(rows, read_hint(hint))
    answer.metadata = rows.metadata | answer.metadata
    answer.notes.append(Note("session", f"session_id={rows.metadata['session_id']}"))
    return answer


async def _rollback(call: Call, transaction_id: str | None, scope: Mapping[str, Any] | None) -> Rows | Answer:
    from sqlward.changes.tools import ROLLBACK_CHANGE, rollback_change

    if ROLLBACK_CHANGE.name not in call.deployment.registry.menu(call.caller).offers:
        raise Refusal(FORBIDDEN, "Your role makes no changes, so it has none to roll back.", "Ask an administrator.")
    if not transaction_id:
        raise invalid("Action rollback needs a transaction_id.", "Give the one from the change's metadata.")
    call.caller = call.caller.narrowed(scope or {})
    return await rollback_change(call, transaction_id)
