"""What must keep working, and what must not leak, when a subquery stands in for a table."""

import pytest

from tests.support.approval import verdict

ROWS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)"
SCRIPT = f"""
CREATE TABLE sales (id INTEGER PRIMARY KEY, shop INTEGER, amount INTEGER, label VARCHAR(20), sold DATE);
CREATE TABLE shops (id INTEGER PRIMARY KEY, login VARCHAR(9));
INSERT INTO shops VALUES (0, 'ana'), (1, 'bo');
INSERT INTO sales {ROWS} SELECT i, i % 2, i, 'n' || i, '2020-01-01' FROM n;
CREATE INDEX sales_sold ON sales (sold);
ANALYZE;
"""
ROLE = {"rows": {"sales": "EXISTS (SELECT 1 FROM shops WHERE shops.id = shop AND login = :login)"}}
FAILS_ON_7777 = {"postgresql": "1 / (amount - 7777) < 2", "sqlite": "abs(-9223372036854775807 - (amount = 7777)) > 0"}


@pytest.fixture(scope="module")
def on_postgres(postgres, guarded):
    return guarded(postgres.create_database(SCRIPT + "ALTER TABLE sales ADD doc json DEFAULT '[1]'"), ROLE, login="ana")


@pytest.fixture(scope="module")
def on_sqlite(sqlite, guarded):
    return guarded(sqlite.create_database(SCRIPT), ROLE, login="ana")


@pytest.fixture(params=FAILS_ON_7777)
def clerk(request):
    gateway = request.getfixturevalue("on_sqlite" if request.param == "sqlite" else "on_postgres")
    return gateway, FAILS_ON_7777[request.param]


def first_row(gateway, sql):
    return list(gateway.call("execute_sql", sql=sql).data[0].values())


def test_a_predicate_never_meets_a_hidden_row(clerk):
    gateway, failing = clerk
    assert first_row(gateway, f"SELECT count(*) FROM sales WHERE {failing}") == [10_000]
    assert first_row(gateway, f"SELECT count(*) FROM sales WHERE id = 7777 AND {failing}") == [0]
    assert first_row(gateway, f"SELECT count(*) FROM (SELECT {failing} AS ok FROM sales) s WHERE ok") == [10_000]


@pytest.mark.parametrize(
    "where",
    [
        "label::int = 1 AND id = 7777",
        "id = 7777 AND label LIKE 'n7\\'",
        "id = 7777 AND amount > (SELECT id FROM shops)",
        "id = 7777 AND EXISTS (SELECT 1 FROM shops WHERE id < amount LIMIT -1)",
    ],
)
def test_postgres_raises_nothing_for_a_hidden_row(on_postgres, where):
    seen = on_postgres.call("execute_sql", sql=f"SELECT id FROM sales WHERE {where}")
    absent = on_postgres.call("execute_sql", sql=f"SELECT id FROM sales WHERE {where.replace('7777', '99999')}")
    assert seen.text == absent.text


@pytest.mark.parametrize(
    "where", ["id = 42", "id = 42 AND {}", "{} AND 42 = id", "id BETWEEN 4 AND 8 AND {}", "id IN (2, 4) AND {}"]
)
def test_a_lookup_uses_its_index(clerk, where):
    gateway, failing = clerk
    plan = gateway.call("execute_sql", sql=f"EXPLAIN SELECT * FROM sales WHERE {where.format(failing)}").text
    [step] = [line for line in plan.splitlines() if "on sales" in line]
    assert step.startswith(("Index", "Bitmap", "SEARCH")), plan


@pytest.mark.parametrize("key", ["id", "sales.id", "1", "n", "id DESC"])
def test_the_first_rows_in_an_indexs_order_need_no_sort(clerk, key):
    sql = f"EXPLAIN SELECT id, id AS n, label FROM sales WHERE id > 100 ORDER BY {key} LIMIT 5"
    plan = clerk[0].call("execute_sql", sql=sql).raise_for_refusal().text
    assert "Sort" not in plan and "ORDER BY" not in plan, plan


