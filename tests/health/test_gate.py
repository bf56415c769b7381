import re

import pytest

from sqlward.health import sizes
from sqlward.tools.model import Tool
from tests.health.shop import LIMIT, SALES, analyse, outcome

RUINOUS = [
    "SELECT * FROM sales WHERE receipt = 7",
    "SELECT * FROM sales s WHERE s.amount + 1 = 5000",
    "SELECT * FROM sales WHERE id + 0 = 5",
    "SELECT * FROM sales WHERE id = 5 OR receipt = 7",
    "SELECT count(*) FROM sales WHERE status = 'paid'",
    "SELECT status, sum(amount) FROM sales GROUP BY status LIMIT 1",
    "SELECT max(receipt) FROM sales",
    "SELECT * FROM sales ORDER BY amount DESC LIMIT 5",
    "SELECT id, sum(amount) OVER (ORDER BY receipt) FROM sales LIMIT 5",
    "SELECT (SELECT sum(amount) FROM sales) AS total",
    "WITH t AS (SELECT sum(amount) AS total FROM sales) SELECT * FROM t",
    "SELECT * FROM (SELECT * FROM sales ORDER BY amount LIMIT 5) top",
    "SELECT * FROM sales LIMIT 5 OFFSET 250000",
    "SELECT * FROM receipts WHERE code = 7",
    "SELECT * FROM takings",
    "SELECT count(*) FROM customers a CROSS JOIN customers b",
    "SELECT * FROM customers a CROSS JOIN customers b",
    "SELECT count(*) FROM customers a JOIN customers b ON a.points < b.points",
    "WITH c AS (SELECT * FROM customers) SELECT count(*) FROM c a CROSS JOIN c b",
    "SELECT sum((SELECT count(*) FROM customers b WHERE b.points < a.points)) FROM customers a",
    "SELECT count(*) FROM customers c LEFT JOIN sales s ON s.receipt + 1 = c.points AND c.id = 5",
]
ON_FEW_VALUES = "SELECT count(*) FROM {0} a JOIN {0} b ON a.{1} = b.{1}"  # no estimate on MySQL or in Trino's memory
ORDINARY = [
    "SELECT * FROM sales",
    "SELECT * FROM sales LIMIT 10",
    "SELECT * FROM receipts LIMIT 10",
    "SELECT * FROM sales WHERE id = 7",
    "SELECT * FROM sales WHERE id IN (7, 8, 9)",
    "SELECT * FROM sales WHERE id = 7 OR customer_id = 9",
    "SELECT sum(amount) FROM sales WHERE id BETWEEN 100 AND 5000",
    "SELECT * FROM sales WHERE id > 1000 ORDER BY id LIMIT 20",
    "SELECT * FROM sales ORDER BY id DESC LIMIT 10",
    "SELECT max(id) FROM sales",
    "SELECT min(customer_id) FROM sales",
    "SELECT sum(amount) FROM sales WHERE customer_id = 7 AND status = 'paid'",
    "SELECT avg(amount) FROM (SELECT amount FROM sales LIMIT 1000) sample",
    "SELECT avg(amount) FROM (SELECT amount FROM sales ORDER BY id DESC LIMIT 1000) latest",
    "WITH latest AS (SELECT * FROM sales ORDER BY id DESC LIMIT 50) SELECT tier, count(*) "
    "FROM latest JOIN customers c ON c.id = latest.customer_id GROUP BY tier",
    "SELECT * FROM receipts WHERE id = 7",
    "SELECT * FROM sales s JOIN customers c ON c.id = s.customer_id WHERE s.id = 7",
    "SELECT count(*) FROM customers c JOIN sales s ON s.customer_id = c.id WHERE c.id = 7",
    "SELECT c.id, (SELECT count(*) FROM sales s WHERE s.customer_id = c.id) AS n FROM customers c WHERE c.id < 20",
    "SELECT count(*) FROM customers c WHERE c.id < 50 AND EXISTS (SELECT 1 FROM sales s WHERE s.customer_id = c.id)",
    "SELECT EXISTS (SELECT 1 FROM sales) AS any_sale",
    "SELECT tier, count(*) FROM customers GROUP BY tier",
    "SELECT count(*) FROM customers a JOIN customers b ON b.points = a.id",
    "SELECT count(*) FROM customers a CROSS JOIN customers b WHERE a.points = 7 AND b.points > a.points",
    "SELECT count(*) FROM customers, (SELECT avg(points) AS mean FROM customers) m WHERE points > mean",
    "SELECT count(*) FROM customers WHERE points > (SELECT avg(points) FROM customers)",
    "SELECT count(*) FROM customers WHERE id NOT IN (SELECT points FROM customers WHERE tier = 1)",
    "SELECT count(*) FROM customers c JOIN (SELECT DISTINCT tier FROM customers) t ON t.tier < c.tier",
    "WITH t AS (SELECT tier, count(*) AS n FROM customers GROUP BY 1) SELECT sum(b.n) FROM t a JOIN t b ON b.n <= a.n",
    "SELECT * FROM customers a CROSS JOIN customers b LIMIT 5",
    "SELECT id FROM sales WHERE id = 1 UNION ALL SELECT id FROM customers WHERE tier = 1",
    "EXPLAIN SELECT * FROM sales WHERE receipt = 7",
]


