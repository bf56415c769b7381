"""Trino: catalogs, pages, cancellation, costs, values and TPC-H, on a coordinator with a separate worker."""

import asyncio
import json
import re
import time
import zipfile

import pytest

from sqlward import Gateway, Refusal
from sqlward.config.models import Config, DatabaseConfig
from sqlward.engines.registry import open_engine
from tests.support.bare_engine import BareEngine
from tests.support.needs import free_port
from tests.support.samples import FRUIT
from tests.support.servers.trino import PREFIX

pytestmark = pytest.mark.anyio


def open_gateway(url, role=None, **attributes):
    database = {"url": url, "limits": {"timeout_seconds": 200}, "roles": {"staff": role} if role else {}}
    callers = {"ana": {"role": "staff", "attributes": attributes}} if role else {}
    config = Config.model_validate({"databases": {"lake": database}, "callers": callers, "hash_key": "k3y" * 12})
    return Gateway(config=config, caller="ana" if role else None)


@pytest.fixture(scope="module")
def lake(trino):
    with open_gateway(trino.url("tpch/tiny?schemas=tpch.sf1,tpch.sf1000")) as gateway:
        yield gateway


def test_values(lake):
    expected = {
        "9007199254740993": "9007199254740993",
        "12345678901234567.89": "12345678901234567.89",
        "REAL '0.1'": 0.1,
        "nan()": "NaN",
        "X'00ff'": "\\x00ff",
        "TIMESTAMP '2024-01-01 00:00:00.123456789012'": "2024-01-01T00:00:00.123456789012",
        "TIMESTAMP '2024-06-01 12:00:00 Europe/Oslo'": "2024-06-01T12:00:00+02:00",
        "INTERVAL '1' MONTH": "0-1",
        "ARRAY[1.10, NULL]": [1.1, None],
        "CAST(ROW(9007199254740993, X'00') AS ROW(a bigint, b varbinary))": {"a": "9007199254740993", "b": "\\x00"},
        "MAP(ARRAY['k'], ARRAY[JSON '[1]'])": {"k": [1]},
        "'it''s \\ 华东'": "it's \\ 华东",
    }
    reply = lake.call("execute_sql", sql=f"SELECT {', '.join(expected)}", format="json")
    assert list(json.loads(reply.text, parse_int=float)["data"][0].values()) == list(expected.values())


def test_only_the_named_schemas_are_served(lake):
    assert lake.call("execute_sql", sql="SELECT count(*) AS n FROM tpch.sf1.nation").data == [{"n": 25}]
    for table in ("sf100.nation", "system.runtime.queries", "memory.tiny.nation", 'tiny."nation$data"'):
        assert lake.call("execute_sql", sql=f"SELECT * FROM {table}").refusal.code == "unknown_table"
    passed_on = "SELECT * FROM TABLE(tpch.system.query(query => 'DELETE FROM nation'))"
    assert lake.call("execute_sql", sql=passed_on).refusal.code in ("function_not_allowed", "syntax_error")


def test_rules_reach_another_catalog_and_views_of_it(trino):
    database = trino.create_database(
        """CREATE TABLE notes (k bigint, password varchar); INSERT INTO notes VALUES (0, 'zq7'), (1, 'zq7');
        CREATE VIEW lands AS SELECT n_name FROM tpch.tiny.nation; CREATE VIEW beyond AS SELECT * FROM tpch.sf1.nation"""
    )
    role = {"rows": {"tpch.tiny.nation": "n_nationkey = :land"}, "mask": {"nation.n_comment": "hash"}}
    with open_gateway(f"{database.url}?schemas=tpch.tiny", role, land=1) as gateway:

        def ask(sql):
            return gateway.call("execute_sql", sql=sql)

        joined = ask('SELECT n_name, "paſſword" AS p FROM tpch.tiny.nation JOIN notes ON k = n_nationkey')
        assert joined.data == [{"n_name": "ARGENTINA", "p": "[REDACTED]"}]
        assert ask("SELECT * FROM lands").data == [{"n_name": "ARGENTINA"}]
        assert ask("SELECT * FROM beyond").refusal.code == "table_not_allowed"
        assert ask("SELECT count(*) AS n FROM tpch.tiny.nation WHERE 1 / n_nationkey = 1").data == [{"n": 1}]
        for sql in (
            "SELECT password || '' FROM notes",
            "SELECT k + (SELECT count(n_comment) FROM tpch.tiny.nation) FROM notes GROUP BY 1 + 1",
            "WITH RECURSIVE a(x) AS (SELECT n_name FROM notes), notes(x) AS (SELECT 1) SELECT * FROM a",
        ):
            assert not re.search("zq7|k3y|n_nationkey", ask(sql).text)
        assert "tpch.tiny.nation" in gateway.call("get_table_schema", table_name="tpch.tiny.nation").text


