"""The SQLite engine: short statements run at once, and the others in threads that can be interrupted."""

import asyncio
import os
import sqlite3
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

from sqlward.catalog.model import Catalog, Table, TableKey
from sqlward.config.addresses import file_of
from sqlward.config.models import DatabaseConfig
from sqlward.engines.base import Engine, Finding, PlanStep, Size, StaleCatalog
from sqlward.engines.collector import Collector
from sqlward.engines.file_state import file_state
from sqlward.engines.pool import Pool
from sqlward.engines.sqlite import insight, plans
from sqlward.engines.sqlite.catalog import read_catalog
from sqlward.engines.sqlite.connection import Connection
from sqlward.engines.sqlite.dialect import SQLITE
from sqlward.engines.sqlite.errors import FAILURES, refusal_for
from sqlward.engines.sqlite.quick import QuickConnection
from sqlward.engines.sqlite.writing import TRAITS, Transaction, WriteConnection, recover
from sqlward.engines.threaded import Threaded, stream_rows
from sqlward.engines.writing import Writable, WriteTransaction
from sqlward.errors import Refusal
from sqlward.results.model import ResultColumn, Rows, Window
from sqlward.stages import Admitted, Approved

_ESTIMATE_SECONDS = 30  # how long a catalog's row estimates stand after the data has changed
_WHOLE_PLAN = Window(rows=2**31, characters=2**31)


class SqliteEngine(Engine, Writable):
    dialect = SQLITE
    write_traits = TRAITS

    def __init__(self, name: str, config: DatabaseConfig) -> None:
        super().__init__(name, config)
        self._path = (file_of(config.url.get_secret_value()) or Path()).absolute()
        self._pool = Pool(config.pool_size, self._connect)
        self._writers = Pool(1, self._connect_to_write)  # a queue is fairer than SQLite's own polling for the lock
        self._quick: QuickConnection | None = None
        self._closed = False
        self._estimated_at = 0.0
        self._estimated_data: object = None

    async def load_catalog(self) -> Catalog:
        self._estimated_at, self._estimated_data = monotonic(), self._data_state()
        return await self._use(read_catalog, monotonic() + self.catalog_seconds)

    async def is_current(self, catalog: Catalog, names: frozenset[str] | None) -> bool:
        aged = names is None and monotonic() - self._estimated_at > _ESTIMATE_SECONDS
        if aged and self._data_state() != self._estimated_data:
            return False
        if self._quick and self._quick.serves(catalog.version) and self._quick.unchanged():
            return True
        return await self._use_and_renew(Connection.version, catalog, self._deadline()) == catalog.version

    async def run(self, admitted: Admitted) -> Rows:
        quick, catalog = self._quick, admitted.statement.catalog
        if quick and quick.serves(catalog.version) and (rows := quick.attempt(admitted)):
            return rows
        return await self._use_and_renew(partial(_read, admitted), catalog, monotonic() + admitted.timeout)

    async def run_together(self, statements: Sequence[Admitted]) -> list[Rows]:
        return await self._use(partial(_read_together, statements), monotonic() + statements[0].timeout)

    async def stream(self, admitted: Admitted) -> AsyncGenerator[Rows]:
        with self._refusals():
            async with aclosing(stream_rows(self._pool, admitted, _start)) as batches:
                async for rows in batches:
                    yield rows

    async def plan(self, statement: Approved) -> PlanStep:
        explained = replace(statement, sql=f"EXPLAIN QUERY PLAN {statement.sql}", is_explain=True)
        rows = await self.run(Admitted(explained, _WHOLE_PLAN, self.config.limits.timeout_seconds))
        return await self._use(partial(plans.read_plan, statement, rows.rows), self._deadline())

    async def sizes(self, tables: Sequence[Table]) -> dict[TableKey, Size]:
        return await self._use(partial(insight.sizes, tables), self._deadline())

    async def checkup(self) -> dict[str, Any]:
        return await self._use(insight.checkup, self._deadline())

    async def statistics(self, tables: Sequence[Table]) -> dict[TableKey, dict[str, int | str]]:
        return await self._use(partial(insight.statistics, tables), self._deadline())

    async def review_login(self) -> list[Finding]:
        if not os.access(self._path, os.W_OK):
            return []
        message = "This user may write to the file, although sqlward opens it read-only."
        return [Finding("info", message, "For one more wall, run sqlward as a user who can only read it.")]

    @asynccontextmanager
    async def transaction(self, basis: Approved | None, timeout: float) -> AsyncIterator[WriteTransaction]:
        deadline = monotonic() + timeout
        worker = await self._writers.acquire(deadline)

        async def in_thread(work: Callable[[WriteConnection], Any]) -> Any:
            with self._refusals():
                return await worker.call(work, deadline)

        try:
            await in_thread(lambda connection: connection.begin(basis))
            yield Transaction(in_thread)
        finally:
            worker.close()  # which rolls back
            self._writers.release(worker)

    async def close(self) -> None:
        await self._writers.close()
        self._closed = True
        self._set_quick(None)
        await self._pool.close()

    def _deadline(self) -> float:
        return monotonic() + self.config.limits.timeout_seconds

    def _data_state(self) -> object:
        return file_state(str(self._path)), file_state(f"{self._path}-wal")

    async def _connect(self, _deadline: float) -> Threaded[Connection]:
        return Threaded(partial(Connection, self.name, self._path))

    async def _connect_to_write(self, _deadline: float) -> Threaded[WriteConnection]:
        return Threaded(partial(WriteConnection, self.name, self._path))

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        try:
            yield
        except FAILURES as error:
            raise refusal_for(self.name, error) from None

    async def _use[T](self, work: Callable[[Connection], T], deadline: float) -> T:
        worker = await self._pool.acquire(deadline)
        try:
            with self._refusals():
                try:
                    return await worker.call(work, deadline)
                except sqlite3.OperationalError as error:
                    may_write = any(role.write for role in self.config.roles.values())
                    if not may_write or error.sqlite_errorcode != sqlite3.SQLITE_READONLY_ROLLBACK:
                        raise
                await asyncio.to_thread(recover, self._path)
                return await worker.call(work, deadline)
        finally:
            self._pool.release(worker)

    async def _use_and_renew[T](self, work: Callable[[Connection], T], catalog: Catalog, deadline: float) -> T:
        """Also open a quick connection for later calls, if there is none for the file as it is now."""
        result = await self._use(work, deadline)
        if not self._closed and not (self._quick and self._quick.serves(catalog.version)):
            with suppress(Refusal, *FAILURES):
                self._set_quick(await asyncio.to_thread(QuickConnection, self.name, self._path))
        return result

    def _set_quick(self, quick: QuickConnection | None) -> None:
        if self._quick:
            self._quick.close()
        self._quick = quick
        if quick and self._closed:
            self._set_quick(None)


