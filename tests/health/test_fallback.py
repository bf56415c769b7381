from datetime import UTC, datetime, timedelta

import pytest

from sqlward.config.health import Safeguards
from sqlward.tools.model import Tool
from sqlward.tools.params import Param

TOTAL = "SELECT sales.shop, sum(amount) AS total FROM sales WHERE shop = 3 GROUP BY 1"


def report(**fallback):
    async def run(call, sql):
        call.trace.aim("report", Safeguards(fallback=fallback))
        return await call.query(sql, timeout=0.5)

    return Tool("report", "", "query", run, (Param("sql"),))


@pytest.fixture
def shop(postgres):
    computed = datetime.now(UTC) - timedelta(hours=3)
    return postgres.create_database(
        "CREATE TABLE sales (shop int, amount int); INSERT INTO sales VALUES (3, 10), (3, 20), (4, 5);"
        f"CREATE MATERIALIZED VIEW daily AS SELECT shop, sum(amount) AS amount, timestamptz '{computed}' AS made "
        "FROM sales GROUP BY 1; INSERT INTO sales VALUES (3, 1)"
    )


@pytest.fixture
def lock_sales(shop):
    with shop.connect() as connection:
        yield lambda: connection.execute("BEGIN; LOCK sales")


def test_a_caller_gets_their_own_last_good_answer_marked_with_its_age(shop, watch, lock_sales):
    gateway = watch(shop, callers=["ana", "bo"], tools=[report(last_good=True)])
    live = gateway.call("report", sql=TOTAL)
    assert (live.data, live.envelope["notes"]) == ([{"shop": 3, "total": 31}], [])
    lock_sales()
    for _ in range(2):
        stale = gateway.call("report", sql=TOTAL)
        assert stale.data == live.data
        assert stale.text.count("Not live (timeout): this is from your last good answer") == 1
        assert stale.envelope["metadata"]["fallback"]["age_seconds"] >= 0.5
    assert gateway.call("report", sql=TOTAL.replace("3", "4")).refusal.code == "timeout"
    as_bo = gateway._home.wait(gateway.invoke("report", {"sql": TOTAL}, gateway.caller("bo")))
    assert as_bo.refusal.code == "timeout"


def test_a_summary_view_answers_marked_with_its_age(shop, watch, lock_sales, monkeypatch):
    monkeypatch.setattr("sqlward.health.sizes.FRESH_SECONDS", 0)  # so that the locked table's size is not at hand
    health = {"breaker": {"min_calls": 1, "retry_seconds": 600}}
    gateway = watch(shop, tools=[report(view="daily", as_of="made")], health=health)
    assert gateway.call("report", sql="SELECT nothing FROM sales").refusal.code == "unknown_column"
    lock_sales()
    for cause in ("timeout", "circuit_open"):
        stale = gateway.call("report", sql=TOTAL)
        assert stale.data == [{"shop": 3, "total": 30}]
        assert f"Not live ({cause}): this is from the summary daily, 3 hours old." in stale.text
    assert gateway.call("report", sql="SELECT count(*) FROM sales").refusal.code == "circuit_open"


@pytest.mark.parametrize(
    ("role", "fallback"), [({"tables": ["sales"]}, {}), (None, {"max_age_seconds": 60}), (None, {"view": "gone"})]
)
def test_a_summary_that_is_hidden_old_or_missing_is_not_used(shop, watch, lock_sales, role, fallback):
    gateway = watch(shop, role=role, tools=[report(**{"view": "daily", "as_of": "made"} | fallback)])
    assert gateway.call("report", sql=TOTAL).success
    lock_sales()
    reply = gateway.call("report", sql=TOTAL)
    assert reply.refusal.code == "timeout"
    assert "daily" not in reply.text


def test_a_summary_holds_only_the_callers_rows(shop, watch, lock_sales):
    gateway = watch(shop, role={"rows": {"sales": "shop = :shop"}}, tools=[report(view="daily", as_of="made")])
    sql = "SELECT sum(amount) AS total FROM sales"
    assert gateway.call("report", sql=sql).data == [{"total": 31}]
    lock_sales()
    assert gateway.call("report", sql=sql).data == [{"total": 30}]
