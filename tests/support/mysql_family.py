"""A throwaway MySQL or MariaDB server on loopback. The login `root` needs no password; every other one does."""

import itertools
import shutil
import subprocess
import time
from abc import abstractmethod
from contextlib import closing, suppress
from dataclasses import dataclass
from urllib.parse import quote

import pymysql
import sqlglot
from pymysql.constants import CLIENT
from sqlglot import exp

from tests.support.needs import free_port, server_folder
from tests.support.servers import FEATURES, TestDatabase, TestServer

LOGIN_PASSWORD = "login-password"
SETTINGS = {
    "bind-address": "127.0.0.1",
    "character-set-server": "utf8mb4",
    "default-time-zone": "+00:00",
    "innodb-buffer-pool-size": "64M",
    "innodb-doublewrite": 0,
    "innodb-file-per-table": 0,
    "innodb-flush-log-at-trx-commit": 0,
    "max-allowed-packet": "64M",
    "max-connections": 500,
}


@dataclass
class MysqlDatabase(TestDatabase):
    name: str
    server: FamilyServer

    def connect(self, **options):
        return self.server.connect(database=self.name, **options)

    def execute(self, script, modes="ANSI_QUOTES,PIPES_AS_CONCAT"):
        """So that scripts for every engine run, names may stand in double quotes, and `||` joins text."""
        with closing(self.connect(client_flag=CLIENT.MULTI_STATEMENTS)) as connection, connection.cursor() as cursor:
            cursor.execute(f"SET sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), NULLIF('{modes}', ''))")
            cursor.execute(self.server.prepared(script, self))
            while cursor.nextset():
                pass

    def query(self, sql, **options):
        with closing(self.connect(**options)) as connection, connection.cursor() as cursor:
            cursor.execute(sql)
            return [column[0] for column in cursor.description], list(cursor.fetchall())

    def texts(self, sql):
        """Like `query`, with each cell as the server wrote it."""
        return self.query(sql, conv={}, collation=self.query("SELECT @@collation_database")[1][0][0])

    def create_login(self, grants="", password=LOGIN_PASSWORD):
        """A new login with these grants on this database: its name, and its URL."""
        name = f"login_{next(self.server.numbers)}"
        self.execute(f"CREATE USER {name}@'127.0.0.1' IDENTIFIED BY '{password}'")
        if grants:
            self.execute(f"GRANT {grants} {'' if ' ON ' in grants else f'ON {self.name}.*'} TO {name}@'127.0.0.1'")
        return name, self.server.url(self.name, f"{name}:{quote(password, safe='')}")


class FamilyServer(TestServer):
    features = FEATURES - {"recursion", "schemas", "partial_indexes"}
    sqlglot = "mysql"
    analyze = "ANALYZE TABLE {}"
    engine: str

    def __init__(self, *options):
        self.folder = server_folder()
        self.port = free_port()
        self.numbers = itertools.count(1)
        self._options = ["--no-defaults", "--user=root", f"--datadir={self.folder}/data", f"--tmpdir={self.folder}"]
        self._own = [f"--{name}={value}" for name, value in SETTINGS.items()] + list(options)
        self._process = None
        try:
            self._program = self.install([*self._options, *options])
            self.start()
        except BaseException:
            self.close()
            raise

    @abstractmethod
    def install(self, options):
        """Make the data folder. Gives the command that starts the server."""

    @classmethod
    def translate(cls, script):
        trees = [_with_table_keys(tree) for tree in sqlglot.parse(script, read="postgres") if tree]
        return "".join(f"{tree.sql('mysql')};\n" for tree in trees)

    def prepared(self, script, database):
        """A bare ANALYZE means every table, as on other engines."""
        parts = f";{script};".replace("\nANALYZE;", " ANALYZE;").replace("; ANALYZE;", ";ANALYZE;").split(";ANALYZE;")
        every = (
            "SELECT COALESCE(CONCAT('ANALYZE TABLE ', GROUP_CONCAT('`', table_name, '`')), 'DO 1') INTO @analyze "
            f"FROM information_schema.tables WHERE table_schema = '{database.name}' AND table_type = 'BASE TABLE';"
            "PREPARE every_table FROM @analyze; EXECUTE every_table"
        )
        steps = [step for part in parts for step in (every, part.strip("; \n"))][1:]
        return ";\n".join(filter(None, steps)) or "DO 1"

    def url(self, database, login="root"):
        return f"{self.engine}://{login}@127.0.0.1:{self.port}/{database}"

    def connect(self, **options):
        return pymysql.connect(
            host="127.0.0.1", port=self.port, user="root", autocommit=True, ssl_disabled=True, **options
        )

    def start(self):
        places = [f"--port={self.port}", f"--socket={self.folder}/socket", f"--secure-file-priv={self.folder}"]
        log = self.folder / "log"
        with log.open("a") as output:
            program, *more = self._program
            command = [program, *self._options, *self._own, *more, *places]
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        while self._process.poll() is None:
            try:
                return self.connect().close()
            except pymysql.OperationalError:
                time.sleep(0.05)
        raise RuntimeError(f"The server did not start:\n{log.read_text()}")

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def create_database(self, script=""):
        name = f"test_{next(self.numbers)}"
        with closing(self.connect()) as connection:
            connection.query(f"CREATE DATABASE {name}")
        database = MysqlDatabase(self.engine, self.url(name), name, self)
        if script:
            database.execute(script)
        return database

    def end_sessions(self, name):
        with closing(self.connect()) as connection, connection.cursor() as cursor:
            cursor.execute(f"SELECT id FROM information_schema.processlist WHERE db = '{name}'")
            for (session,) in cursor.fetchall():
                with suppress(pymysql.Error):  # it has ended since
                    cursor.execute(f"KILL {session}")

    def drop_database(self, database):
        self.end_sessions(database.name)
        with closing(self.connect()) as connection, connection.cursor() as cursor:
            cursor.execute("SET foreign_key_checks = 0")
            cursor.execute(f"DROP DATABASE {database.name}")

    def close(self):
        if self._process:
            self._process.kill()
            self._process.wait()
        shutil.rmtree(self.folder)


def _with_table_keys(tree):
    """These servers index no TEXT, cannot place NULLs, and pass over a REFERENCES that stands with its column."""
    for index in tree.find_all(exp.Index):
        for key in index.find_all(exp.Ordered):
            key.set("nulls_first", not key.args.get("desc"))
    for column in list(tree.find_all(exp.ColumnDef)):
        if column.kind and column.kind.is_type("text"):
            column.set("kind", exp.DataType.build("varchar(500)"))
        for constraint in list(column.constraints):
            if isinstance(constraint.kind, exp.Reference) and isinstance(column.parent, exp.Schema):
                key = exp.ForeignKey(expressions=[column.this.copy()], reference=constraint.pop().kind)
                column.parent.append("expressions", key)
    return tree
