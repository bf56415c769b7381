import pytest

from sqlward import Gateway
from sqlward.tools.model import Tool
from sqlward.tools.query import advised_query

pytestmark = pytest.mark.needs("keys")

ITEMS = "orders o JOIN order_items i ON i.order_id = o.id"
ORDERS = "customers c JOIN orders o ON o.customer_id = c.id"
BOTH = "customers c LEFT JOIN orders o ON o.customer_id = c.id LEFT JOIN tickets t ON t.customer_id = c.id"


def notes(gateway, sql, **arguments):
    reply = gateway.call("execute_sql", sql=sql, **arguments)
    assert reply.success, reply.text
    assert all(note.message in reply.text for note in reply.result.notes)
    return dict(reply.result.notes)


WRONG = {
    "join_fan_out": [
        f"SELECT sum(o.total) FROM {ITEMS}",
        f"SELECT avg(total) FROM {ITEMS}",
        f"SELECT count(o.id) FROM {ITEMS}",
        f"SELECT o.status, sum(o.total) AS n FROM {ITEMS} GROUP BY 1 ORDER BY n",
        f"SELECT upper(o.status) s, sum(coalesce(o.total, 0)) FROM {ITEMS} WHERE i.quantity BETWEEN 1 AND 9 GROUP BY s",
        f"SELECT c.id, sum(c.credit) FROM {ORDERS} GROUP BY c.id",
        f"SELECT c.country, count(c.id) FROM {ORDERS} GROUP BY c.country",
        f"SELECT c.id FROM {ORDERS} GROUP BY c.id HAVING sum(c.credit) > 1",
        f"SELECT c.name, sum(o.total), sum(t.minutes) FROM {BOTH} GROUP BY c.name",
        f"SELECT c.id, count(o.id) FROM {BOTH} GROUP BY c.id",
        f"SELECT c.id, count(*) FROM {BOTH} GROUP BY c.id",
        "SELECT sum(o.total) FROM orders o, order_items i WHERE i.order_id = o.id",
        f"WITH s AS (SELECT sum(o.total) AS n FROM {ITEMS}) SELECT n FROM s",
        f"WITH j AS (SELECT o.total, i.quantity FROM {ITEMS}) SELECT sum(total) FROM j",
        f"WITH j AS (SELECT o.* FROM {ITEMS}), k AS (SELECT * FROM j) SELECT status, sum(total) FROM k GROUP BY status",
        f"SELECT sum(x.amount) FROM (SELECT o.total * 2 AS amount FROM {ITEMS}) x",
        f"SELECT name FROM customers WHERE credit < (SELECT sum(o.total) FROM {ITEMS})",
        f"SELECT c.name, (SELECT sum(o.total) FROM {ITEMS} WHERE o.customer_id = c.id) FROM customers c",
        "WITH s AS (SELECT customer_id, sum(total) AS spent FROM orders GROUP BY customer_id) "
        "SELECT sum(s.spent) FROM s JOIN tickets t USING (customer_id)",
        f"SELECT 1 UNION ALL SELECT sum(o.total) FROM {ITEMS}",
    ],
    "value_not_found": [
        "SELECT * FROM customers WHERE country = 'Germny'",
        "SELECT count(*) FROM customers WHERE 'USA' = country",
        "SELECT sum(total) FROM orders WHERE status IN ('canceled', 'void')",
        f"SELECT o.id FROM {ORDERS} WHERE c.country = 'Germany' AND o.status = 'shiped'",
        "WITH c AS (SELECT country AS land FROM customers) SELECT * FROM c WHERE land = 'Brasil'",
        "WITH c AS (SELECT count(*) AS n FROM customers WHERE country = 'Brasil') SELECT * FROM c",
        "SELECT * FROM products WHERE title LIKE '%Expresso%'",
        "SELECT * FROM orders WHERE total = 21",
        "SELECT * FROM orders WHERE due = '2024-02-02'",
    ],
    "not_in_null": [
        "SELECT name FROM customers WHERE id NOT IN (SELECT referrer_id FROM customers)",
        "SELECT count(*) FROM customers WHERE NOT (id IN (SELECT referrer_id FROM customers WHERE credit > 20))",
        "WITH r AS (SELECT referrer_id AS x FROM customers) SELECT 1 FROM customers WHERE id NOT IN (SELECT x FROM r)",
        "SELECT 1 FROM orders WHERE id NOT IN (SELECT o.id FROM customers c LEFT JOIN orders o ON customer_id = c.id)",
        "SELECT 1 FROM customers c WHERE c.id NOT IN (SELECT referrer_id FROM customers r WHERE r.country = c.country)",
        "SELECT 1 FROM customers WHERE id NOT IN (SELECT id FROM products UNION SELECT referrer_id FROM customers)",
        "SELECT 1 FROM customers WHERE id NOT IN (1, NULL)",
    ],
    "date_bound": [
        "SELECT count(*) FROM orders WHERE placed_at <= '2024-01-31'",
        "SELECT id FROM orders WHERE placed_at BETWEEN '2024-01-01' AND '2024-01-31'",
        "SELECT id FROM orders WHERE '2024-01-31' >= placed_at",
        "SELECT id FROM orders WHERE placed_at = '2024-01-31'",
    ],
    "missing_join_condition": [
        "SELECT c.name, o.id FROM customers c, orders o",
        "SELECT c.name, o.id FROM customers c, orders o WHERE c.country = 'Germany'",
        "SELECT c.name FROM customers c JOIN orders o ON o.id = o.customer_id",
        "SELECT c.name FROM customers c, orders o, products p WHERE o.customer_id = c.id",
    ],
}
RIGHT = [
    f"SELECT sum(i.quantity), count(*), max(o.total), count(DISTINCT o.id) FROM {ITEMS}",
    f"SELECT sum(o.total), avg(o.total), count(o.id) FROM {ORDERS}",
    f"SELECT sum(o.total) FROM {ITEMS} WHERE i.line = 1",
    f"SELECT sum(o.total) FROM {ITEMS} WHERE i.product_id = 2",
    f"SELECT i.product_id, count(o.id) FROM {ITEMS} GROUP BY i.product_id",
    f"SELECT c.id, avg(c.credit), count(c.id) FROM {ORDERS} GROUP BY c.id",
    f"SELECT c.name, avg(c.credit), count(c.id) FROM {ORDERS} GROUP BY c.name",
    f"SELECT sum(CASE WHEN c.country = 'Germany' THEN 1 ELSE 0 END) FROM {ORDERS}",
    "SELECT sum(p.price * i.quantity) FROM order_items i JOIN products p ON p.id = i.product_id",
    "SELECT sum(o.total) FROM orders o JOIN shipments s ON s.order_id = o.id",
    "SELECT sum(o.total) FROM orders o JOIN (SELECT order_id, count(*) n FROM order_items GROUP BY 1) i "
    "ON i.order_id = o.id",
    f"SELECT sum(total) FROM (SELECT DISTINCT o.id, o.total FROM {ITEMS}) x",
    f"WITH j AS (SELECT o.total, row_number() OVER (PARTITION BY o.id ORDER BY i.line) AS n FROM {ITEMS}) "
    "SELECT sum(total) FROM j WHERE n = 1",
    "SELECT sum(total) FROM orders o WHERE EXISTS (SELECT 1 FROM order_items i WHERE i.order_id = o.id)",
    "SELECT count(*) FROM orders a JOIN orders b ON a.customer_id = b.customer_id",
    "SELECT * FROM customers WHERE country = 'Brazil' AND name = 'Ada'",
    "SELECT * FROM customers WHERE id = 99",
    "SELECT * FROM customers WHERE credit > 1000 AND country <> 'Peru' AND name NOT IN ('Zed')",
    "SELECT * FROM customers WHERE country IN ('Brazil', 'Peru')",
    "SELECT name FROM customers WHERE id NOT IN (SELECT customer_id FROM orders)",
    "SELECT name FROM customers WHERE id NOT IN (SELECT customer_id FROM tickets)",
    "SELECT name FROM customers WHERE id NOT IN (SELECT referrer_id FROM customers WHERE referrer_id IS NOT NULL)",
    "SELECT id FROM orders WHERE due <= '2024-01-31'",
    "SELECT id FROM orders WHERE placed_at <= '2024-01-31 23:59:59'",
    "SELECT id FROM orders WHERE placed_at <= '2024-01-30'",
    "SELECT id FROM orders WHERE placed_at >= '2024-01-31' AND placed_at < '2024-02-01'",
    "SELECT c.name, p.title FROM customers c CROSS JOIN products p",
    "SELECT count(DISTINCT c.id), max(o.total) FROM customers c, orders o",
    "SELECT o.total * s.tax FROM orders o, settings s",
    "SELECT o.id FROM orders o, (SELECT avg(total) AS mean FROM orders) a",
    "SELECT a.id FROM orders a, orders b WHERE a.total > b.total",
    "SELECT total * 1.0 / id, total / 2.0, total / 10 * 10, total / 60, total % 60 FROM orders",
    "SELECT avg(total) / count(*) FROM orders",
]


