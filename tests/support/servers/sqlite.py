"""SQLite files in a temporary folder."""

import itertools
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.servers import FEATURES, TestDatabase, TestServer


class SqliteDatabase(TestDatabase):
    def execute(self, script):
        with closing(sqlite3.connect(self.url, isolation_level=None)) as connection:
            connection.executescript(f"PRAGMA synchronous = OFF; {script}")

    def query(self, sql):
        with closing(sqlite3.connect(self.url, isolation_level=None)) as connection:
            cursor = connection.execute(sql)
            return [column[0] for column in cursor.description], cursor.fetchall()


class Server(TestServer):
    features = FEATURES - {"comments", "schemas"}
    sqlglot = "sqlite"

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="sqlward-test-")
        self._numbers = itertools.count(1)

    def create_database(self, script=""):
        database = SqliteDatabase("sqlite", str(Path(self._folder.name, f"test_{next(self._numbers)}.sqlite")))
        database.execute(f"VACUUM; {script}")
        return database

    def drop_database(self, database):
        Path(database.url).unlink(missing_ok=True)

    def close(self):
        self._folder.cleanup()