@pytest.mark.parametrize("key", ["1 / (amount - 7777)", "label::int"])
def test_a_sort_key_that_can_fail_meets_no_hidden_row(on_postgres, key):
    sql = f"SELECT {key} AS k FROM sales WHERE id = {{}} ORDER BY k"
    seen, absent = (on_postgres.call("execute_sql", sql=sql.format(id)).text for id in (7777, 99999))
    assert seen == absent


def test_a_recent_period_uses_its_index(on_postgres):
    plan = on_postgres.call("execute_sql", sql="EXPLAIN SELECT * FROM sales WHERE sold > now() - interval '7 days'")
    assert "sales_sold" in plan.text


@pytest.mark.anyio
async def test_a_statement_that_cannot_fail_has_no_fence(on_postgres):
    sql = "SELECT s.shop, sum(s.amount / 2) FROM sales s JOIN sales t ON t.id = s.amount WHERE s.id < 9"
    sql += " GROUP BY 1 ORDER BY 2"
    assert "OFFSET" not in (await verdict(on_postgres, sql, "ana")).approved.sql


@pytest.mark.anyio
async def test_a_table_with_an_unused_mask_is_untouched(postgres, guarded):
    gateway = guarded(postgres.create_database("CREATE TABLE u (id int, password text)"), None)
    sql = "SELECT count(*), max(id) * 2 /* mine */ FROM u WHERE u.id > 1"
    assert (await verdict(gateway, sql)).approved.sql == sql


@pytest.mark.parametrize(
    ("sql", "row"),
    [
        ("SELECT s.id, label, count(*) FROM sales s GROUP BY s.id ORDER BY amount", [2, "n2", 1]),
        ("SELECT s.* FROM sales s GROUP BY id ORDER BY id", [2, 0, 2, "n2", "2020-01-01", [1]]),
        ("SELECT id, doc, doc ->> 0 FROM sales GROUP BY 1 ORDER BY 1", [2, [1], "1"]),
        ("SELECT count(*) FROM ONLY sales AS s (a) TABLESAMPLE BERNOULLI (100) REPEATABLE (1)", [10_000]),
        ("SELECT ctid::text, public.sales.id FROM public.sales * ORDER BY id", ["(0,2)", 2]),
        ("SELECT count(*) FROM (sales JOIN shops ON shops.id = shop)", [10_000]),
        ("WITH shops AS (SELECT 1 AS id, 'ana' AS login) SELECT min(id) FROM sales", [2]),
        ("(WITH sales AS (SELECT 1 AS id) SELECT id FROM sales) UNION SELECT min(id) FROM sales ORDER BY 1 DESC", [2]),
    ],
)
def test_postgres_forms(on_postgres, sql, row):
    assert first_row(on_postgres, sql) == row


@pytest.mark.parametrize(
    ("sql", "row"),
    [
        ("SELECT rowid, * FROM sales ORDER BY rowid", [2, 2, 0, 2, "n2", "2020-01-01"]),
        ("SELECT count(*) FROM sales s INDEXED BY sales_sold WHERE sold > '2000'", [10_000]),
        ("SELECT min(main.sales.id) FROM main.'sales' NOT INDEXED", [2]),
        ("SELECT (1, 1, 1, 'n1', '2020-01-01') IN sales", [0]),
    ],
)
def test_sqlite_forms(on_sqlite, sql, row):
    assert first_row(on_sqlite, sql) == row


def test_sqlite_keeps_the_name_of_an_edited_column(on_sqlite):
    sql = "SELECT * FROM (SELECT 1 + (SELECT min(id) FROM sales))"
    assert on_sqlite.call("execute_sql", sql=sql).data == [{"1 + (SELECT min(id) FROM sales)": 3}]
