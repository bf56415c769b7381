"""DuckDB's values, and its files beside other programs."""

import json
import shutil
import subprocess
import sys

import pytest

from sqlward import Gateway
from sqlward.config.models import Config


@pytest.fixture(scope="module")
def duck(server_for):
    return server_for("duckdb")


@pytest.fixture(scope="module")
def gateway(duck):
    with Gateway(duck.create_database().url) as opened:
        yield opened


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("TIMESTAMPTZ '2024-06-01 14:00:00+02'", "2024-06-01T12:00:00+00:00"),
        ("TIMESTAMP_NS '2024-01-01 00:00:00.123456789'", "2024-01-01T00:00:00.123456789"),
        ("'infinity'::DATE", "infinity"),
        ("INTERVAL 1 MONTH", "1 month"),
        ("12345678901234567.89", "12345678901234567.89"),
        ("(-0.25)::DECIMAL(2, 2)", -0.25),
        ("170141183460469231731687303715884105727", "170141183460469231731687303715884105727"),
        ("0.1::FLOAT", 0.1),
        ("'nan'::DOUBLE", "NaN"),
        ("'\\x00\\xff'::BLOB", "\\x00ff"),
        ("'00000000-0000-4000-8000-0000000000ab'::UUID", "00000000-0000-4000-8000-0000000000ab"),
        ("[9007199254740993, NULL]", ["9007199254740993", None]),
        ("{'a': [DATE '2024-01-01'], 'b': MAP {'k': 1.5}}", {"a": ["2024-01-01"], "b": {"k": 1.5}}),
        ("'b'::ENUM('a', 'b')", "b"),
        ("'{\"a\": 1}'::JSON", {"a": 1}),
        ("TIME '10:00:00.5'", "10:00:00.5"),
    ],
)
def test_values(gateway, expression, value):
    reply = gateway.call("execute_sql", sql=f"SELECT {expression} AS v", format="json")
    assert json.loads(reply.text, parse_int=float)["data"] == [{"v": value}]


def test_the_time_zone_is_the_configured_one(duck):
    config = Config(databases={"d": {"url": duck.create_database().url, "time_zone": "Asia/Tokyo"}})
    with Gateway(config=config) as gateway:
        reply = gateway.call("execute_sql", sql="SELECT TIMESTAMPTZ '2024-06-01 12:00:00+00' AS t")
    assert reply.data == [{"t": "2024-06-01T21:00:00+09:00"}]


def test_another_program_can_write_between_calls_and_is_named_while_it_does(duck):
    url = duck.create_database("CREATE TABLE t (n INT)").url
    program = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); c.sql('INSERT INTO t VALUES (1)'); print(); input()"
    with Gateway(config=Config(databases={"d": {"url": url, "limits": {"timeout_seconds": 4}}})) as gateway:
        assert gateway.call("execute_sql", sql="FROM t").data == []
        command = [sys.executable, "-uc", program, url]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
            writer.stdout.readline()
            refusal = gateway.call("execute_sql", sql="FROM t").refusal
            writer.communicate(b"\n")
        assert (refusal.code, "open for writing" in refusal.message) == ("database_unavailable", True)
        assert gateway.call("execute_sql", sql="FROM t").data == [{"n": 1}]


@pytest.mark.parametrize("name", ["shop.db", "main.duckdb", "it's mine.ddb"])
def test_a_file_under_any_name(duck, tmp_path, name):
    shutil.copy(duck.create_database("CREATE SCHEMA shop; CREATE TABLE shop.t AS SELECT 1 AS n").url, tmp_path / name)
    with Gateway(tmp_path / name) as gateway:
        assert gateway.call("execute_sql", sql="FROM shop.t").data == [{"n": 1}]


@pytest.mark.parametrize(("content", "reason"), [(None, "does not exist"), (b"x" * 20_000, "not a DuckDB database")])
def test_a_bad_file(tmp_path, content, reason):
    if content:
        (tmp_path / "a.duckdb").write_bytes(content)
    with Gateway(tmp_path / "a.duckdb") as gateway:
        assert reason in gateway.call("execute_sql", sql="SELECT 1").refusal.message
    assert len(list(tmp_path.iterdir())) == bool(content)


def test_memory_is_bounded(duck):
    config = Config(databases={"d": {"url": duck.create_database().url, "files": {"memory_mb": 64}}})
    with Gateway(config=config) as gateway:
        assert (
            gateway.call("execute_sql", sql="SELECT list(range) FROM range(1000000000)").refusal.code
            == "result_too_large"
        )
        assert gateway.call("execute_sql", sql="SELECT 1").success


def test_a_missing_extra_is_answered_with_its_command():
    program = (
        "import sys; sys.modules['duckdb'] = None; sys.argv[1:] = ['call', 'execute_sql', '{\"sql\": \"SELECT 1\"}', "
        "'--db', 'a.csv']; from sqlward.cli import main; main()"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert "pip install 'sqlward[duckdb]'" in done.stdout + done.stderr
