"""The table that holds each change's images, in the same database and the same transaction."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlward.changes.codes import JOURNAL_MISSING
from sqlward.changes.subject import Binder
from sqlward.config.writes import JOURNAL_TABLE
from sqlward.engines.writing import Operation, Step, WriteTraits, WriteTransaction
from sqlward.errors import Refusal
from sqlward.policy.rulebook import Rulebook
from sqlward.sql.dialect import Dialect

FORMAT_VERSION = 1


class Entry(NamedTuple):
    """A row of the journal."""

    id: str
    version: int
    applied_at: str
    caller: str
    approved_by: str | None
    operation: Operation
    request: str | None  # a digest by which the same call is known when it comes again
    rolled_back_at: str | None
    rolled_back_by: str | None
    details: str  # JSON: the caller's role and attributes, and the preview as they saw it
    images: str


def now() -> str:
    return timestamp(datetime.now(UTC))


def timestamp(moment: datetime) -> str:
    """Text that sorts as time does."""
    return f"{moment:%Y-%m-%dT%H:%M:%S.%f}Z"


def definition(dialect: Dialect, traits: WriteTraits) -> str:
    short, long = traits.short_text, traits.long_text
    return f"""CREATE TABLE {JOURNAL_TABLE} (
    id {short} NOT NULL PRIMARY KEY,
    version integer NOT NULL,
    applied_at {short} NOT NULL,
    caller {long} NOT NULL,
    approved_by {long},
    operation {short} NOT NULL,
    request {short} UNIQUE,
    rolled_back_at {short},
    rolled_back_by {long},
    details {long} NOT NULL,
    images {long} NOT NULL,
    UNIQUE (applied_at, id)
) {traits.table_options}""".rstrip()


class Journal:
    def __init__(self, book: Rulebook, traits: WriteTraits) -> None:
        found = book.names.called(JOURNAL_TABLE)
        table = book.names.in_sql((JOURNAL_TABLE,)) or (found[0] if len(found) == 1 else None)
        if table is None:
            hint = "An administrator makes it with `sqlward journal init --config FILE`."
            raise Refusal(JOURNAL_MISSING, "Nothing can be changed until the database has a journal.", hint)
        if not {column.name for column in table.columns}.issuperset(Entry._fields):
            hint = "An administrator can rename it, then run `sqlward journal init --config FILE`."
            raise Refusal(JOURNAL_MISSING, "The database's journal lacks some of its columns.", hint)
        self._dialect = book.dialect
        self._lock = traits.lock
        self._name = book.dialect.quoted(*table.key)

    async def find(self, transaction: WriteTransaction, *, lock: bool = False, **equal: str) -> list[Entry]:
        """The entries that match any of these columns."""
        bind = Binder(self._dialect)
        tests = " OR ".join(f"{name} = {bind(value)}" for name, value in equal.items())
        sql = f"SELECT {', '.join(Entry._fields)} FROM {self._name} WHERE {tests} {self._lock if lock else ''}"
        entries = await _entries(transaction, bind.step(sql, "journal"))
        if any(entry.version > FORMAT_VERSION for entry in entries):
            raise Refusal(JOURNAL_MISSING, "That change was made by a later release of sqlward.", "Upgrade sqlward.")
        return entries

    async def latest(self, transaction: WriteTransaction, count: int) -> list[Entry]:
        """Without their images."""
        sql = f"SELECT {', '.join(Entry._fields[:-1])}, '' FROM {self._name} WHERE version <= {FORMAT_VERSION}"
        return await _entries(transaction, Step(f"{sql} ORDER BY applied_at DESC LIMIT {count:d}", mode="journal"))

    def add(self, entry: Entry) -> Step:
        bind = Binder(self._dialect)
        sql = f"INSERT INTO {self._name} ({', '.join(Entry._fields)}) VALUES ({', '.join(map(bind, entry))})"
        return bind.step(sql, "journal")

    def amend(self, entry: Entry, **values: str | None) -> Step:
        bind = Binder(self._dialect)
        sets = ", ".join(f"{name} = {bind(value)}" for name, value in values.items())
        return bind.step(f"UPDATE {self._name} SET {sets} WHERE id = {bind(entry.id)}", "journal")

    def prune(self, before: datetime, most: int) -> Step:
        bind = Binder(self._dialect)
        old = f"SELECT id FROM {self._name} WHERE applied_at < {bind(timestamp(before))} ORDER BY applied_at"
        return bind.step(f"DELETE FROM {self._name} WHERE id IN (SELECT id FROM ({old} LIMIT {most:d}) o)", "journal")


async def _entries(transaction: WriteTransaction, step: Step) -> list[Entry]:
    rows: Any = (await transaction.run([step]))[0].rows
    return [Entry(change_id, int(version), *rest) for change_id, version, *rest in rows]
