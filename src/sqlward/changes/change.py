"""One change, from its request to its journal entry, in a single transaction."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlward.changes import journal
from sqlward.changes.codes import CONFLICT, TOO_MANY_ROWS
from sqlward.changes.editor import Editor, State
from sqlward.changes.images import Images, Row, as_set, digest, spelled
from sqlward.changes.journal import Entry, Journal
from sqlward.changes.preview import Preview
from sqlward.changes.request import Request
from sqlward.changes.subject import Subject
from sqlward.changes.values import read_row, require_unrounded
from sqlward.changes.writer import Overtaken, persistently, refusal_for, writing_as
from sqlward.engines.base import StaleCatalog
from sqlward.engines.writing import MOST_BYTES, Step, Violation, WriteTransaction
from sqlward.errors import RESULT_TOO_LARGE, Refusal
from sqlward.intent.clock import clock_for
from sqlward.intent.conditions import where_clause
from sqlward.intent.running import current_targets
from sqlward.policy.callers import Caller
from sqlward.road import Database
from sqlward.stages import Statement
from sqlward.tools.model import Call

RESEND_WINDOW = timedelta(minutes=5)


class Tried(NamedTuple):
    preview: Preview
    rows_digest: str  # of the rows before, whole


class Change:
    """`rehearse` and `apply` give the earlier entry for a call that was applied before, and None if no row matches."""

    def __init__(self, call: Call, caller: Caller, database: Database, request: Request, change_id: str) -> None:
        self._call, self._engine = writing_as(call, caller, database)
        self._request = request
        self._id = change_id
        self._raced = False

    @property
    def request_digest(self) -> str:
        caller = self._call.caller
        return digest(caller.name, caller.role, json.dumps(self._request.as_json(), default=str))

    async def rehearse(self) -> Tried | Entry | None:
        return await persistently(self._call, lambda: self._attempt(commit=False))

    async def apply(self, approved_by: str | None = None, rows_digest: str | None = None) -> Tried | Entry | None:
        return await persistently(self._call, lambda: self._attempt(True, approved_by, rows_digest))

    async def _attempt(
        self, commit: bool, approved_by: str | None = None, expected: str | None = None
    ) -> Tried | Entry | None:
        call, request, traits = self._call, self._request, self._engine.write_traits
        limits, operation = call.database.config.limits, request.operation
        targets = await current_targets(call)
        target = targets.get(request.target)
        subject = Subject(targets.access, call.caller, target.table.key, target.fields, traits)
        log = Journal(targets.access.book, traits)
        self._require_few(len(request.values or ()))
        values = [read_row(row, subject, operation) for row in request.values or () if row]
        selection = await self._selection(subject)
        basis = subject.approve(selection)
        matching = [Step(basis.sql, basis.values)]
        try:
            async with self._engine.transaction(basis, limits.timeout_seconds) as transaction:
                editor = Editor(subject, transaction)
                keys = (await editor.run(matching))[0].rows
                self._require_few(len(keys))
                before = await editor.state(keys)
                if keys and as_set((await editor.run(matching))[0].rows) != as_set(keys):
                    raise Overtaken
                if earlier := await self._earlier(log, transaction, editor, subject, before):
                    return earlier
                rows_digest = digest(subject.table.key, subject.layout, sorted(as_set(before.images)))
                if expected not in (None, rows_digest):
                    message = "The rows have changed since they were shown, so the confirmation is void."
                    raise Refusal(CONFLICT, message, "Send the change again, for a new preview.")
                if not keys and operation != "insert":
                    return None
                _require_identified(subject, keys, before)
                after = await editor.change(operation, keys, values, before)
                require_unrounded(values, subject, after.seen)
                preview = Preview.of(subject, operation, before.seen, after.seen, limits.max_characters)
                entry = self._entry(subject.images(before.images, after.images), preview, approved_by)
                if commit:
                    await transaction.run([log.add(entry)])
                    await transaction.commit()
                    columns = ", ".join(sorted({column.name for row in values for column in row}))
                    call.trace.statements.append(f"{operation.upper()} {subject.label} ({columns}) -- {self._id}")
                call.trace.rows = preview.row_count
                return Tried(preview, rows_digest)
        except Violation as violation:
            if commit and violation.constraint == "unique" and not self._raced:
                self._raced = True  # perhaps with a copy of this very call, which the journal now shows
                raise Overtaken from None
            raise refusal_for(violation, subject, operation != "delete") from None

    async def _selection(self, subject: Subject) -> Statement:
        """The keys of the rows to change. It first runs as a plain read, so the cost gate and breakers apply."""
        call, filters = self._call, self._request.filters or ()
        where, values = where_clause(filters, subject.offered, subject.dialect, await clock_for(call, filters))
        most = call.database.config.writes.max_rows
        sql = f"SELECT {subject.key_list} FROM {subject.name} WHERE {where or '1 = 0'} LIMIT {most + 1}"
        await call.query(sql, values)
        if not call.trace.prepared or call.trace.prepared.access.book.catalog is not subject.access.book.catalog:
            raise StaleCatalog
        return Statement(sql, values)

    def _require_few(self, count: int) -> None:
        if count > (most := self._call.database.config.writes.max_rows):
            hint = "Narrow it, or make the change in parts."
            raise Refusal(TOO_MANY_ROWS, f"A change may touch {most:,} rows at most.", hint, risk="high")

    async def _earlier(
        self, log: Journal, transaction: WriteTransaction, editor: Editor, subject: Subject, before: State
    ) -> Entry | None:
        """With no key of its own, a call counts as sent again if it comes soon and its rows are as it left them."""
        entries = await log.find(transaction, id=self._id, request=self.request_digest)
        for entry in sorted(entries, key=lambda entry: entry.id != self._id):
            if entry.id == self._id or self._request.idempotency_key:
                return entry
            is_recent = entry.applied_at > journal.timestamp(datetime.now(UTC) - RESEND_WINDOW)
            if (
                is_recent
                and not entry.rolled_back_at
                and (images := Images.load(entry.images)).columns == subject.layout
            ):
                left = as_set(images.after)
                if as_set(before.images) <= left == as_set((await editor.state(images.keys())).images):
                    return entry
            await transaction.run([log.amend(entry, request=None)])
        return None

    def _entry(self, images: Images, preview: Preview, approved_by: str | None) -> Entry:
        caller, dumped = self._call.caller, images.dump()
        if len(dumped) > MOST_BYTES // 2:  # the entry must be readable in one go, with its details
            message = f"The rows are too large for the journal: over {MOST_BYTES // 2**21} MB."
            raise Refusal(RESULT_TOO_LARGE, message, "Change fewer rows at a time.")
        details = spelled({"role": caller.role, "attributes": dict(caller.attributes), "preview": preview.as_json()})
        opening = self._id, journal.FORMAT_VERSION, journal.now(), caller.name, approved_by, self._request.operation
        return Entry(*opening, self.request_digest, None, None, details, dumped)


def recorded(entry: Entry) -> tuple[Caller, Preview]:
    """Who made a change, and how they saw it."""
    details = json.loads(entry.details)
    return Caller(entry.caller, details["role"], details["attributes"]), Preview(**details["preview"])


def _require_identified(subject: Subject, keys: Sequence[Row], before: State) -> None:
    if not len(keys) == len(before.images) == len(before.seen.rows):
        raise subject.irreversible("its key does not tell these rows apart")
