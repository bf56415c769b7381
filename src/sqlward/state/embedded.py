"""The store as a SQLite file in the state folder, shared by the processes of one machine."""

import asyncio
import sqlite3
import time
from collections.abc import Callable
from typing import Any

import orjson

from sqlward.config.models import Config
from sqlward.config.state import state_dir
from sqlward.errors import Refusal
from sqlward.state.store import FORMAT_VERSION, STATE_UNAVAILABLE, Quota, Store

FILE_NAME = "state.sqlite"
_LOCK_WAIT_SECONDS = 5
_SWEEP_SECONDS = 60
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value TEXT NOT NULL, expires REAL NOT NULL, owner TEXT)
    WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS entries_by_owner ON entries (owner, expires) WHERE owner NOTNULL;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_EVICT = """DELETE FROM entries WHERE owner = ?1 AND key <> ?3
AND expires <= (SELECT expires FROM entries WHERE owner = ?1 ORDER BY expires DESC LIMIT 1 OFFSET ?2)"""
_ADD = """INSERT INTO entries VALUES (?1, ?2, ?3 + ?4, NULL)
ON CONFLICT DO UPDATE SET value = ?2, expires = ?3 + ?4, owner = NULL WHERE expires <= ?3 RETURNING 'true'"""
_INCREMENT = """INSERT INTO entries VALUES (?1, ?2, ?3 + ?4, NULL)
ON CONFLICT DO UPDATE SET value = iif(expires <= ?3, 0, value) + ?2, expires = iif(expires <= ?3, ?3 + ?4, expires)
RETURNING CAST(value AS TEXT)"""


class EmbeddedStore(Store):
    """An operation takes microseconds, so it runs on the event loop, and sleeps there while the file is locked."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._connection: sqlite3.Connection | None = None
        self._next_sweep = 0.0

    async def get(self, key: str) -> Any:
        return await self._value("SELECT value FROM entries WHERE key = ? AND expires > ?", key, time.time())

    async def put(self, key: str, value: Any, seconds: float, quota: Quota | None = None) -> None:
        def write(connection: sqlite3.Connection) -> None:
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                entry = key, orjson.dumps(value).decode(), time.time() + seconds, quota.owner if quota else None
                connection.execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", entry)
                if quota:
                    connection.execute(_EVICT, (*quota, key))

        await self._use(write)

    async def add(self, key: str, value: Any, seconds: float) -> bool:
        return bool(await self._value(_ADD, key, orjson.dumps(value).decode(), time.time(), seconds))

    async def take(self, key: str) -> Any:
        return await self._value("DELETE FROM entries WHERE key = ? AND expires > ? RETURNING value", key, time.time())

    async def increment(self, key: str, seconds: float, by: int = 1) -> int:
        return int(await self._value(_INCREMENT, key, by, time.time(), seconds))

    async def items(self, prefix: str) -> dict[str, Any]:
        sql = "SELECT key, value FROM entries WHERE key >= ?1 AND key < ?1 || char(1114111) AND expires > ?2"
        rows = await self._use(lambda connection: connection.execute(sql, (prefix, time.time())).fetchall())
        return {key: orjson.loads(value) for key, value in rows}

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    async def _value(self, sql: str, *values: object) -> Any:
        rows = await self._use(lambda connection: connection.execute(sql, values).fetchall())
        return orjson.loads(rows[0][0]) if rows else None

    async def _use[T](self, work: Callable[[sqlite3.Connection], T]) -> T:
        started = time.monotonic()
        while True:
            try:
                connection = self._connection or self._connect()
                if started >= self._next_sweep:
                    connection.execute("DELETE FROM entries WHERE expires <= ?", (time.time(),))
                    self._next_sweep = started + _SWEEP_SECONDS
                return work(connection)
            except (sqlite3.Error, OSError) as error:
                is_locked = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
                if not is_locked or time.monotonic() - started > _LOCK_WAIT_SECONDS:
                    await self.close()
                    cause = error.strerror if isinstance(error, OSError) else error
                    hint = f"Check the disk and `state_dir`. Deleting a damaged {FILE_NAME} loses only recent sessions."
                    raise Refusal(STATE_UNAVAILABLE, f"Cannot use the state file: {cause}.", hint) from None
            await asyncio.sleep(0.001)

    def _connect(self) -> sqlite3.Connection:
        path = state_dir(self._config) / FILE_NAME
        if not path.exists():
            path.touch(0o600)
        connection = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            ((version,),) = connection.execute("PRAGMA user_version")
            if version > FORMAT_VERSION:
                message = f"{FILE_NAME} was written by a later release of sqlward."
                raise Refusal(STATE_UNAVAILABLE, message, "Upgrade sqlward, or set another `state_dir`.")
            connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            if not version:
                connection.executescript(_SCHEMA)
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection
