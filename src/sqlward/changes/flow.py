"""From a proposed change, through a person's yes or no, to its answer."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from sqlward.changes import answers, journal
from sqlward.changes.change import Change, Tried
from sqlward.changes.journal import Entry
from sqlward.changes.pending import Pending, Waiting, Way, declined, new_id, not_waiting, place_of
from sqlward.changes.request import Request
from sqlward.errors import Refusal
from sqlward.policy.callers import Caller
from sqlward.policy.ward import Ward
from sqlward.results.answer import Answer
from sqlward.road import Database
from sqlward.tools.confirm import Confirm, Question
from sqlward.tools.model import Call


async def propose(call: Call, request: Request) -> Answer:
    database, caller, change_id = call.database, call.caller, new_id()
    change = Change(call, caller, database, request, change_id)
    role, confirm = database.role(caller), call.confirm or Confirm()
    if role and not role.confirm_writes:
        return _answer(await change.apply(), change_id, database)
    if confirm.consent:
        pending = await Waiting(call.deployment).get(confirm.consent.question_id)
        asked = pending.way, pending.database, pending.request_digest
        if asked != ("elicitation", database.name, change.request_digest):
            raise not_waiting(pending.id)
        return await _follow(call, pending, confirm.consent.given)
    tried = await change.rehearse()
    if not isinstance(tried, Tried):
        return _answer(tried, change_id, database)
    way: Way = "elicitation" if confirm.ask else "second call" if confirm.by_second_call else "approval"
    configured = call.config.callers.get(caller.name)
    is_configured = configured is not None and (configured.role, configured.attributes) == (
        caller.role,
        caller.attributes,
    )
    pending = Pending(
        id=change_id,
        database=database.name,
        place=place_of(database),
        caller=caller.name,
        role=caller.role,
        attributes=None if is_configured else dict(caller.attributes),
        way=way,
        request=request.as_json(),
        request_digest=change.request_digest,
        rows_digest=tried.rows_digest,
        preview=tried.preview,
        at=journal.now(),
        expires_at=journal.timestamp(datetime.now(UTC) + timedelta(minutes=database.config.writes.confirm_minutes)),
    )
    pending = await Waiting(call.deployment).keep(pending)
    given = await confirm.ask(Question(pending.id, answers.question(pending))) if confirm.ask else None
    return await _follow(call, pending, given)


async def carry_out(call: Call, pending: Pending, requester: Caller, reader: Ward | None = None) -> Answer:
    """Apply a change to which the call's own caller has said yes. `reader` is their view of the table."""
    waiting, database = Waiting(call.deployment), call.deployment.databases[pending.database]
    change = Change(call, requester, database, Request.from_json(pending.request), pending.id)
    if transaction_id := await waiting.start(pending):
        return answers.repeated(transaction_id)
    try:
        outcome = await change.apply(call.caller.name, pending.rows_digest)
    except Refusal as refusal:
        is_passing = refusal.code.status >= 500 or refusal.retry_after is not None
        await (waiting.release(pending) if is_passing else waiting.finish(pending, None))
        raise
    if reader and isinstance(outcome, Tried):
        outcome = outcome._replace(preview=outcome.preview.under(reader))
    answer = _answer(outcome, pending.id, database)
    with suppress(Refusal):  # it is applied, and must not be reported otherwise
        await waiting.finish(pending, answer.metadata.get("transaction_id"))
    return answer


async def _follow(call: Call, pending: Pending, given: bool | None) -> Answer:
    if given is None:
        return answers.waiting(pending)
    waiting = Waiting(call.deployment)
    if given:
        return await carry_out(call, await waiting.get(pending.id), call.caller)
    await waiting.decline(pending)
    raise declined()


def _answer(outcome: Tried | Entry | None, change_id: str, database: Database) -> Answer:
    if isinstance(outcome, Entry):
        return answers.repeated(outcome.id, bool(outcome.rolled_back_at))
    return answers.applied(change_id, outcome.preview, database) if outcome else answers.unmatched()
