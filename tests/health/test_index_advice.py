import json
import subprocess
from contextlib import closing

import pytest

from sqlward.advice.indexes import advise_from_plan
from sqlward.results.answer import Answer
from sqlward.tools.model import Tool
from sqlward.tools.params import Param
from tests.health.shop import LIMIT, build, outcome
from tests.support.needs import missing
from tests.support.servers import postgresql
from tests.support.serving import SQLWARD

pytestmark = pytest.mark.needs("indexes")


async def explain(call, sql):
    return Answer(await advise_from_plan(call, sql))


EXPLAIN = Tool("explain", "", "query", explain, (Param("sql"),))
ADVISED = {
    "SELECT * FROM sales WHERE receipt = 9": [("sales", ["receipt"])],
    "SELECT * FROM sales s WHERE amount > 970 AND 3 = s.shop": [("sales", ["shop", "amount"])],
    "SELECT * FROM sales WHERE shop IN (1, 2) ORDER BY amount DESC LIMIT 5": [("sales", ["shop", "amount"])],
    "SELECT * FROM sales ORDER BY receipt LIMIT 5": [("sales", ["receipt"])],
    "SELECT * FROM sales WHERE id = 1 OR receipt = 9": [("sales", ["receipt"])],
    "SELECT * FROM receipts WHERE code = 9": [("sales", ["receipt"])],
    "SELECT * FROM customers c JOIN sales s ON s.receipt = c.points WHERE c.id = 3": [("sales", ["receipt"])],
    "SELECT (SELECT count(*) FROM sales WHERE receipt = c.id) FROM customers c": [("sales", ["receipt"])],
    "SELECT * FROM sales WHERE id = 9 AND receipt = 27": [],
    "SELECT * FROM sales WHERE receipt + 1 = 9": [],
    "SELECT * FROM sales WHERE receipt = amount": [],
    "SELECT * FROM sales WHERE status <> 'paid'": [],
    "SELECT * FROM digits WHERE n = 3": [],
    "SELECT sum(amount) FROM sales": [],
}


def command(*arguments):
    return subprocess.run([*SQLWARD, *map(str, arguments)], capture_output=True, text=True, check=False).stdout


def test_advice_from_a_plan_alone(shop, watch):
    gateway = watch(shop, tools=[EXPLAIN])
    found = {sql: gateway.call("explain", sql=sql).data["index_advice"] for sql in ADVISED}
    assert {sql: [(own["table"], own["columns"]) for own in advice] for sql, advice in found.items()} == ADVISED


def test_advice_names_nothing_hidden(shop, watch):
    sql = "SELECT * FROM receipts WHERE code = 9"
    reply = watch(shop, role={"tables": ["receipts"]}, tools=[EXPLAIN]).call("explain", sql=sql)
    assert reply.data == {"plan": [], "estimated_rows_read": None, "too_expensive": True, "index_advice": []}
    role = {"rows": {"sales": "shop = :shop"}, "hide": ["sales.shop"]}
    assert "shop" not in watch(shop, role=role, tools=[EXPLAIN]).call("explain", sql="SELECT sum(id) FROM sales").text


def test_the_advised_index_lets_the_refused_statement_pass(each_server, watch):
    database, sql = build(each_server), "SELECT id FROM sales WHERE receipt = 4713"
    gateway = watch(database)
    refused = command("call", "execute_sql", json.dumps({"sql": sql}), "--db", database.url, "--scan-rows", LIMIT)
    assert refused.startswith("too_expensive")
    script = command("advise", database.url)
    assert "1 were refused" in script
    assert "4713" not in script
    assert outcome(gateway, sql) == "too_expensive"  # advice is never applied

    database.execute(script)
    assert gateway.call("execute_sql", sql=sql).data == [{"id": 1571}]
    assert gateway.call("get_index_advice").data == []
    assert "receipt" in gateway.call("execute_sql", sql="SELECT sum(amount) FROM sales").refusal.hint


def test_slow_statements_are_advised_on_and_share_an_index(shop, watch):
    gateway = watch(shop, scan_rows=None)
    for where in ("receipt = 1", "receipt = 2 AND amount > 3"):
        assert outcome(gateway, f"SELECT * FROM sales WHERE {where}") == "answered"
    (advice,) = gateway.call("get_index_advice").data
    assert (advice["columns"], advice["calls"], len(advice["fingerprints"])) == (["receipt", "amount"], 2, 2)


def test_postgres_advises_from_its_own_statistics_with_an_estimated_gain(watch, monkeypatch):
    monkeypatch.setitem(postgresql.SETTINGS, "shared_preload_libraries", "pg_stat_statements")
    with closing(postgresql.Server()) as server:
        database = build(server)
        if not database.query("SELECT FROM pg_available_extensions WHERE name = 'hypopg'")[1]:
            missing("HypoPG")
        database.execute("CREATE EXTENSION pg_stat_statements; CREATE EXTENSION hypopg")
        database.query("SELECT * FROM sales WHERE receipt = 4713 AND now() > now() - interval '1 day'")
        database.query("SELECT * FROM sales WHERE status = 'paid'")  # which no index would speed up
        gateway = watch(database, pool_size=1)
        (advice,) = gateway.call("get_index_advice").data
        assert advice["statement"] == 'CREATE INDEX CONCURRENTLY "sales_receipt_idx" ON "sales" ("receipt");'
        assert advice["estimated_gain"] > 100
        assert outcome(gateway, "SELECT * FROM sales WHERE receipt = 3") == "too_expensive"  # none is left imagined


def test_postgres_health(postgres, watch):
    database = postgres.create_database(
        "CREATE TABLE t (n int); INSERT INTO t VALUES (1), (1); CREATE INDEX idle ON t (n)"
    )
    with pytest.raises(Exception, match="duplicated"):
        database.execute("CREATE UNIQUE INDEX CONCURRENTLY broken ON t (n)")
    database.execute("CREATE EXTENSION pg_stat_statements")  # but not loaded
    gateway = watch(database)
    health = gateway.call("get_database_health").data
    assert [index["index"] for index in health["unused_indexes"]] == ["idle"]
    assert health["invalid_indexes"] == [{"index": "broken", "table": "t"}]
    assert 1 <= health["connections"]["total"] <= health["connections"]["most"]
    assert 0 < health["cache"]["hit_percent"] <= 100
    assert health["long_transactions"] == []
    assert gateway.call("get_index_advice").data == []


def test_admin_tools_are_unlisted_for_the_local_caller_and_closed_to_others(shop, watch):
    local = watch(shop)
    assert "administrative" not in {tool.category for tool in local.tools()}
    assert local.call("get_database_health").data["reachable"]
    assert watch(shop, role={}).call("get_database_health").refusal.code == "unknown_tool"