@pytest.mark.parametrize("code", WRONG)
def test_a_wrong_answer_gets_its_note(shop, code):
    assert [(sql, found) for sql in WRONG[code] if set(found := notes(shop, sql)) != {code}] == []


def test_a_right_answer_gets_none(shop):
    assert [(sql, found) for sql in RIGHT if (found := notes(shop, sql))] == []


def test_a_note_changes_no_row(shop, shop_database):
    for sql in (sql for statements in WRONG.values() for sql in statements):
        assert len(shop.call("execute_sql", sql=sql).data) == len(shop_database.query(sql)[1])


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT total / 4 FROM orders WHERE id = 4",
        "SELECT count(CASE WHEN status = 'cancelled' THEN 1 END) / count(*) * 10.0 FROM orders",
        "SELECT sum(total) / nullif(count(*) + 1, 0) FROM orders",
        "WITH t AS (SELECT count(*) AS n, max(total) AS m FROM orders) SELECT m / n FROM t",
    ],
)
def test_integer_division_is_noted_where_the_engine_truncates(shop, shop_database, sql):
    [[value]] = shop_database.query(sql)[1]
    assert ("integer_division" in notes(shop, sql)) == (value == int(value))


def test_a_sum_that_the_engine_widens_is_not_a_whole_number(shop, shop_database):
    sql = "SELECT sum(n) / count(*) FROM (SELECT count(*) AS n FROM orders GROUP BY status) x"
    [[value]] = shop_database.query(sql)[1]
    assert ("integer_division" in notes(shop, sql)) == (value == 1)


