"""The MySQL and MariaDB engine: lends connections to each kind of work, and checks the catalog behind every answer."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from dataclasses import replace
from time import monotonic
from typing import Any

from sqlward.catalog.model import Catalog, Table, TableKey
from sqlward.config.models import DatabaseConfig
from sqlward.engines.base import Finding, PlanStep, Size, StaleCatalog
from sqlward.engines.mysql import insight
from sqlward.engines.mysql.catalog import build_catalog
from sqlward.engines.mysql.catalog_queries import (
    EVERY_PART,
    SystemRows,
    find_scope,
    read_exact_texts,
    read_rows,
    read_system_tables,
)
from sqlward.engines.mysql.connect import Connector
from sqlward.engines.mysql.connection import Connection
from sqlward.engines.mysql.dialect import dialect_for
from sqlward.engines.mysql.flavor import Flavor
from sqlward.engines.mysql.grants import review_login
from sqlward.engines.mysql.plans import read_plan
from sqlward.engines.mysql.reading import batches, read, read_together
from sqlward.engines.mysql.version import COUNTERS, Version, version_of
from sqlward.engines.mysql.writing import TRAITS, Transaction
from sqlward.engines.pool import Pool
from sqlward.engines.served import ServedEngine
from sqlward.engines.writing import Writable, WriteTransaction
from sqlward.errors import DATABASE_UNAVAILABLE, TIMEOUT, Refusal
from sqlward.results.model import Rows, Window
from sqlward.stages import Admitted, Approved

_WHOLE_PLAN = Window(rows=10**6, characters=10**9)


class MysqlEngine(ServedEngine[Connection], Writable):
    write_traits = TRAITS

    def __init__(self, name: str, config: DatabaseConfig) -> None:
        super().__init__(name, config)
        # A guess until the first connection, and so until before any statement is judged.
        self.dialect = dialect_for(Flavor(config.url.get_secret_value().lstrip().lower().startswith("mariadb")))
        self._connector = Connector(name, config)
        self._pool = Pool(config.pool_size, self._connect)
        self._system_rows: SystemRows | None = None

    async def load_catalog(self) -> Catalog:
        return await asyncio.to_thread(await self._use(self._read_catalog, None, monotonic() + self.catalog_seconds))

    async def is_current(self, catalog: Catalog, names: frozenset[str] | None) -> bool:
        if not isinstance(catalog.version, Version):
            return False
        try:
            await self._use(catalog.version.verify, names, monotonic() + self.catalog_seconds)
        except StaleCatalog:
            return False
        return True

    async def run(self, admitted: Admitted) -> Rows:
        deadline = monotonic() + admitted.timeout
        answer, verified = await self._use(read, admitted, deadline)
        if not verified:
            await self._verify(answer, admitted.statement, deadline)
        if isinstance(answer, Refusal):
            raise answer
        return answer

    async def run_together(self, statements: Sequence[Admitted]) -> list[Rows]:
        deadline = monotonic() + statements[0].timeout
        answer = await self._use(read_together, statements, deadline)
        names = frozenset().union(*(admitted.statement.names for admitted in statements))
        await self._verify(answer, replace(statements[0].statement, names=names), deadline)
        if isinstance(answer, Refusal):
            raise answer
        return answer

    async def stream(self, admitted: Admitted) -> AsyncGenerator[Rows]:
        deadline = monotonic() + admitted.timeout
        async with self._live(deadline) as (connection, _), aclosing(batches(connection, admitted, deadline)) as rows:
            async for batch in rows:
                yield batch

    async def plan(self, statement: Approved) -> PlanStep:
        if statement.sql.startswith("SHOW "):
            return PlanStep("SHOW")
        flavor = self._connector.flavor
        explain = "EXPLAIN EXTENDED" if flavor and flavor.is_mariadb else "EXPLAIN FORMAT=TRADITIONAL"
        explained = replace(statement, sql=f"{explain} {statement.sql}", is_explain=True)
        rows = await self.run(Admitted(explained, _WHOLE_PLAN, self.config.limits.timeout_seconds))
        return read_plan(rows, statement, self.dialect)

    async def sizes(self, tables: Sequence[Table]) -> dict[TableKey, Size]:
        return await self._use(insight.sizes, tables, self._deadline())

    async def statistics(self, tables: Sequence[Table]) -> dict[TableKey, dict[str, int | str]]:
        return await self._use(insight.statistics, tables, self._deadline())

    async def checkup(self) -> dict[str, Any]:
        return await self._use(insight.checkup, self._connector.address.schemas, self._deadline())

    async def review_login(self) -> list[Finding]:
        return await self._use(review_login, self._connector.address.schemas, self._deadline())

    @asynccontextmanager
    async def transaction(self, basis: Approved | None, timeout: float) -> AsyncIterator[WriteTransaction]:
        deadline = monotonic() + timeout
        async with self._live(deadline) as (connection, _):
            transaction = Transaction(connection, deadline)
            try:
                await transaction.begin(basis)
                yield transaction
            except Exception:
                await transaction.end()
                raise
            await transaction.end()

    async def close(self) -> None:
        await self._pool.close()
        await self._connector.route.close()

    async def _connect(self, deadline: float) -> Connection:
        connection = await self._connector.connect(deadline)
        self.dialect = connection.server.dialect
        return connection

    async def _read_catalog(self, connection: Connection, _: None, deadline: float) -> Callable[[], Catalog]:
        started, server = monotonic(), connection.server
        counters, [(database,)] = await connection.query([COUNTERS, "SELECT DATABASE()"], deadline)
        scope = await find_scope(connection, self._connector.address.schemas, deadline)
        rows = await read_rows(connection, scope, EVERY_PART, None, deadline)
        exact = await read_exact_texts(connection, rows, deadline)
        version = Version(scope, (database,) if database else (), rows, server.dialect)
        version.trust(counters, started)
        system = self._system_rows = self._system_rows or await read_system_tables(connection, deadline)
        return lambda: build_catalog(rows, system, exact, server.flavor, version)

    def _live(self, deadline: float) -> AbstractAsyncContextManager[tuple[Connection, object]]:
        return self._held(lambda connection: connection.wire.in_turn(["DO 1"], deadline), deadline)

    async def _verify(self, answer: object, statement: Approved, deadline: float) -> None:
        """An error too can quote a value of a column that the catalog does not know to be secret."""
        if not (isinstance(answer, Refusal) and answer.code in (TIMEOUT, DATABASE_UNAVAILABLE)):
            await self._use(version_of(statement).verify, statement.names, deadline)