async def test_the_transaction_refuses_what_the_first_word_would(trino):
    database = trino.create_database(FRUIT)
    engine = open_engine("lake", DatabaseConfig(url=database.url))
    deadline = time.monotonic() + 200
    for sql in ("INSERT INTO fruit VALUES (6, 'x')", "DROP TABLE fruit"):
        with pytest.raises(Refusal) as caught:
            async with engine._client.read_only(deadline) as transaction:
                await engine._client.rows(sql, deadline, transaction)
        assert caught.value.code == "write_not_allowed"
    await engine.close()
    assert database.query("SELECT count(*) FROM fruit")[1] == [(5,)]


async def test_a_result_of_many_pages(trino):
    bare = BareEngine(trino.url("tpch/tiny"))
    batches = await bare.stream("SELECT * FROM lineitem", names=["lineitem"], rows=10**6, timeout=200)
    await bare.engine.close()
    assert len(batches) > 2
    assert len({row[:4] for batch in batches for row in batch.rows}) == 60_175


async def test_a_cut_or_cancelled_statement_stops_on_the_cluster(trino, lake):
    async def becomes(marker, *states):
        sql = f"SELECT state, error_code FROM system.runtime.queries WHERE query LIKE 'SELECT {marker}%'"
        while not set(states).intersection((await asyncio.to_thread(trino.query, sql))[1]):  # noqa: ASYNC110
            await asyncio.sleep(0.1)

    cut = await lake.acall("execute_sql", sql="SELECT l_comment FROM sf1000.lineitem", limit=5)
    assert (len(cut.data), cut.result.truncated) == (5, True)
    await becomes("l_comment", ("FAILED", "USER_CANCELED"))
    call = asyncio.create_task(lake.acall("execute_sql", sql="SELECT max(l_comment) FROM sf1000.lineitem"))
    await becomes("max(l_comment)", ("RUNNING", None))
    call.cancel()
    await becomes("max(l_comment)", ("FAILED", "USER_CANCELED"))


def test_trinos_estimates_feed_the_cost_gate(trino, lake):
    product = lake.call("execute_sql", sql="SELECT count(*) FROM sf1.orders, sf1.customer")
    assert product.refusal.code == "too_expensive"
    config = Config(databases={"lake": {"url": trino.url("tpch/sf1"), "limits": {"scan_rows": 100_000}}})
    with Gateway(config=config) as gateway:
        assert gateway.call("execute_sql", sql="SELECT max(o_comment) FROM orders").refusal.code == "too_expensive"
        assert gateway.call("execute_sql", sql="SELECT max(n_comment) FROM nation").success


@pytest.mark.parametrize(
    ("address", "said"),
    [
        ("me:hunter2@127.0.0.1:{port}/tpch", "TLS"),
        ("me:hunter2@127.0.0.1:{port}/tpch?tls=false", "rejected the user or password"),
        ("me@127.0.0.1:{port}/nope", "no catalog of that name"),
        ("me@127.0.0.1:{closed}/tpch", "cannot be reached"),
    ],
)
def test_a_failure_to_connect_says_why(trino, address, said):
    with Gateway("trino://" + address.format(port=trino.port, closed=free_port())) as gateway:
        text = gateway.call("execute_sql", sql="SELECT 1").text
    assert (said in text, "hunter2" in text) == (True, False), text


RULES = {"customer": "c_nationkey % 5 <> {}", "orders": "o_custkey % 3 <> {}", "lineitem": "l_suppkey % 7 <> {}"}


@pytest.fixture(scope="module")
def analyst(trino):
    role = {"rows": {table: rule.format("(:left_out)") for table, rule in RULES.items()}}
    with open_gateway(trino.url("tpch/tiny"), role, left_out=1) as gateway:
        yield gateway


def tpch_query(number):
    """From Trino's own library of them. The one that makes a view gets a CTE in its place."""
    [jar] = (PREFIX / "opt/trino-server/plugin/tpch").glob("tpch-*.jar")
    with zipfile.ZipFile(jar) as archive:
        sql = re.sub("--.*", "", archive.read(f"io/trino/tpch/queries/q{number}.sql").decode()).strip().rstrip(";")
    return re.sub(r"CREATE OR REPLACE VIEW (\w+) AS(.*?);", r"WITH \1 AS (\2)", sql, flags=re.DOTALL)


@pytest.mark.parametrize("number", range(1, 23))
def test_tpch_under_a_row_rule_equals_a_direct_run_on_those_rows(trino, analyst, number):
    sql = tpch_query(number)
    if number == 15:  # it compares two sums of doubles, whose last digit depends on the order of adding
        sql = sql.replace(
            "sum(l_extendedprice * (1 - l_discount))", "round(sum(l_extendedprice * (1 - l_discount)), 4)"
        )
    own = ", ".join(f"{table} AS (SELECT * FROM tiny.{table} WHERE {rule.format(1)})" for table, rule in RULES.items())
    names, rows = trino.query(f"WITH {own}, {sql[4:]}" if sql.startswith("WITH") else f"WITH {own} {sql}")
    reply = analyst.call("execute_sql", sql=sql, limit=1000)
    assert reply.success, reply.text
    assert [column.name for column in reply.result.columns] == names
    assert [cell for row in reply.result.rows for cell in row] == pytest.approx([cell for row in rows for cell in row])
