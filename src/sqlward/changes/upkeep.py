"""Making the journal, applying its retention, and checking that roles can write what they may."""

from datetime import UTC, datetime, timedelta

from sqlward.changes import journal
from sqlward.changes.subject import Subject
from sqlward.config.writes import JOURNAL_TABLE
from sqlward.engines.base import Finding
from sqlward.engines.writing import Step, Writable
from sqlward.errors import Refusal
from sqlward.policy.callers import LOCAL, Caller
from sqlward.road import Database

_PRUNED_AT_ONCE = 1_000  # so that no transaction holds its locks for long


class Upkeep:
    def __init__(self, database: Database) -> None:
        self._database = database.primary
        engine = self._database.engine
        assert isinstance(engine, Writable)
        self._engine = engine
        self._timeout = database.config.limits.timeout_seconds
        self.definition = journal.definition(engine.dialect, engine.write_traits)

    async def create(self) -> bool:
        """False if it is there already."""
        book = (await self._database.access(LOCAL)).book
        if book.names.called(JOURNAL_TABLE):
            journal.Journal(book, self._engine.write_traits)
            return False
        async with self._engine.transaction(None, self._timeout) as transaction:
            await transaction.run([Step(self.definition, mode="journal")])
            await transaction.commit()
        return True

    async def prune(self, days: float) -> int:
        log = journal.Journal((await self._database.access(LOCAL)).book, self._engine.write_traits)
        step = log.prune(datetime.now(UTC) - timedelta(days=min(days, 36_500)), _PRUNED_AT_ONCE)
        total = 0
        while True:
            async with self._engine.transaction(None, self._timeout) as transaction:
                (outcome,) = await transaction.run([step])
                await transaction.commit()
            total += outcome.matched
            if outcome.matched < _PRUNED_AT_ONCE:
                return total


async def review_writes(database: Database) -> list[Finding]:
    """What would refuse every change to a table that a role lists under `write`."""
    engine, findings = database.primary.engine, []
    for role in [name for name, settings in database.config.roles.items() if settings.write]:
        if not isinstance(engine, Writable):
            return [Finding("error", f"sqlward only reads {engine.dialect.title}.", f"Remove `write` from {role}.")]
        access = await database.primary.access(caller := Caller("", role))
        try:
            journal.Journal(access.book, engine.write_traits)
        except Refusal as refusal:
            return [Finding("error", refusal.message, refusal.hint)]
        for key in [key for key in access.visible.tables if access.book.writes(access.book.catalog.tables[key])]:
            try:
                Subject(access, caller, key, (), engine.write_traits)
            except Refusal as refusal:
                findings.append(Finding("warning", f"Role {role}: {refusal.message}", refusal.hint))
    return findings