def _check(statement: Approved, connection: Connection) -> None:
    if connection.version() != statement.catalog.version:
        raise StaleCatalog from None


@contextmanager
def _checked(statement: Approved, connection: Connection) -> Iterator[None]:
    """Check the schema afterwards, after an error too: it can quote a value of a column not known to be secret."""
    try:
        yield
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF not in (sqlite3.SQLITE_INTERRUPT, sqlite3.SQLITE_BUSY):
            _check(statement, connection)
        raise
    _check(statement, connection)


def _start(statement: Approved, connection: Connection) -> tuple[sqlite3.Cursor, Sequence[ResultColumn]]:
    with _checked(statement, connection):
        return connection.start(statement)


def _read_together(statements: Sequence[Admitted], connection: Connection) -> list[Rows]:
    # The authorizer allows no BEGIN, and a statement that is left unfinished holds the snapshot just as well.
    with closing(connection.driver.execute("SELECT count(*) FROM sqlite_master UNION ALL VALUES (0), (0)")):
        return [_read(admitted, connection) for admitted in statements]


def _read(admitted: Admitted, connection: Connection) -> Rows:
    collector = Collector(admitted.window)
    with _checked(admitted.statement, connection):
        cursor, columns = connection.start(admitted.statement)
        with closing(cursor):
            for row in cursor:  # one at a time, since each may be huge until it is cut
                if collector.add((row,)):
                    break
    return Rows(columns, collector.rows, collector.truncated)
