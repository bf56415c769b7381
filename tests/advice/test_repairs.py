import pytest

from sqlward.advice.forms import forms_of

pytestmark = pytest.mark.needs("keys")


def error(gateway, sql):
    envelope = gateway.call("execute_sql", sql=sql, format="json").envelope
    assert not envelope["success"], envelope
    return envelope["error"]


@pytest.mark.parametrize(
    ("sql", "wrong", "right"),
    [
        ("SELECT * FROM customer", "customer", "customers"),
        ("SELECT * FROM clients", "clients", "customers"),
        ("SELECT * FROM OrderItem", "OrderItem", "order_items"),
        ("SELECT * FROM odrers", "odrers", "orders"),
        ("SELECT nmae FROM customers", "nmae", "name"),
        ("SELECT c.customer_name FROM customers c", "c.customer_name", "c.name"),
        ("SELECT customer_id FROM customers", "customer_id", "id"),
        ("SELECT placedAt FROM orders", "placedAt", "placed_at"),
        ("SELECT qty FROM order_items", "qty", "quantity"),
        ("SELECT name FROM products", "name", "title"),
        ("SELECT c.total FROM customers c JOIN orders o ON o.customer_id = c.id", "c.total", "o.total"),
        ("SELECT orders.total FROM orders o", "orders.total", "o.total"),
        ("SELECT x.spend FROM (SELECT sum(total) AS spent FROM orders) x", "x.spend", "x.spent"),
        ("SELECT id FROM customers c JOIN orders o ON o.customer_id = c.id", "id", "c.id"),
        ("SELECT lenght(name) FROM customers", "lenght", "length"),
    ],
)
def test_the_first_suggestion_mends_the_statement(shop, sql, wrong, right):
    found = error(shop, sql)
    assert found["suggestions"][0] == right, found
    assert right in found["hint"]
    assert shop.call("execute_sql", sql=sql.replace(wrong, right, 1)).success


def test_a_column_of_another_table_comes_with_its_join(shop):
    hint = error(shop, "SELECT o.country FROM orders o")["hint"]
    assert "customers.country (add JOIN customers ON o.customer_id = customers.id)" in hint
    hint = error(shop, "SELECT price FROM orders")["hint"]
    joins = "JOIN order_items ON order_items.order_id = orders.id JOIN products ON order_items.product_id = products.id"
    assert joins in hint
    assert shop.call("execute_sql", sql=f"SELECT price FROM orders {joins}").success
    assert error(shop, "SELECT customer_name FROM order_items")["suggestions"][0] == "customers.name"
    assert "inferred from names" in error(shop, "SELECT country FROM tickets")["hint"]


def test_every_unknown_column_is_mended_at_once(shop):
    hint = error(shop, "SELECT nmae, contry, zzz FROM customers")["hint"]
    assert "did you mean name?" in hint
    assert "did you mean country?" in hint
    assert "zzz among: id, name, country" in hint


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("YEAR(placed_at)", "2024"),
        ("NVL(NULL, total)", "15"),
        ("IFNULL(NULL, total)", "15"),
        ("LEN(status)", "9"),
        ("DATE_TRUNC('month', placed_at)", "2024-01-01"),
        ("DATE_FORMAT(placed_at, '%Y-%m')", "2024-01"),
        ("TO_CHAR(placed_at, 'YYYY-MM')", "2024-01"),
        ("EXTRACT(MONTH FROM placed_at)", "1"),
        ("CHARINDEX('n', status)", "3"),
        ("DATEADD(day, 2, placed_at)", "2024-02-02"),
        ("GROUP_CONCAT(status)", "cancelled"),
    ],
)
def test_another_dialects_function_comes_back_in_this_one(shop, call, expected):
    reply = shop.call("execute_sql", sql=f"SELECT {call} AS v FROM orders WHERE id = 2", format="json")
    if not reply.success:
        assert "suggestions" in reply.envelope["error"], reply.text
        form = reply.envelope["error"]["suggestions"][0]
        reply = shop.call("execute_sql", sql=f"SELECT {form} AS v FROM orders WHERE id = 2")
    assert str(reply.data[0]["v"]).startswith(expected)


def test_every_listed_form_runs(shop):
    by_name = {"round": ["total", "1"], "safe_divide": ["total", "id"], "median": ["total"], "std": ["total"]}
    by_name |= {"stddev_pop": ["total"], **{name: ["id > 1", "1", "0"] for name in ("if", "iif", "iff", "countif")}}
    by_name |= {"count_if": ["id > 1"], "dateadd": ["2", "placed_at"], "date_add": ["2", "placed_at"]}
    by_name |= {name: ["status", "'s'", "'t'"] for name in ("len", "char_length", "instr", "concat", "group_concat")}
    by_name |= {"left": ["status", "2"], "right": ["status", "2"]}
    for key, form in forms_of(shop.databases["shop"].engine.dialect.sqlglot).items():
        sql = form.format(*by_name.get(key.partition("/")[0], ["placed_at", "placed_at"]), unit="DAY")
        assert shop.call("execute_sql", sql=f"SELECT {sql} FROM orders").success, sql


def test_another_dialects_syntax(shop):
    assert "LIMIT n" in error(shop, "SELECT TOP 3 name FROM customers")["hint"]


@pytest.fixture(scope="module")
def strict(postgres, open_gateway):
    script = """
        CREATE TYPE mood AS ENUM ('happy', 'sad');
        CREATE TABLE "InvoiceLine" ("UnitPrice" float8, mood mood, note text);
        CREATE SCHEMA depot; CREATE TABLE depot.crates (id int)"""
    return open_gateway(postgres.create_database(script))


@pytest.mark.parametrize(
    ("sql", "hint"),
    [
        ("SELECT * FROM InvoiceLine", '"InvoiceLine"? Keep the quotes'),
        ('SELECT UnitPrice FROM "InvoiceLine"', '"UnitPrice"? Keep the quotes'),
        ("SELECT * FROM crates", "depot.crates"),
        ('SELECT 1 FROM "InvoiceLine" WHERE note = "Germany"', "single quotes: 'Germany'"),
        ('SELECT "UnitPrice" * 2 AS twice FROM "InvoiceLine" WHERE twice > 1', "Repeat its expression"),
        ("""SELECT 1 FROM "InvoiceLine" WHERE mood = 'Happy'""", "Did you mean 'happy'?"),
        ('SELECT round("UnitPrice", 2) FROM "InvoiceLine"', 'round(CAST("UnitPrice" AS numeric), 2)'),
        ("SELECT strftime('%Y', now())", "TO_CHAR("),
        ("SELECT `note` FROM x", "not with backticks"),
    ],
)
def test_on_an_engine_that_is_strict_about_case_and_types(strict, sql, hint):
    assert hint in error(strict, sql)["hint"]
