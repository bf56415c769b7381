"""DuckDB files in a temporary folder."""

import itertools
import tempfile
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

from tests.support.servers import FEATURES, TestDatabase, TestServer


@dataclass
class DuckdbDatabase(TestDatabase):
    server: Server

    @contextmanager
    def _attached(self, options=""):
        name = Path(self.url).stem
        with closing(self.server.instance.cursor()) as cursor:
            cursor.execute(f"ATTACH '{self.url}' AS {name} {options}; USE {name}")
            try:
                yield cursor
            finally:
                cursor.abort()
                cursor.execute(f"USE memory; DETACH {name}")

    def execute(self, script):
        with self._attached() as cursor:
            cursor.execute(script or "SELECT 1")

    def query(self, sql):
        with self._attached("(READ_ONLY)") as cursor:
            cursor.execute(sql)
            return [column[0] for column in cursor.description], cursor.fetchall()


class Server(TestServer):
    features = FEATURES - {"writes", "indexes", "partial_indexes", "triggers"}
    sqlglot = "duckdb"

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="sqlward-test-")
        self._numbers = itertools.count(1)
        self.instance = duckdb.connect()

    def create_database(self, script=""):
        database = DuckdbDatabase("duckdb", str(Path(self._folder.name, f"test_{next(self._numbers)}.duckdb")), self)
        database.execute(script)
        return database

    def drop_database(self, database):
        Path(database.url).unlink(missing_ok=True)

    def close(self):
        self.instance.close()
        self._folder.cleanup()
