import os
import pty
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest

SHOP = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, region TEXT, email TEXT, note TEXT, password_hash TEXT);
INSERT INTO customers VALUES (1, 'north', 'a@example.com', '=1+1', 'x'), (2, 'south', 'b@example.com', NULL, 'y');
CREATE TABLE payroll (salary INTEGER);
"""
RULES = """
databases:
  shop:
    url: shop.db
    roles:
      manager:
        tables: [customers]
        rows: {customers: "region = :region"}
        mask: {customers.email: redact}
        hide: [customers.note]
callers:
  ana: {role: manager, attributes: {region: north}}
"""


class Command:
    argv = (sys.executable, "-m", "sqlward")

    def __call__(self, *arguments, **options):
        done = subprocess.run([*self.argv, *arguments], capture_output=True, encoding="utf-8", **options)
        assert "Traceback" not in done.stderr
        return done

    def start(self, *arguments):
        pipe = subprocess.PIPE
        return subprocess.Popen([*self.argv, *arguments], stdin=pipe, stdout=pipe, stderr=pipe)

    def on_terminal(self, *arguments):
        screen, terminal = pty.openpty()
        environment = os.environ | {"TERM": "xterm", "COLUMNS": "80"}
        shown = b""
        with subprocess.Popen([*self.argv, *arguments], stdout=terminal, stderr=terminal, env=environment):
            os.close(terminal)
            with suppress(OSError):
                while more := os.read(screen, 65_536):
                    shown += more
        os.close(screen)
        return shown.decode()


@pytest.fixture
def sqlward(tmp_path, monkeypatch):
    """The real command, in a folder that holds shop.db and rules.yaml."""
    monkeypatch.chdir(tmp_path)
    with closing(sqlite3.connect("shop.db")) as connection:
        connection.executescript(SHOP)
    Path("rules.yaml").write_text(RULES)
    return Command()
