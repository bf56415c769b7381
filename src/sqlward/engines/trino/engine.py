"""The Trino engine. A statement's tables are checked against the catalog while it runs, before any row is given."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from time import monotonic

from sqlward.catalog.model import Catalog, Table, TableKey
from sqlward.config.models import DatabaseConfig
from sqlward.engines.base import Engine, Finding, PlanStep, Size, StaleCatalog
from sqlward.engines.collector import Collector
from sqlward.engines.failures import not_a_read
from sqlward.engines.pool import Pool
from sqlward.engines.trino.address import read_address
from sqlward.engines.trino.catalog import Schemas
from sqlward.engines.trino.client import Client
from sqlward.engines.trino.dialect import TRINO
from sqlward.engines.trino.insight import read_figures, read_plan
from sqlward.engines.trino.statements import as_query
from sqlward.engines.trino.values import Reader
from sqlward.errors import DATABASE_UNAVAILABLE, TIMEOUT, Refusal
from sqlward.results.model import Rows
from sqlward.stages import Admitted, Approved

_BATCH_ROWS = 256
_SIZE_SECONDS = 300  # statistics change only when a table is written or analysed


class _Place:
    """The right to run one statement. HTTP needs no connection of its own for it."""

    idle = True

    def usable(self) -> bool:
        return True

    async def settle(self) -> None: ...

    def close(self) -> None: ...


class TrinoEngine(Engine):
    dialect = TRINO

    def __init__(self, name: str, config: DatabaseConfig) -> None:
        super().__init__(name, config)
        has_password = config.password is not None or bool(config.password_command)
        self._address = read_address(name, config.url.get_secret_value(), has_password)
        self._client = Client(name, self._address, config)
        self._schemas = Schemas(name, self._address, self._client)
        self._pool = Pool(config.pool_size, self._new_place)
        self._sizes: dict[TableKey, tuple[float, int | str | None]] = {}

    async def load_catalog(self) -> Catalog:
        async with self._place(self.catalog_seconds) as deadline:
            return await self._schemas.load(deadline)

    async def is_current(self, catalog: Catalog, names: frozenset[str] | None) -> bool:
        async with self._place(self.catalog_seconds) as deadline:
            return await self._schemas.is_current(catalog, names, deadline)

    async def run(self, admitted: Admitted) -> Rows:
        [rows] = await self.run_together([admitted])
        return rows

    async def run_together(self, statements: Sequence[Admitted]) -> list[Rows]:
        """Connectors that have snapshots, such as Iceberg's, keep one of each table for a transaction."""
        texts = [_text_of(admitted.statement) for admitted in statements]
        timeout = max(admitted.timeout for admitted in statements)
        results: list[Rows] = []
        async with self._place(timeout) as deadline, AsyncExitStack() as transactions:
            for admitted, sql in zip(statements, texts, strict=True):
                if not results or results[-1].truncated:  # to stop a statement aborts its transaction
                    transaction = await transactions.enter_async_context(self._client.read_only(deadline))
                collector = Collector(admitted.window)
                async with aclosing(self._read(sql, admitted.statement, collector, deadline, transaction)) as readers:
                    *_, reader = [reader async for reader in readers]
                results.append(Rows(reader.columns, collector.rows, collector.truncated))
        return results

    async def stream(self, admitted: Admitted) -> AsyncGenerator[Rows]:
        sql, collector = _text_of(admitted.statement), Collector(admitted.window, whole_cells=True)
        async with (
            self._place(admitted.timeout) as deadline,
            self._client.read_only(deadline) as transaction,
            aclosing(self._read(sql, admitted.statement, collector, deadline, transaction)) as readers,
        ):
            async for reader in readers:
                if collector.rows and not collector.truncated:
                    yield Rows(reader.columns, collector.take())
        yield Rows(reader.columns, collector.take(), collector.truncated)

    async def plan(self, statement: Approved) -> PlanStep:
        sql = as_query(statement.sql, statement.values, "EXPLAIN (TYPE LOGICAL, FORMAT JSON) ")
        async with self._place(self.config.limits.timeout_seconds) as deadline:
            try:
                [(explained,)] = await self._client.rows(sql, deadline)
            except Refusal as refusal:
                await self._check_after(refusal, statement, deadline)
                raise
        return read_plan(explained, statement.catalog, statement.names)

    async def sizes(self, tables: Sequence[Table]) -> dict[TableKey, Size]:
        aged = [table for table in tables if self._sizes.get(table.key, (0, None))[0] < monotonic()]
        figures = await self.statistics(aged) if aged else {}
        for table in aged:
            self._sizes[table.key] = monotonic() + _SIZE_SECONDS, figures.get(table.key, {}).get("rows")
        return {t.key: Size(rows, True) for t in tables if isinstance(rows := self._sizes[t.key][1], int)}

    async def statistics(self, tables: Sequence[Table]) -> dict[TableKey, dict[str, int | str]]:
        found = {}
        async with self._place(self.config.limits.timeout_seconds) as deadline:
            for table in tables:
                if table.kind == "table" and not table.system:
                    with suppress(Refusal):
                        shown = await self._client.rows(f"SHOW STATS FOR {TRINO.quoted(*table.key)}", deadline)
                        found[table.key] = read_figures(shown)
        return found

    async def review_login(self) -> list[Finding]:
        advice = "For one more wall, give this user only SELECT, and no table functions, in Trino's access control."
        findings = [Finding("info", "Trino does not say what a user may do.", advice)]
        if not self._address.tls:
            findings.append(Finding("warning", "The connection has no TLS.", "Add `tls=true` to the URL."))
        return findings

    async def close(self) -> None:
        await self._pool.close()
        await self._client.close()

    async def _new_place(self, _deadline: float) -> _Place:
        return _Place()

    @asynccontextmanager
    async def _place(self, seconds: float) -> AsyncIterator[float]:
        deadline = monotonic() + seconds
        place = await self._pool.acquire(deadline)
        try:
            yield deadline
        finally:
            self._pool.release(place)

    async def _read(
        self, sql: str, statement: Approved, collector: Collector, deadline: float, transaction: str
    ) -> AsyncGenerator[Reader]:
        """Fills the collector, and yields after each page and at the end."""
        reader, check = None, None
        try:
            async with aclosing(self._client.pages(sql, deadline, transaction)) as pages:
                async for page in pages:
                    if reader is None and "columns" in page:  # so its names have been resolved
                        reader = Reader(page["columns"])
                        check = asyncio.create_task(self._check(statement, deadline))
                    if reader and check and (data := page.get("data")):
                        starts = range(0, len(data), _BATCH_ROWS)
                        if any(collector.add(reader.rows(data[at : at + _BATCH_ROWS])) for at in starts):
                            break
                        await check
                        yield reader
            if reader is None or check is None:
                raise not_a_read()
            await check
        except Refusal as refusal:
            await self._check_after(refusal, statement, deadline)
            raise
        finally:
            if check and not check.cancel() and not check.cancelled():
                check.exception()
        yield reader

    async def _check(self, statement: Approved, deadline: float) -> None:
        if not await self._schemas.is_current(statement.catalog, statement.names, deadline):
            raise StaleCatalog from None

    async def _check_after(self, refusal: Refusal, statement: Approved, deadline: float) -> None:
        """An error can quote a value of a column that is not known to be secret."""
        if refusal.code not in (TIMEOUT, DATABASE_UNAVAILABLE):
            await self._check(statement, deadline)


def _text_of(statement: Approved) -> str:
    if not statement.is_explain:
        return as_query(statement.sql, statement.values)
    prefix = TRINO.explain.match(statement.sql)
    if prefix is None:
        raise not_a_read()
    return as_query(statement.sql[prefix.end() :], statement.values, prefix[0])