def plans_asked(gateway, monkeypatch):
    engine, asked = gateway.databases["shop"].engine, []
    plan = engine.plan
    monkeypatch.setattr(engine, "plan", lambda statement: asked.append(statement.sql) or plan(statement))
    return asked


@pytest.mark.needs("indexes")
def test_ruinous_statements_are_refused(shop, watch):
    gateway = watch(shop)
    ruinous = RUINOUS if shop.engine == "mysql" else [*RUINOUS, ON_FEW_VALUES.format("customers", "tier")]
    assert {sql: code for sql in ruinous if (code := outcome(gateway, sql)) != "too_expensive"} == {}


@pytest.mark.needs("indexes")
def test_ordinary_statements_run(shop, watch):
    gateway = watch(shop)
    assert {sql: code for sql in ORDINARY if (code := outcome(gateway, sql)) != "answered"} == {}


def test_by_default_only_joins_that_blow_up_are_refused_at_this_size(shop, watch):
    gateway = watch(shop, scan_rows=None)
    assert gateway.call("execute_sql", sql="SELECT count(*) AS n FROM sales WHERE receipt >= 0").data == [{"n": SALES}]
    assert outcome(gateway, "SELECT count(*) FROM sales s JOIN customers c ON c.id = s.customer_id") == "answered"
    assert outcome(gateway, "SELECT count(*) FROM sales a CROSS JOIN sales b") == "too_expensive"
    if shop.engine not in ("mysql", "trino"):
        assert outcome(gateway, ON_FEW_VALUES.format("sales", "status")) == "too_expensive"


@pytest.mark.needs("indexes")
def test_a_refusal_names_the_table_the_estimate_the_indexes_and_the_setting(shop, watch):
    error = watch(shop).call("execute_sql", sql=RUINOUS[0]).envelope["error"]
    assert error["estimated_rows"] == pytest.approx(SALES, rel=0.2)
    assert f"about {error['estimated_rows']:,} rows of sales without an index" in error["message"]
    assert error["limit"] == LIMIT
    assert "(sales: id, customer_id)" in error["hint"]
    assert "limits.scan_rows" in error["hint"]


@pytest.mark.needs("indexes")
def test_plainly_cheap_statements_cost_no_plan(shop, watch, monkeypatch):
    gateway = watch(shop)
    asked = plans_asked(gateway, monkeypatch)
    for sql in (
        "SELECT 1",
        "SELECT * FROM sales",
        "SELECT * FROM sales WHERE id = 7",
        "SELECT sum(points) FROM customers WHERE tier = 1",
        "SELECT count(*) FROM customers a JOIN customers b ON b.id = a.points",
        "SELECT * FROM sales s JOIN customers c ON c.id = s.customer_id WHERE s.id = 7",
        "SELECT avg(amount) FROM (SELECT amount FROM sales LIMIT 1000) sample",
    ):
        assert outcome(gateway, sql) == "answered"
    assert asked == []
    assert outcome(gateway, "SELECT * FROM sales", offset=250_000) == "too_expensive"


def test_a_cheap_literal_clears_no_costlier_one(postgres, shop_on, watch):
    gateway = watch(shop_on(postgres))
    for shape, cheap, costly in [
        ("SELECT sum(amount) FROM sales WHERE id < {}", 100, 290_000),
        ("SELECT * FROM sales WHERE id = {}", 7, 10**20),  # compared as a decimal, without the index
        ("SELECT * FROM sales WHERE id = {}", 7, 7.5),
        ("SELECT count(*) FROM (SELECT * FROM sales LIMIT {}) s", 10, 290_000),
    ]:
        assert outcome(gateway, shape.format(cheap)) == "answered"
        assert outcome(gateway, shape.format(costly)) == "too_expensive", shape


def test_a_filter_that_many_rows_pass_may_stop_early(postgres, shop_on, watch):
    gateway = watch(shop_on(postgres))
    assert outcome(gateway, "SELECT * FROM sales WHERE status = 'open'") == "answered"
    assert outcome(gateway, "SELECT * FROM sales WHERE status = 'lost' LIMIT 5") == "too_expensive"
    assert outcome(gateway, "EXPLAIN ANALYZE SELECT * FROM sales") == "too_expensive"


