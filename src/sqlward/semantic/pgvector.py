"""Vectors in the database itself, where every server that reads it shares them.

The tables are sqlward's own, and the policy closes them to every caller's SQL. They hold nothing of a caller's.
"""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from time import monotonic
from typing import Any

import numpy as np
import orjson
import psycopg

from sqlward.config.models import DatabaseConfig
from sqlward.engines.postgres.connect import log_in
from sqlward.engines.route import Route
from sqlward.semantic.embedders import Vectors
from sqlward.semantic.errors import not_ready
from sqlward.semantic.stores import Entry, Match, Recipe, VectorStore, decode_recipe

_INDEXES, _VECTORS = "sqlward_search.sqlward_indexes", "sqlward_search.sqlward_vectors"
_HOME = "SELECT extnamespace::regnamespace::text FROM pg_catalog.pg_extension WHERE extname = 'vector'"
_CAN_CREATE = f"""SELECT NOT pg_is_in_recovery() AND current_setting('default_transaction_read_only') = 'off'
    AND has_database_privilege(current_database(), 'CREATE') AND EXISTS ({_HOME})"""
_IS_READABLE = """SELECT FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    WHERE (n.nspname, c.relname) = ('sqlward_search', 'sqlward_indexes') AND has_table_privilege(c.oid, 'SELECT')"""


class PgvectorStore(VectorStore):
    place = "pgvector"

    def __init__(self, config: DatabaseConfig, name: str) -> None:
        self._config = config
        self._name = name
        self._route = Route(name, config)
        self._connection: psycopg.AsyncConnection[Any] | None = None
        self._turn = asyncio.Lock()
        self._home = "public"  # the extension's schema

    async def can_create(self) -> bool:
        return bool((await self._read(_CAN_CREATE))[0][0])

    async def recipe(self) -> Recipe | None:
        if not await self._read(_IS_READABLE):
            return None
        rows = await self._read(f"SELECT recipe FROM {_INDEXES} WHERE name = %s", self._name)
        return decode_recipe(rows[0][0]) if rows else None

    async def reset(self, recipe: Recipe) -> None:
        async with self._transaction(writes=True) as cursor:
            await cursor.execute(f"""
                CREATE SCHEMA IF NOT EXISTS sqlward_search;
                CREATE TABLE IF NOT EXISTS {_INDEXES} (name text PRIMARY KEY, recipe text NOT NULL);
                CREATE TABLE IF NOT EXISTS {_VECTORS} (
                    name text REFERENCES {_INDEXES} ON DELETE CASCADE, key text, digest bytea NOT NULL,
                    vector {self._home}.vector NOT NULL, PRIMARY KEY (name, key))""")
            await cursor.execute(f"DELETE FROM {_INDEXES} WHERE name = %s", [self._name])
            await cursor.execute(f"INSERT INTO {_INDEXES} VALUES (%s, %s)", [self._name, recipe.encode()])

    async def drop(self) -> None:
        async with self._transaction(writes=True) as cursor:
            await cursor.execute(f"DELETE FROM {_INDEXES} WHERE name = %s", [self._name])

    async def digests(self) -> dict[str, bytes]:
        return dict(await self._read(f"SELECT key, digest FROM {_VECTORS} WHERE name = %s", self._name))

    async def change(self, put: Sequence[Entry], remove: Collection[str] = ()) -> None:
        async with self._transaction(writes=True) as cursor:
            gone = [*remove, *(key for key, _, _ in put)]
            await cursor.execute(f"DELETE FROM {_VECTORS} WHERE name = %s AND key = ANY (%s)", [self._name, gone])
            rows = [(self._name, key, text, _literal(vector)) for key, text, vector in put]
            await cursor.executemany(f"INSERT INTO {_VECTORS} VALUES (%s, %s, %s, %s)", rows)

    async def vectors(self, keys: Collection[str]) -> dict[str, Vectors]:
        sql = f"SELECT key, vector::text FROM {_VECTORS} WHERE name = %s AND key = ANY (%s)"
        rows = await self._read(sql, self._name, list(keys))
        return {key: np.array(orjson.loads(text), np.float32) for key, text in rows}

    async def nearest(self, vector: Vectors, keys: Collection[str] | None, count: int) -> tuple[list[Match], int]:
        among = [] if keys is None else [list(keys)]
        sql = f"""
            SELECT key, score, count(*) OVER () FROM (
                SELECT key, -(vector OPERATOR({self._home}.<#>) %s::{self._home}.vector) AS score
                FROM {_VECTORS} WHERE name = %s {"AND key = ANY (%s)" * len(among)} OFFSET 0
            ) scored ORDER BY score DESC, key COLLATE "C" LIMIT %s"""
        rows = await self._read(sql, _literal(vector), self._name, *among, count)
        return [(key, score) for key, score, _ in rows], rows[0][2] if rows else 0

    async def close(self) -> None:
        if self._connection:
            await self._connection.close()
        await self._route.close()

    async def _read(self, sql: str, *values: Any) -> list[Any]:
        async with self._transaction(writes=False) as cursor:
            return await (await cursor.execute(sql, values or None)).fetchall()

    @asynccontextmanager
    async def _transaction(self, writes: bool) -> AsyncIterator[psycopg.AsyncCursor[Any]]:
        async with self._turn:
            try:
                connection = await self._begin(writes)
                try:
                    yield connection.cursor()
                    await connection.execute("COMMIT")
                except BaseException:
                    await connection.close()
                    raise
            except psycopg.Error as error:
                raise not_ready(f"in pgvector cannot be used ({type(error).__name__})") from None

    async def _begin(self, writes: bool) -> psycopg.AsyncConnection[Any]:
        milliseconds = 0 if writes else round(self._config.limits.timeout_seconds * 1000)
        begin = f"BEGIN READ {'WRITE' if writes else 'ONLY'}; SET LOCAL statement_timeout = {milliseconds}"
        if self._connection and not self._connection.closed:
            try:
                await self._connection.execute(begin)
                return self._connection
            except psycopg.OperationalError:  # it died while it was idle
                await self._connection.close()
        deadline = monotonic() + self._config.limits.timeout_seconds
        self._connection = await log_in(self._name, self._config, self._route, deadline)
        self._connection.prepare_threshold = None
        await self._connection.set_autocommit(True)
        await self._connection.execute(begin)
        if home := await (await self._connection.execute(_HOME)).fetchone():
            (self._home,) = home
        return self._connection


def _literal(vector: Vectors) -> str:
    return orjson.dumps(np.ascontiguousarray(vector), option=orjson.OPT_SERIALIZE_NUMPY).decode()
