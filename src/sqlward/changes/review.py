"""Deciding on changes: by the program that proposed one, or by an administrator."""

from contextlib import suppress
from typing import Any

from sqlward.catalog.model import TableKey
from sqlward.changes import answers
from sqlward.changes.change import recorded
from sqlward.changes.codes import JOURNAL_MISSING
from sqlward.changes.flow import carry_out
from sqlward.changes.journal import Entry, Journal
from sqlward.changes.pending import Pending, Waiting, applied_before, not_waiting
from sqlward.changes.preview import Preview
from sqlward.changes.rollback import find_entry, roll_back
from sqlward.changes.writer import require_able
from sqlward.engines.writing import Writable
from sqlward.errors import FORBIDDEN, Refusal
from sqlward.policy.access import Access
from sqlward.policy.callers import LOCAL, Caller
from sqlward.policy.ward import Ward
from sqlward.results.answer import Answer
from sqlward.road import Database
from sqlward.tools.model import Call

Json = dict[str, Any]


async def decide_own(call: Call, change_id: str, agreed: bool) -> Answer:
    """The second REST call. It is closed to a change that came over MCP, whose id a model has seen."""
    pending = await Waiting(call.deployment).get(change_id)
    if not pending.is_of(call.caller):
        raise not_waiting(change_id)
    if agreed and pending.way != "second call":
        hint = f"A person applies it with `sqlward approve {pending.id}`, or in the console."
        raise Refusal(FORBIDDEN, "Only a change that was proposed over REST can be confirmed so.", hint, risk="high")
    return await _apply(call, pending, call.caller) if agreed else await _reject(call, pending)


async def decide(call: Call, change_id: str, agreed: bool) -> Answer:
    _require_admin(call.caller)
    pending = await Waiting(call.deployment).get(change_id)
    database = call.deployment.databases[pending.database]
    ward = await _require_sight(call.caller, database, pending.preview, pending.is_of(call.caller))
    if not agreed:
        return await _reject(call, pending)
    return await _apply(call, pending, pending.requester(call.deployment), ward)


async def roll_back_any(call: Call, transaction_id: str) -> Answer:
    """The rules of whoever made the change do not bind an administrator, but the database's own row security does."""
    _require_admin(admin := call.caller)
    database, entry = await find_entry(call, admin, _writable(call), transaction_id)
    author, preview = recorded(entry)
    ward = await _require_sight(admin, database, preview, _same(admin, author))
    role = database.role(author)
    is_bound = (role and (role.settings or role.db_role)) or ward.limits_rows
    await roll_back(call, author if is_bound else LOCAL, database, entry)
    return answers.rolled_back(entry.id, preview.under(ward).reversed(), database)


async def list_changes(call: Call, limit: int) -> Json:
    _require_admin(admin := call.caller)
    databases = {db.name: db for db in _writable(call) if any(role.write for role in db.config.roles.values())}
    accesses = {name: await database.primary.access(admin) for name, database in databases.items()}
    applied = []
    for name, database in databases.items():
        for entry in await _latest(database, accesses[name], limit):
            author, preview = recorded(entry)
            if item := _described(accesses[name], preview, _same(admin, author)):
                history = {key: getattr(entry, key) for key in ("approved_by", "rolled_back_at", "rolled_back_by")}
                status = "rolled_back" if entry.rolled_back_at else "applied"
                heading = {"id": entry.id, "database": name, "caller": entry.caller, "status": status}
                applied.append(heading | {"at": entry.applied_at} | history | item)
    done, waiting = {item["id"] for item in applied}, []
    for pending in await Waiting(call.deployment).all() if databases else ():
        access = accesses.get(pending.database)
        if access and pending.id not in done and (item := _described(access, pending.preview, pending.is_of(admin))):
            heading = {key: getattr(pending, key) for key in ("id", "database", "caller", "at", "expires_at")}
            waiting.append(heading | {"status": "pending"} | item)
    return {"pending": waiting[:limit], "applied": sorted(applied, key=lambda item: item["at"], reverse=True)[:limit]}


async def _apply(call: Call, pending: Pending, requester: Caller, reader: Ward | None = None) -> Answer:
    answer = await carry_out(call, pending, requester, reader)
    if answer.metadata.get("repeated"):
        raise applied_before(answer.metadata["transaction_id"])
    return answer


async def _reject(call: Call, pending: Pending) -> Answer:
    require_able(call.caller)
    call.target, entry = call.deployment.databases[pending.database], None
    with suppress(Refusal):  # a server that was killed just after its commit left word only in the journal
        _, entry = await find_entry(call, call.caller, [call.target], pending.id)
    if entry:
        raise applied_before(entry.id)
    await Waiting(call.deployment).decline(pending)
    call.trace.statements.append(f"REJECT {pending.preview.target} -- {pending.id}")
    return answers.rejected(pending)


async def _latest(database: Database, access: Access, limit: int) -> list[Entry]:
    engine = database.primary.engine
    assert isinstance(engine, Writable)
    try:
        log = Journal(access.book, engine.write_traits)
    except Refusal as refusal:
        if refusal.code == JOURNAL_MISSING:
            return []
        raise
    async with engine.transaction(None, database.config.limits.timeout_seconds) as transaction:
        return await log.latest(transaction, limit)


def _writable(call: Call) -> list[Database]:
    return [
        database
        for database in call.deployment.databases.values()
        if database.role(call.caller) and database.config.roles and isinstance(database.primary.engine, Writable)
    ]


def _same(one: Caller, other: Caller) -> bool:
    return (one.name, one.role, dict(one.attributes)) == (other.name, other.role, dict(other.attributes))


def _sight(access: Access, preview: Preview, is_own: bool) -> Ward | None:
    """A kept preview cannot be put through a row rule, so a reader under one is shown no rows but their own."""
    key = TableKey(*preview.table)
    if key not in access.visible.tables or (access.limits_rows(key) and not is_own):
        return None
    return access.book.ward(access.book.catalog.tables[key])


def _described(access: Access, preview: Preview, is_own: bool) -> Json | None:
    if TableKey(*preview.table) not in access.visible.tables:
        return None
    shown = preview.under(ward) if (ward := _sight(access, preview, is_own)) else None
    about = {key: getattr(preview, key) for key in ("target", "operation", "row_count", "summary")}
    return about | {key: getattr(shown, key, None) for key in ("columns", "before", "after")}


async def _require_sight(admin: Caller, database: Database, preview: Preview, is_own: bool) -> Ward:
    if ward := _sight(await database.primary.access(admin), preview, is_own):
        return ward
    hint = "Leave it to an administrator whose role sees the whole table."
    raise Refusal(FORBIDDEN, "Your role may not see every row of that change.", hint)


def _require_admin(caller: Caller) -> None:
    if not caller.admin:
        raise Refusal(FORBIDDEN, "Only an administrator may do that.", "Use a caller with `admin: true`.")
