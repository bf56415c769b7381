"""A throwaway PostgreSQL cluster on loopback. The login `postgres` needs no password; every other one does."""

import itertools
import os
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import psycopg

from tests.support.needs import free_port, missing, server_folder, unprivileged
from tests.support.servers import TestDatabase, TestServer

LOGIN_PASSWORD = "login-password"
SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "fsync": "off",
    "synchronous_commit": "off",
    "full_page_writes": "off",
    "autovacuum": "off",
    "max_connections": "400",
    "shared_buffers": "32MB",
    "timezone": "UTC",
}


def find_binaries():
    """The folder of the server's programs: that of `initdb` on the path, else the newest of a system package."""
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    packaged = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *Path("/usr").glob("pgsql-*/bin/initdb")]
    return max(packaged).parent if packaged else missing("PostgreSQL's initdb")


def wait_until_up(url, process, log):
    while process.poll() is None:
        try:
            return psycopg.connect(url).close()
        except psycopg.OperationalError:
            time.sleep(0.02)
    raise RuntimeError(f"The server did not start:\n{log.read_text()}")


@dataclass
class PostgresDatabase(TestDatabase):
    name: str
    server: Server

    def connect(self):
        return psycopg.connect(self.url, autocommit=True)

    def execute(self, script):
        with self.connect() as connection:
            connection.execute(script)

    def query(self, sql):
        with self.connect() as connection:
            cursor = connection.execute(sql)
            return [column.name for column in cursor.description], cursor.fetchall()

    def psql(self, script):
        """Run a dump, which may hold COPY data and backslash commands."""
        command = [self.server.binaries / "psql", "-qX", "-v", "ON_ERROR_STOP=1", self.url]
        done = subprocess.run(command, input=script, capture_output=True, encoding="utf-8", check=False)
        assert done.returncode == 0, done.stderr

    def create_login(self, options="", password=LOGIN_PASSWORD):
        """A new role with no grants: its name, and the URL by which it reaches this database."""
        name = f"login_{next(self.server.numbers)}"
        self.execute(f"CREATE ROLE {name} LOGIN {options} PASSWORD $password${password}$password$")
        return name, self.server.url(self.name, f"{name}:{quote(password, safe='')}")


class Server(TestServer):
    def __init__(self):
        self.binaries = find_binaries()
        self.folder = server_folder()
        self.data = self.folder / "data"
        self.port = free_port()
        self.numbers = itertools.count(1)
        initdb = [self.binaries / "initdb", "--no-sync", "-Upostgres", "-EUTF8", "--locale=C", "-Atrust", self.data]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, cwd=self.folder, **unprivileged())
        rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        (self.data / "pg_hba.conf").write_text(rules)
        self._admin = PostgresDatabase("postgresql", self.url("postgres"), "postgres", self)
        self.start()

    def url(self, database, login="postgres"):
        return f"postgresql://{login}@127.0.0.1:{self.port}/{database}"

    def start(self):
        settings = {**SETTINGS, "port": self.port, "password_encryption": "scram-sha-256"}
        command = [self.binaries / "postgres", "-D", self.data, *(f"--{k}={v}" for k, v in settings.items())]
        log = self.folder / "log"
        with log.open("a") as output:
            self._process = subprocess.Popen(
                command,
                stdout=output,
                stderr=output,
                cwd=self.folder,
                env={**os.environ, "LC_ALL": "C"},
                **unprivileged(),
            )
        wait_until_up(self._admin.url, self._process, log)

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    def create_database(self, script="", options=""):
        name = f"test_{next(self.numbers)}"
        self._admin.execute(f"CREATE DATABASE {name} {options}")
        database = PostgresDatabase("postgresql", self.url(name), name, self)
        if script:
            database.execute(script)
        return database

    def drop_database(self, database):
        self._admin.execute(f"DROP DATABASE {database.name} WITH (FORCE)")

    def close(self):
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()
        shutil.rmtree(self.folder)
