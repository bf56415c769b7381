"""A Trino coordinator and a separate worker on loopback. Each test database is a schema of the `memory` catalog."""

import itertools
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import httpx2
import sqlglot
from sqlglot import exp

from tests.support.needs import free_port, missing
from tests.support.servers import TestDatabase, TestServer

PREFIX = Path(__file__).resolve().parents[3] / ".tools" / "trino"
CATALOGS = {"memory": "memory.max-data-per-node=256MB", "tpch": "tpch.column-naming=STANDARD\ntpch.splits-per-node=2"}
JVM = ["-Xmx1200m", "-Xss2m", "-XX:+UseG1GC", "-XX:TieredStopAtLevel=1", "-XX:+ExitOnOutOfMemoryError"]
JVM += ["-Djdk.attach.allowAttachSelf=true", "-Dfile.encoding=UTF-8", "-Duser.timezone=UTC"]
SETTINGS = {"task.concurrency": 2, "task.max-worker-threads": 4, "query.max-history": 300, "query.min-expire-age": "1m"}


class TrinoError(Exception):
    pass


@dataclass
class TrinoDatabase(TestDatabase):
    name: str
    server: Server

    def execute(self, script):
        """Trino has no keys or indexes, and converts no text to a date, so a script is fitted to it."""
        for statement in filter(None, sqlglot.parse(script, read="trino")):
            if isinstance(statement, exp.Alter) and (change := statement.find(exp.ColumnDef, exp.RenameColumn)):
                self._rebuild(statement.this.sql("trino"), change)
            elif fitted := self._fitted(statement):
                self.query(fitted.sql("trino"))

    def query(self, sql):
        return self.server.query(sql, "memory", self.name)

    def _rebuild(self, table, change):
        """The memory connector can neither add nor rename a column."""
        items = [f'"{row[0]}"' for row in self.query(f"DESCRIBE {table}")[1]]
        if isinstance(change, exp.ColumnDef):
            items.append(f'CAST(NULL AS {change.kind.sql("trino")}) AS "{change.name}"')
        else:
            old = f'"{change.this.name.lower()}"'
            items[items.index(old)] = f'{old} AS "{change.args["to"].name}"'
        self.query(f"CREATE TABLE rebuilt AS SELECT {', '.join(items)} FROM {table}")
        self.query(f"DROP TABLE {table}")
        self.query(f"ALTER TABLE rebuilt RENAME TO {table}")

    def _fitted(self, statement):
        if isinstance(statement, exp.Analyze) or statement.args.get("kind") == "INDEX":
            return None
        for node in list(statement.find_all(exp.ColumnConstraint, exp.Constraint, exp.PrimaryKey, exp.ForeignKey)):
            node.pop()
        for node in list(statement.find_all(exp.UniqueColumnConstraint, exp.CheckColumnConstraint)):
            node.pop()
        if isinstance(statement, exp.Insert) and isinstance(statement.expression, exp.Values):
            table, named = statement.find(exp.Table), statement.this.expressions
            types = {row[0]: row[1] for row in self.query(f"DESCRIBE {table.sql('trino')}")[1]}
            listed = [types[name.name.lower()] for name in named] or list(types.values())
            for row in statement.expression.expressions:
                cells = zip(row.expressions, listed, strict=True)
                row.set("expressions", [exp.cast(cell, type_name, dialect="trino") for cell, type_name in cells])
        return _with_aliases(statement)


def _with_aliases(statement):
    if isinstance(statement, exp.Create) and statement.kind == "VIEW" and isinstance(statement.this, exp.Schema):
        for item, name in zip(statement.expression.selects, statement.this.expressions, strict=True):
            item.replace(exp.alias_(item.unalias().copy(), name.name))
        statement.set("this", statement.this.this)
    return statement


class Server(TestServer):
    features = frozenset({"comments"})
    sqlglot = "trino"

    @classmethod
    def translate(cls, script):
        """sqlglot would drop a view's list of columns."""
        statements = filter(None, sqlglot.parse(script, read="postgres"))
        return "".join(f"{_with_aliases(statement).sql('trino')};" for statement in statements)

    def __init__(self):
        self._home = PREFIX / "opt" / "trino-server"
        if not self._home.is_dir():
            missing("Trino (`make test-trino` installs it)")
        self._folder = Path(tempfile.mkdtemp(prefix="sqlward-test-"))
        self._numbers = itertools.count(1)
        self._processes = []
        self.port = free_port()
        self._http = httpx2.Client(base_url=f"http://127.0.0.1:{self.port}", timeout=120, trust_env=False)
        try:
            self._start(
                "coordinator", self.port, {"coordinator": "true", "node-scheduler.include-coordinator": "false"}
            )
            self._start("worker", free_port(), {"coordinator": "false"})
            self._wait_until_up()
        except BaseException:
            self.close()
            raise

    def _start(self, name, port, settings):
        folder = self._folder / name
        (folder / "etc" / "catalog").mkdir(parents=True)
        (folder / "plugin").mkdir()
        for catalog, properties in CATALOGS.items():
            (folder / "plugin" / catalog).symlink_to(self._home / "plugin" / catalog)
            (folder / "etc" / "catalog" / f"{catalog}.properties").write_text(
                f"connector.name={catalog}\n{properties}\n"
            )
        node = {"environment": "test", "id": name, "bind-ip": "127.0.0.1", "internal-address": "127.0.0.1"}
        settings = {**SETTINGS, **settings, **{f"node.{key}": value for key, value in node.items()}}
        settings |= {"http-server.http.port": port, "discovery.uri": self._http.base_url}
        (folder / "config").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        command = [PREFIX / "bin" / "java", *JVM, "-cp", self._home / "lib" / "*", "-Dconfig=config"]
        with (folder / "log").open("w") as log:
            environment = {**os.environ, "LC_ALL": "C.UTF-8"}
            self._processes.append(
                subprocess.Popen(
                    [*command, "io.trino.server.TrinoServer"], cwd=folder, stdout=log, stderr=log, env=environment
                )
            )

    def _wait_until_up(self):
        while all(process.poll() is None for process in self._processes):
            with suppress(httpx2.HTTPError, TrinoError):
                if len(self.query("SELECT * FROM system.runtime.nodes WHERE state = 'active'")[1]) == 2:
                    return self.query("SELECT count(*) FROM tpch.tiny.nation")
            time.sleep(0.5)
        raise RuntimeError("\n".join(log.read_text()[-3000:] for log in self._folder.glob("*/log")))

    def query(self, sql, catalog="tpch", schema="tiny"):
        headers = {"X-Trino-User": "tester", "X-Trino-Catalog": catalog, "X-Trino-Schema": schema}
        headers["X-Trino-Client-Capabilities"] = "PARAMETRIC_DATETIME"
        page = self._http.post("/v1/statement", content=sql, headers=headers).raise_for_status().json()
        rows = []
        while "nextUri" in page:
            page = self._http.get(page["nextUri"]).raise_for_status().json()
            rows += map(tuple, page.get("data", ()))
        if "error" in page:
            raise TrinoError(page["error"]["message"])
        return [column["name"] for column in page.get("columns", ())], rows

    def url(self, path):
        return f"trino://tester@127.0.0.1:{self.port}/{path}"

    def create_database(self, script=""):
        name = f"test_{os.getpid()}_{next(self._numbers)}"
        self.query(f"CREATE SCHEMA memory.{name}")
        database = TrinoDatabase("trino", self.url(f"memory/{name}"), name, self)
        database.execute(script)
        return database

    def drop_database(self, database):
        """Its few rows go with the server."""

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()
        self._http.close()
        shutil.rmtree(self._folder)
