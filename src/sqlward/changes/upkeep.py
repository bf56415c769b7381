"""Making the journal, and applying its retention."""

from datetime import UTC, datetime, timedelta

from sqlward.changes import journal
from sqlward.config.writes import JOURNAL_TABLE
from sqlward.engines.writing import Step, Writable
from sqlward.policy.callers import LOCAL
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