def test_a_hope_of_stopping_early_is_put_on_trial(sqlite, shop_on, watch, monkeypatch):
    gateway = watch(shop_on(sqlite))
    slow = "SELECT * FROM sales WHERE length(hex(zeroblob(20000 + id))) = 1 LIMIT 5"
    assert [outcome(gateway, slow) for _ in range(12)] == ["too_expensive"] * 12  # and no breaker opens
    monkeypatch.setattr("sqlward.health.gate._BLIND_TRIAL_SECONDS", 10)
    assert outcome(gateway, "SELECT * FROM sales WHERE status = 'open' LIMIT 5") == "answered"


@pytest.mark.needs("indexes")
@pytest.mark.parametrize("analysed_when_small", [False, True])
def test_a_table_that_grows_is_judged_by_its_size(make_database, watch, monkeypatch, analysed_when_small):
    monkeypatch.setattr(sizes, "FRESH_SECONDS", 0)
    database = make_database().define("CREATE TABLE log (id INT, n INT); INSERT INTO log VALUES (1, 1), (2, 2);")
    if analysed_when_small:
        analyse(database, "log")
    gateway = watch(database, scan_rows=5_000)
    assert outcome(gateway, "SELECT count(*) FROM log WHERE n = 7") == "answered"
    database.execute("INSERT INTO log SELECT * FROM log;" * 15)
    assert outcome(gateway, "SELECT count(*) FROM log WHERE n = 7") == "too_expensive"


def test_gaps_in_rowids_are_not_taken_for_rows(sqlite, watch):
    rows = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 20000) SELECT n * 1000, n FROM r"
    table = "CREATE TABLE {0} (id INTEGER PRIMARY KEY, n) {1}; INSERT INTO {0} " + rows + ";"
    database = sqlite.create_database(table.format("gaps", "") + table.format("keyed", "WITHOUT ROWID"))
    for name in ("gaps", "keyed"):
        assert outcome(watch(database, scan_rows=40_000), f"SELECT sum(n) FROM {name}") == "answered"
        assert outcome(watch(database, scan_rows=10_000), f"SELECT sum(n) FROM {name}") == "too_expensive"


def test_only_the_partitions_that_are_read_count(postgres, watch):
    parts = "".join(f"CREATE TABLE hits_{n} PARTITION OF hits FOR VALUES IN ({n});" for n in range(4))
    database = postgres.create_database(
        f"CREATE TABLE hits (day int, n int) PARTITION BY LIST (day); {parts}"
        "INSERT INTO hits SELECT n % 4, n FROM generate_series(1, 40000) n; ANALYZE"
    )
    gateway = watch(database, scan_rows=15_000)
    assert outcome(gateway, "SELECT sum(n) FROM hits WHERE day = 1") == "answered"
    assert "40,000 rows of hits without" in gateway.call("execute_sql", sql="SELECT sum(n) FROM hits").text


@pytest.mark.needs("indexes")
def test_a_role_and_a_declared_tool_have_limits_of_their_own(shop, watch):
    from sqlward.config.health import Safeguards

    async def run(call):
        call.trace.aim("report", Safeguards(scan_rows=1_000))
        return await call.query("SELECT sum(points) FROM customers")

    gateway = watch(shop, role={"scan_rows": 2 * SALES}, tools=[Tool("report", "", "query", run)])
    assert outcome(gateway, RUINOUS[0]) == "answered"
    assert "`scan_rows` of the role staff" in gateway.call("execute_sql", sql=RUINOUS[15]).text
    assert "`scan_rows` of report" in gateway.call("report").text


@pytest.mark.needs("indexes")
def test_a_caller_under_rules_is_told_no_figure_and_no_hidden_name(shop, watch):
    ruled = watch(shop, role={"rows": {"sales": "shop = :shop"}, "hide": ["sales.customer_id"]})
    reply = ruled.call("execute_sql", sql=RUINOUS[0], format="json")
    assert reply.refusal.code == "too_expensive"
    assert "(sales: id)" in reply.text
    assert not re.search(r"\d|customer_id", reply.text)
    assert outcome(ruled, "SELECT * FROM sales") == outcome(ruled, "SELECT * FROM sales WHERE id = 3") == "answered"
    assert outcome(ruled, "SELECT amount / id FROM sales WHERE id = 3 AND abs(amount) > 0") == "answered"

    reply = watch(shop, role={"tables": ["receipts"]}).call("execute_sql", sql=RUINOUS[13], format="json")
    assert reply.refusal.code == "too_expensive"
    assert not re.search(r"\d|sales|customer_id", reply.text)


@pytest.mark.anyio
async def test_an_export_is_gated_too(postgres, shop_on, watch):
    from sqlward.errors import Refusal

    gateway = watch(shop_on(postgres))
    gateway.call("execute_sql", sql="SELECT 1")
    assert sum([len(batch.rows) async for batch in gateway.export("SELECT id FROM sales", limit=5_000)]) == 5_000
    with pytest.raises(Refusal, match="without an index"):
        await anext(gateway.export("SELECT id FROM sales"))
