"""A search on its way down the road, and its rows on their way back."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from weakref import WeakKeyDictionary

from sqlward.catalog.model import Kind
from sqlward.errors import QUERY_FAILED, Refusal
from sqlward.intent import sessions
from sqlward.intent.clock import clock_for
from sqlward.intent.compiler import Compiled, compile_intent
from sqlward.intent.idioms import idioms_of
from sqlward.intent.paging import Page, next_page, rows_that_fit
from sqlward.intent.periods import Clock
from sqlward.intent.request import DEFAULT_LIMIT
from sqlward.intent.sessions import Search
from sqlward.intent.targets import Target, Targets
from sqlward.intent.words import in_words, span_in_words
from sqlward.results.model import Note, ResultColumn, Rows
from sqlward.road import Database
from sqlward.tools.model import Call
from sqlward.tools.query import advised_query

_BAD_REQUEST = (400, 422)
_known: WeakKeyDictionary[Database, dict[object, Targets]] = WeakKeyDictionary()


async def current_targets(call: Call) -> Targets:
    database, role = call.database, (call.caller.role, call.caller.extra_rules)
    access, known = await database.access(call.caller), _known.setdefault(database, {})
    if role not in known or known[role].access is not access:
        known[role] = Targets(access, database.config.targets)
    return known[role]


async def with_targets[T](call: Call, work: Callable[[Targets], Awaitable[T]]) -> T:
    """Work from the last picture of the schema, which saves a round trip, and again if it proves out of date."""
    targets = _known.get(call.database, {}).get((call.caller.role, call.caller.extra_rules))
    if targets is None:
        return await work(await current_targets(call))
    try:
        result = await work(targets)
    except Refusal as refusal:
        if refusal.code.status not in _BAD_REQUEST or (current := await current_targets(call)) is targets:
            raise
        return await work(current)
    prepared = call.trace.prepared
    if prepared and prepared.access is not targets.access and (current := await current_targets(call)) is not targets:
        return await work(current)
    return result


async def compile_search(call: Call, search: Search, target: Target, page: Page) -> tuple[Compiled, Clock]:
    clock = await clock_for(call, (*search.intent.filters, *search.intent.having))
    if search.now:
        clock = Clock(datetime.fromisoformat(search.now).astimezone(clock.zone))
    call.trace.aim(target.name, target.config)
    return compile_intent(search.intent, target, clock, page), clock


def described(search: Search, target: Target, compiled: Compiled) -> dict[str, object]:
    intent = search.intent._replace(target=target.name)
    reading = in_words(compiled, target.name, intent.limit)
    return {"session_id": search.session_id, "target": target.name, "intent": intent.as_json(), "reading": reading}


async def fetch(call: Call, search: Search, target: Target, timeout: float, *, whole: bool = False) -> Rows:
    """One page with a cursor for the next; or, for a chart, as many rows as a call may have."""
    most = call.database.config.limits.max_rows
    page = search.page or Page(min(search.intent.limit or (most if whole else DEFAULT_LIMIT), most))
    compiled, clock = await compile_search(call, search, target, page)
    try:
        found = await advised_query(call, compiled.sql, compiled.values, limit=page.rows, timeout=timeout)
    except Refusal as refusal:
        raise _explained(refusal) from None
    columns = _columns(found, compiled)
    rows = replace(
        found,
        columns=columns,
        rows=found.rows if len(columns) == len(found.columns) else [row[: len(columns)] for row in found.rows],
        notes=[*found.notes, *_notes(compiled)],
        metadata=found.metadata | described(search, target, compiled),
    )
    if whole:
        return rows
    if not call.wants_json:
        rows.notes.append(Note("session", f"session_id={search.session_id}"))
    if (count := rows_that_fit(rows, call.wants_json)) < len(rows.rows):
        rows.rows, rows.truncated = rows.rows[:count], True
    if rows.truncated and count and "fallback" not in rows.metadata:
        following = next_page(page, count, found.rows[count - 1], compiled.keys, idioms_of(target.targets.dialect))
        with suppress(Refusal):  # without the store, the answer still says that it was cut
            cursor = sessions.new_name("cursor")
            await sessions.save(call, "cursor", cursor, search._replace(page=following, now=clock.now.isoformat()))
            rows.metadata["next_cursor"] = cursor
        if not compiled.is_ordered:
            rows.notes.append(Note("unordered", "With no key and no order_by, pages may overlap."))
    return rows


def _columns(found: Rows, compiled: Compiled) -> list[ResultColumn]:
    """Under the intent's names, which an engine may cut or fold, and with declared types where it gives none."""
    terms = compiled.terms
    columns = [
        ResultColumn(term.name, column.type, column.kind, column.element)
        for term, column in zip(terms.results, found.columns, strict=False)
    ]
    for at, each in enumerate(terms.dimensions):
        declared = each.field.column
        if not (columns[at].type or each.bucket or declared.mask):
            kind = Kind.BOOLEAN if declared.kind is Kind.BOOLEAN else columns[at].kind
            columns[at] = ResultColumn(each.name, declared.type.lower(), kind)
    return columns


def _notes(compiled: Compiled) -> list[Note]:
    notes = [Note("period", f"{name} is {span_in_words(span)}.") for name, span in compiled.periods.items()]
    for each in compiled.counted_once:
        if each.field and any(relation.shared for relation in each.field.path):
            notes.append(Note("counted_once", f"{each.name} takes each row of {each.field.path[-1].table.name} once."))
    return notes


def _explained(refusal: Refusal) -> Refusal:
    if refusal.code == QUERY_FAILED and "user-defined function raised" in refusal.message:
        hint = "Dates must be stored with the year first, or as Unix time. Use type string to compare them as text."
        return Refusal(QUERY_FAILED, "A field that is used as a date holds a value that is not clearly one.", hint)
    return refusal
