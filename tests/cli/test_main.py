import re
import subprocess
import sys
from pathlib import Path

import pytest

from sqlward import __version__
from sqlward.cli import COMMANDS

MANUAL = (Path(__file__).parents[2] / "docs" / "cli.md").read_text("utf-8")


def test_version(sqlward):
    assert sqlward("--version").stdout.strip() == __version__


def test_help_loads_nothing_of_the_core():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "sqlward", "--help"], capture_output=True, text=True
    )
    assert all(name in done.stdout for name in COMMANDS)
    loaded = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "cyclopts" in loaded
    assert not loaded & {"pydantic", "sqlglot", "psycopg", "mcp", "yaml"}


@pytest.mark.parametrize("name", COMMANDS)
def test_the_manual_has_every_command_and_option(sqlward, name):
    section = MANUAL.partition(f"\n## {name}\n")[2].partition("\n## ")[0]
    options = set(re.findall(r"--[a-z-]+", sqlward(name, "--help").stdout))
    assert f"sqlward {name}" in section
    assert options <= set(re.findall(r"--[a-z-]+", section))


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["serve"], 1, "No database was named"),
        (["serve", "--config", "absent.yaml"], 1, "Cannot read absent.yaml"),
        (["serve", "--confg", "a"], 2, "--config"),
        (["call"], 2, "TOOL"),
        (["postgresql://app:hunter2@127.0.0.1/shop"], 2, "hold a password"),
        (["call", "execute_sql", "SELECT 1", "--db", "shop.db"], 1, "not JSON"),
        (["call", "execute_sql", "[]", "--db", "shop.db"], 1, "not a JSON object"),
        (["call", "execute_sql", "[" * 100_000, "--db", "shop.db"], 1, "too deeply nested"),
        (["call", "get_table_schema", "--config", "rules.yaml"], 1, "caller"),
        (["export", "SELECT 1", "--db", "shop.db", "--limit", "0"], 2, "--limit"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistake_is_explained(sqlward, arguments, status, message):
    done = sqlward(*arguments)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
    assert "hunter2" not in done.stderr