def test_notes_say_what_to_write(shop):
    def note(sql):
        [message] = notes(shop, sql).values()
        return message

    assert "Nearest: 'Germany'." in note("SELECT * FROM customers WHERE country = 'Germny'")
    assert "Nearest: 'United States'" in note("SELECT * FROM customers WHERE country = 'USA'")
    assert "commonest values: 'shipped', " in note("SELECT * FROM orders WHERE status = 'zzz'")
    assert "Nearest: 20, 30." in note("SELECT * FROM orders WHERE total = 21")
    assert "< '2024-02-01'" in note("SELECT id FROM orders WHERE placed_at <= '2024-01-31'")
    assert "o.customer_id = c.id" in note("SELECT c.name FROM customers c, orders o")
    assert "each orders row once for every order_items row" in note(f"SELECT sum(o.total) FROM {ITEMS}")


def test_each_call_of_one_shape_is_judged_by_its_own_literals(shop):
    for product, codes in ((0, {"join_fan_out"}), (1, set()), (0, {"join_fan_out"})):
        assert set(notes(shop, f"SELECT sum(o.total) FROM {ITEMS} WHERE i.product_id > {product}")) == codes
    for country in ("Brasil", "Germny"):
        assert country in notes(shop, f"SELECT 1 FROM customers WHERE country = '{country}'")["value_not_found"]


def test_a_page_past_the_end_is_not_an_empty_answer(shop):
    assert notes(shop, "SELECT id FROM customers WHERE country IN ('Brazil', 'Peru')", offset=5) == {}


def test_a_rare_value_is_found_among_very_many(make_database, open_gateway):
    rows = ", ".join(f"({n}, 'name {n}')" for n in range(12_000))
    script = f"CREATE TABLE p (id INTEGER, name VARCHAR(40)); INSERT INTO p VALUES {rows}, (-1, 'Zoe Quartermain')"
    found = notes(open_gateway(make_database(script)), "SELECT id FROM p WHERE name = 'Zoe Quatermain'")
    assert "Nearest: 'Zoe Quartermain'" in found["value_not_found"]


def test_fan_out_is_found_without_declared_keys(make_database, open_gateway):
    database = make_database(
        "CREATE TABLE sale (sale_id INTEGER, total INTEGER); CREATE TABLE part (sale_id INTEGER, n INTEGER);"
        "INSERT INTO sale VALUES (1, 5), (2, 5); INSERT INTO part VALUES (1, 1), (1, 1), (2, 1)"
    )
    gateway, joined = open_gateway(database), "FROM sale s JOIN part p ON p.sale_id = s.sale_id"
    assert set(notes(gateway, f"SELECT sum(s.total) {joined}")) == {"join_fan_out"}
    assert notes(gateway, f"SELECT sum(p.n) {joined}") == {}


def test_a_misspelt_name_that_sqlite_reads_as_text(sqlite, open_gateway):
    gateway = open_gateway(sqlite.create_database("CREATE TABLE t (label TEXT); INSERT INTO t VALUES ('fig')"))
    assert "Did you mean label?" in notes(gateway, 'SELECT "lable" FROM t')["unknown_column"]
    assert notes(gateway, 'SELECT label, "ripe" FROM t WHERE label = "fig"') == {}
    assert "'fig'" in notes(gateway, 'SELECT label FROM t WHERE label = "Fig"')["value_not_found"]


def test_a_look_up_that_runs_out_of_time_gives_no_note(shop, monkeypatch):
    monkeypatch.setattr("sqlward.advice.notes.doubts._MOST_SECONDS", -1)
    assert notes(shop, f"SELECT sum(o.total) FROM {ITEMS}") == {}


def test_bound_values_are_judged_like_literals(shop_database):
    async def bound(call):
        sql = "SELECT id FROM orders WHERE status IN (:wanted) AND placed_at <= :until"
        return await advised_query(call, sql, {"wanted": ["shiped"], "until": "2024-01-31"})

    with Gateway(shop_database.url, tools=[Tool("bound", "", "query", bound)]) as gateway:
        found = dict(gateway.call("bound").result.notes)
    assert found.keys() == {"value_not_found", "date_bound"}
    assert "Nearest: 'shipped'" in found["value_not_found"]
