"""docs/engines.md tells the truth about each engine."""

import re
import tomllib
from pathlib import Path

import pytest
import yaml

from sqlward import Gateway
from sqlward.config.models import Config
from sqlward.engines.writing import Writable

ROOT = Path(__file__).parents[2]
SCRIPT = """
CREATE TABLE fruit (id INTEGER PRIMARY KEY, label VARCHAR(9));
INSERT INTO fruit VALUES (1, 'fig'), (2, 'kiwi');
"""


def documented():
    section = (ROOT / "docs/engines.md").read_text().partition("## Features")[2].partition("\n## ")[0]
    header, _, *rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("|")]
    return {name.lower(): {row[0]: row[n] == "yes" for row in rows} for n, name in enumerate(header) if n}


def gateway_to(database, role, **settings):
    databases = {"d": {"url": database.url, "roles": {"staff": role}, **settings}}
    return Gateway(config=Config(databases=databases, callers={"ana": {"role": "staff"}}), caller="ana")


def test_the_table_of_features(make_database):
    database = make_database().define(SCRIPT)
    with gateway_to(database, {"rows": {"fruit": "id = 1"}, "mask": {"fruit.label": "redact"}}) as gateway:
        rows, described, explained = (
            gateway.call("execute_sql", sql=sql)
            for sql in ("SELECT * FROM fruit", "DESCRIBE fruit", "EXPLAIN SELECT id FROM fruit WHERE id = 1")
        )
        schema = gateway.call("get_table_schema", table_name="fruit").text
        engine = gateway.databases["d"].engine
    with gateway_to(database, {"settings": {"app.tenant": "1"}}) as gateway:
        secured = gateway.call("execute_sql", sql="SELECT * FROM fruit").refusal
    with gateway_to(database, {}, password_command="false") as gateway:
        fetched = gateway.call("execute_sql", sql="SELECT 1").text
    assert secured, "a role that relies on row security must never be let through without it"
    assert documented()[database.engine] == {
        "Row rules and masks": rows.data == [{"id": 1, "label": "[REDACTED]"}],
        "The database's own row security": "BYPASSRLS" in secured.hint,
        "Writes and rollback": isinstance(engine, Writable),
        "Keys in schemas": "primary key" in schema,
        "`DESCRIBE`": described.success,
        "`EXPLAIN` of a condition under a row rule": explained.success,
        "Index advice": not engine.dialect.made_to_scan,
        "SSH tunnel and `password_command`": "password_command ended with status 1" in fetched,
    }


@pytest.fixture(scope="module")
def project():
    return tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_every_engine_has_a_column(project):
    assert documented().keys() == project["entry-points"]["sqlward.engines"].keys()


def test_the_image_asks_for_extras_that_exist(project):
    extras = re.search(r"ARG EXTRAS=(\S+)", (ROOT / "Dockerfile").read_text())[1]
    assert set(extras.split(",")) <= project["optional-dependencies"].keys()


def test_the_compose_example_gives_its_config_what_it_needs(monkeypatch):
    for name in yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]["sqlward"]["environment"]:
        monkeypatch.setenv(name, "a-value-that-is-long-enough-for-a-token")
    with Gateway(config=ROOT / "deploy/sqlward.yaml", caller="analyst") as gateway:
        assert list(gateway.databases) == ["shop"]
