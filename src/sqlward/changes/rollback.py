"""Undoing a change from its journal entry."""

from sqlward.changes import answers, journal
from sqlward.changes.change import recorded
from sqlward.changes.codes import ALREADY_DONE, CONFLICT, JOURNAL_MISSING, NOT_REVERSIBLE, OUTSIDE_RULES
from sqlward.changes.editor import UNDONE_BY, Editor
from sqlward.changes.images import Images
from sqlward.changes.journal import Entry, Journal
from sqlward.changes.preview import Preview
from sqlward.changes.subject import Subject
from sqlward.changes.tools import ROLLBACK_CHANGE
from sqlward.changes.writer import persistently, refusal_for, writing_as
from sqlward.engines.base import StaleCatalog
from sqlward.engines.writing import Violation
from sqlward.errors import FORBIDDEN, NOT_FOUND, Refusal
from sqlward.policy.callers import Caller
from sqlward.results.answer import Answer
from sqlward.road import Database
from sqlward.stages import Statement
from sqlward.tools.model import Call
from sqlward.tools.params import shown

_NEW_CHANGE = "Roll back the later changes first, or make a new change."


async def roll_back_own(call: Call, transaction_id: str) -> Answer:
    offer = call.deployment.registry.menu(call.caller).offers.get(ROLLBACK_CHANGE.name)
    if offer is None:
        raise Refusal(FORBIDDEN, "Your role may not change data.", "Ask an administrator.", risk="high")
    databases = sorted(offer.databases.values(), key=lambda database: database is not call.target)
    database, entry = await find_entry(call, call.caller, databases, transaction_id)
    if entry.caller != call.caller.name:
        raise unknown_transaction(transaction_id)
    return await roll_back(call, call.caller, database, entry)


async def find_entry(call: Call, reader: Caller, databases: list[Database], change_id: str) -> tuple[Database, Entry]:
    for database in databases if change_id.isascii() and change_id.isidentifier() else ():
        own, engine = writing_as(call, reader, database)
        try:
            log = Journal((await own.database.access(reader)).book, engine.write_traits)
        except Refusal as refusal:
            if refusal.code != JOURNAL_MISSING or len(databases) == 1:
                raise
            continue
        async with engine.transaction(None, database.config.limits.timeout_seconds) as transaction:
            if entries := await log.find(transaction, id=change_id):
                return database, entries[0]
    raise unknown_transaction(change_id)


async def roll_back(call: Call, actor: Caller, database: Database, entry: Entry) -> Answer:
    """Under the actor's rules, and recorded as the work of the call's own caller."""
    own, engine = writing_as(call, actor, database)
    images, limits = Images.load(entry.images), database.config.limits

    async def attempt() -> Answer:
        access = await own.database.access(actor)
        if images.table not in access.visible.tables:
            raise Refusal(CONFLICT, "The table of that change is gone, or closed to you.", "Ask an administrator.")
        subject = Subject(access, actor, images.table, recorded(entry)[1].columns, engine.write_traits)
        if (subject.layout, subject.key_names) != (images.columns, images.key):
            raise Refusal(CONFLICT, f"The columns of {subject.label} have changed since.", "Make a new change.")
        log = Journal(access.book, engine.write_traits)
        basis = (await own.database.prepare(actor, Statement(f"SELECT * FROM {subject.name}"), call.trace)).approved
        if basis.catalog is not access.book.catalog:
            raise StaleCatalog
        try:
            async with engine.transaction(basis, limits.timeout_seconds) as transaction:
                _require_standing(entry.id, await log.find(transaction, lock=True, id=entry.id))
                before, after = await Editor(subject, transaction).undo(entry.operation, images)
                undoing = Preview.of(
                    subject, UNDONE_BY[entry.operation], before.seen, after.seen, limits.max_characters
                )
                await transaction.run([log.amend(entry, rolled_back_at=journal.now(), rolled_back_by=call.caller.name)])
                await transaction.commit()
        except Violation as violation:
            raise _conflict(refusal_for(violation, subject, entry.operation != "insert")) from None
        except Refusal as refusal:
            raise _conflict(refusal) if refusal.code in (NOT_REVERSIBLE, OUTSIDE_RULES) else refusal from None
        call.trace.statements.append(f"ROLLBACK {subject.label} -- {entry.id}")
        call.trace.rows = undoing.row_count
        return answers.rolled_back(entry.id, undoing, database)

    return await persistently(call, attempt)


def unknown_transaction(transaction_id: str) -> Refusal:
    hint = "Give the transaction_id of one of your own changes. Old ones are pruned from the journal."
    return Refusal(NOT_FOUND, f"There is no change {shown(transaction_id)} to roll back.", hint)


def _require_standing(transaction_id: str, entries: list[Entry]) -> None:
    if not entries:
        raise unknown_transaction(transaction_id)
    if at := entries[0].rolled_back_at:
        raise Refusal(ALREADY_DONE, f"{transaction_id} was rolled back before, at {at}.", "Nothing is left to undo.")


def _conflict(cause: Refusal) -> Refusal:
    return Refusal(CONFLICT, f"Other changes are in the way, so nothing was rolled back. {cause.message}", _NEW_CHANGE)
