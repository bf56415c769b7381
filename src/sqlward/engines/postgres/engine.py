"""The PostgreSQL engine: lends connections to each kind of work, and checks the catalog behind every answer."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any

from sqlward.catalog.model import Catalog, Table, TableKey
from sqlward.config.models import DatabaseConfig
from sqlward.engines.base import Finding, HeavyStatement, PlanStep, Size, StaleCatalog
from sqlward.engines.pool import Pool
from sqlward.engines.postgres import insight, plans, upkeep
from sqlward.engines.postgres.catalog import build_catalog
from sqlward.engines.postgres.catalog_queries import read_catalog
from sqlward.engines.postgres.connect import connect
from sqlward.engines.postgres.connection import Connection
from sqlward.engines.postgres.dialect import POSTGRES
from sqlward.engines.postgres.reading import batches, describe, read, read_cut
from sqlward.engines.postgres.snapshot import read_together
from sqlward.engines.postgres.transaction import version_of
from sqlward.engines.postgres.version import Version
from sqlward.engines.postgres.writing import Transaction
from sqlward.engines.route import Route
from sqlward.engines.served import ServedEngine, TooWide
from sqlward.engines.writing import Writable, WriteTraits, WriteTransaction
from sqlward.errors import DATABASE_UNAVAILABLE, TIMEOUT, Refusal
from sqlward.results.model import Rows, Window
from sqlward.stages import Admitted, Approved

_WHOLE_PLAN = Window(rows=1, characters=2**31)


class PostgresEngine(ServedEngine[Connection], Writable):
    dialect = POSTGRES
    write_traits = WriteTraits(overriding="OVERRIDING SYSTEM VALUE")

    def __init__(self, name: str, config: DatabaseConfig) -> None:
        super().__init__(name, config)
        self._route = Route(name, config)
        self._pool = Pool(config.pool_size, partial(connect, name, config, self._route))

    async def load_catalog(self) -> Catalog:
        seconds = self.catalog_seconds
        return await asyncio.to_thread(build_catalog, await self._use(read_catalog, seconds, monotonic() + seconds))

    async def is_current(self, catalog: Catalog, names: frozenset[str] | None) -> bool:
        if not isinstance(catalog.version, Version):
            return False
        try:
            await self._use(partial(_verify, catalog.version), names, self._deadline())
        except StaleCatalog:
            return False
        return True

    async def run(self, admitted: Admitted) -> Rows:
        deadline = monotonic() + admitted.timeout
        try:
            answer, verified = await self._use(read, admitted, deadline)
        except Refusal as refusal:
            if not isinstance(refusal.__cause__, TooWide) or admitted.statement.is_explain:
                raise
            answer, verified = await self._use(read_cut, admitted, deadline)
        if isinstance(answer, Refusal):
            if not verified:
                await self._verify_failure(answer, admitted.statement, deadline)
            raise answer
        if not verified:
            await self._use(partial(_verify, version_of(admitted.statement)), admitted.statement.names, deadline)
        return answer

    async def run_together(self, statements: Sequence[Admitted]) -> list[Rows]:
        deadline = monotonic() + statements[0].timeout
        answer = await self._use(read_together, statements, deadline)
        names = frozenset().union(*(admitted.statement.names for admitted in statements))
        whole = replace(statements[0].statement, names=names)
        if isinstance(answer, Refusal):
            await self._verify_failure(answer, whole, deadline)
            raise answer
        await self._use(partial(_verify, version_of(whole)), names, deadline)
        return answer

    async def stream(self, admitted: Admitted) -> AsyncGenerator[Rows]:
        deadline, started = monotonic() + admitted.timeout, False
        try:
            async with self._held(lambda lent: describe(lent, admitted, deadline), deadline) as (connection, described):
                columns, started = version_of(admitted.statement).columns(described), True
                async with aclosing(batches(connection, admitted, columns, deadline)) as rows:
                    async for batch in rows:
                        yield batch
        except Refusal as refusal:
            if not started:
                await self._verify_failure(refusal, admitted.statement, deadline)
            raise

    async def plan(self, statement: Approved) -> PlanStep:
        explained = replace(statement, sql=f"EXPLAIN (FORMAT JSON, VERBOSE) {statement.sql}", is_explain=True)
        rows = await self.run(Admitted(explained, _WHOLE_PLAN, self.config.limits.timeout_seconds))
        return plans.read_plan(str(rows.rows[0][0]))

    async def sizes(self, tables: Sequence[Table]) -> dict[TableKey, Size]:
        return await self._use(insight.sizes, tables, self._deadline())

    async def checkup(self) -> dict[str, Any]:
        return await self._use(upkeep.checkup, None, self._deadline())

    async def heavy_statements(self) -> list[HeavyStatement]:
        return await self._use(upkeep.heavy_statements, None, self._deadline())

    async def index_gain(self, create_index: str, query: str) -> tuple[float, float] | None:
        return await self._use(upkeep.index_gain, (create_index, query), self._deadline())

    async def statistics(self, tables: Sequence[Table]) -> dict[TableKey, dict[str, int | str]]:
        return await self._use(insight.statistics, tables, self._deadline())

    async def review_login(self) -> list[Finding]:
        return await self._use(insight.review_login, self.name, self._deadline())

    @asynccontextmanager
    async def transaction(self, basis: Approved | None, timeout: float) -> AsyncIterator[WriteTransaction]:
        deadline = monotonic() + timeout
        async with self._held(lambda lent: Transaction(lent, basis, deadline).begin(timeout), deadline) as (_, begun):
            yield begun  # the pool rolls back what is left open

    async def close(self) -> None:
        await self._pool.close()
        await self._route.close()

    async def _verify_failure(self, refusal: Refusal, statement: Approved, deadline: float) -> None:
        """An error can quote a value of a column that the catalog does not know to be secret."""
        if refusal.code not in (TIMEOUT, DATABASE_UNAVAILABLE):
            await self._use(partial(_verify, version_of(statement)), statement.names, deadline)


async def _verify(version: Version, connection: Connection, names: frozenset[str] | None, deadline: float) -> None:
    probe = version.probe(names)
    while not version.confirms(probe, *await connection.query([probe.command], deadline)):
        probe = version.full_probe(names)
