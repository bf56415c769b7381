"""The DuckDB engine: each statement runs in a thread that can be interrupted."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from functools import partial
from pathlib import Path
from time import monotonic

import duckdb

from sqlward.catalog.model import Catalog, Table, TableKey
from sqlward.config.addresses import file_of, is_data
from sqlward.config.models import DatabaseConfig
from sqlward.engines.base import Engine, Finding, PlanStep, StaleCatalog
from sqlward.engines.collector import Collector
from sqlward.engines.duckdb import insight
from sqlward.engines.duckdb.connection import Connection, start, stop
from sqlward.engines.duckdb.database_file import DatabaseFile
from sqlward.engines.duckdb.dialect import DUCKDB
from sqlward.engines.duckdb.errors import refusal_for
from sqlward.engines.duckdb.files.library import Library
from sqlward.engines.duckdb.instance import Cursor, Source
from sqlward.engines.pool import Pool
from sqlward.engines.threaded import Threaded, stream_rows
from sqlward.errors import INVALID_CONFIG, TIMEOUT, Refusal
from sqlward.results.model import ResultColumn, Rows
from sqlward.stages import Admitted, Approved


class DuckdbEngine(Engine):
    dialect = DUCKDB

    def __init__(self, name: str, config: DatabaseConfig) -> None:
        super().__init__(name, config)
        self._source = _source(name, config)
        self._pool = Pool(config.pool_size, self._connect)
        self._catalog: Catalog | None = None
        self._loading: asyncio.Future[Catalog] | None = None

    async def load_catalog(self) -> Catalog:
        # Reading large files can outlast a call. It goes on, and a later call finds it done.
        if self._loading is None or self._loading.done():
            self._loading = asyncio.ensure_future(self._in_thread(self._source.load_catalog))
            self._loading.add_done_callback(lambda task: task.cancelled() or task.exception())
        try:
            self._catalog = await asyncio.wait_for(asyncio.shield(self._loading), self.catalog_seconds)
        except TimeoutError:
            raise Refusal(TIMEOUT, "The files are still being read.", "Try again shortly.", retry_after=10) from None
        return self._catalog

    async def is_current(self, catalog: Catalog, names: frozenset[str] | None) -> bool:
        return await self._in_thread(partial(self._source.is_current, catalog, names))

    async def run(self, admitted: Admitted) -> Rows:
        statement = admitted.statement
        return await self._use(statement.catalog, statement.names, partial(_read, admitted), admitted.timeout)

    async def run_together(self, statements: Sequence[Admitted]) -> list[Rows]:
        """Nobody can write while a cursor is open."""
        names = frozenset().union(*[admitted.statement.names for admitted in statements])
        catalog, timeout = statements[0].statement.catalog, max(admitted.timeout for admitted in statements)
        return await self._use(catalog, names, lambda cursor: [_read(one, cursor) for one in statements], timeout)

    async def stream(self, admitted: Admitted) -> AsyncGenerator[Rows]:
        with self._refusals():
            async with aclosing(stream_rows(self._pool, admitted, _start_stream)) as batches:
                async for rows in batches:
                    yield rows

    async def plan(self, statement: Approved) -> PlanStep:
        return await self._use(statement.catalog, statement.names, partial(insight.read_plan, statement=statement))

    async def statistics(self, tables: Sequence[Table]) -> dict[TableKey, dict[str, int | str]]:
        names, count = frozenset(table.name for table in tables), partial(insight.statistics, tables=tables)
        try:
            return await self._use(self._catalog or await self.load_catalog(), names, count)
        except StaleCatalog:
            return {}

    async def review_login(self) -> list[Finding]:
        return await self._in_thread(self._source.review)

    async def close(self) -> None:
        await asyncio.to_thread(self._source.close)
        await self._pool.close()

    async def _connect(self, _deadline: float) -> Threaded[Connection]:
        return Threaded(partial(Connection, self._source))

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            raise refusal_for(self.name, error) from None

    async def _in_thread[T](self, work: Callable[[], T]) -> T:
        with self._refusals():
            return await asyncio.to_thread(work)

    async def _use[T](
        self, catalog: Catalog, names: frozenset[str], work: Callable[[Cursor], T], seconds: float = 0
    ) -> T:
        def on_cursor(connection: Connection) -> T:
            with connection.reading(catalog, names) as cursor:
                return work(cursor)

        deadline = monotonic() + (seconds or self.config.limits.timeout_seconds)
        worker = await self._pool.acquire(deadline)
        try:
            with self._refusals():
                return await worker.call(on_cursor, deadline)
        finally:
            self._pool.release(worker)


def _source(name: str, config: DatabaseConfig) -> Source:
    path = file_of(config.url.get_secret_value())
    if path is not None and is_data(path):
        return Library(name, [given.absolute() for given in (path, *config.files.paths)], config)
    if path is None or path == Path() or config.files.paths:
        message = f"Database '{name}' must be one DuckDB file, or else data files and folders."
        raise Refusal(INVALID_CONFIG, message, "Give a file's path as its `url`.")
    return DatabaseFile(name, path.absolute(), config)


def _read(admitted: Admitted, cursor: Cursor) -> Rows:
    collector = Collector(admitted.window)
    columns = start(cursor, admitted.statement, admitted.window.characters + 1)
    while batch := cursor.fetchmany(collector.batch_size):
        if collector.add(batch):
            stop(cursor)
            break
    return Rows(columns, collector.rows, collector.truncated)


def _start_stream(statement: Approved, connection: Connection) -> tuple[Cursor, Sequence[ResultColumn]]:
    # Rows that have been sent cannot be taken back, so no column's type may rest on a guess.
    cursor = connection.kept.enter_context(connection.reading(statement.catalog, statement.names, settled=True))
    return cursor, start(cursor, statement, None)
