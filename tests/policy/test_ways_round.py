"""Views, partitions, children and functions on PostgreSQL, and its own row security."""

import pytest
from psycopg.conninfo import make_conninfo

SCRIPT = """
CREATE TABLE pay (id int, region text, wage int, memo text) PARTITION BY RANGE (id);
CREATE TABLE pay_low PARTITION OF pay FOR VALUES FROM (0) TO (10);
INSERT INTO pay VALUES (1, 'north', 10, 'n'), (2, 'south', 7777, 's');
CREATE TABLE staff (id int, region text, wage int);
CREATE TABLE bosses () INHERITS (staff);
INSERT INTO staff VALUES (1, 'south', 10); INSERT INTO bosses VALUES (2, 'north', 20), (3, 'south', 7777);
CREATE VIEW by_region AS SELECT region AS area, count(*) AS n FROM pay GROUP BY region;
CREATE VIEW headcount AS SELECT count(*) AS n FROM pay;
CREATE VIEW memos AS SELECT id, memo AS said, wage * 2 AS doubled FROM pay;
CREATE VIEW rich AS SELECT id FROM pay WHERE wage > 100;
CREATE MATERIALIZED VIEW stored AS SELECT id, region, wage FROM pay;
CREATE MATERIALIZED VIEW stored_count AS SELECT count(*) AS n FROM pay;
CREATE FUNCTION everyone() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM pay';
CREATE VIEW through_function AS SELECT everyone();
DO $$ BEGIN CREATE ROLE view_reader LOGIN PASSWORD 'p'; EXCEPTION WHEN duplicate_object THEN END $$;
GRANT SELECT ON by_region, headcount TO view_reader;
"""
ROLE = {
    "rows": {"pay": "region = :region", "bosses": "region = :region"},
    "mask": {"pay.wage": "redact", "bosses.wage": "redact"},
    "hide": ["pay.memo"],
}


@pytest.fixture(scope="module")
def payroll(postgres):
    return postgres.create_database(SCRIPT)


def answer(gateway, sql):
    reply = gateway.call("execute_sql", sql=sql)
    return [list(row.values()) for row in reply.data] if reply.success else reply.refusal.code


def as_login(database, name):
    return {"url": make_conninfo(database.url, user=name, password="p")}


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("pay_low", [[1, "north", "[REDACTED]"]]),
        ("staff", [[1, "south", "[REDACTED]"], [2, "north", "[REDACTED]"]]),
        ("by_region", [["north", 1]]),
        ("headcount", [[1]]),
        ("memos", [[1, "[REDACTED]"]]),
        ("stored", [[1, "north", "[REDACTED]"]]),
        ("stored_count", "table_not_allowed"),
        ("rich", "table_not_allowed"),
        ("everyone()", "function_not_allowed"),
        ("through_function", "function_not_allowed"),
    ],
)
def test_rules_follow_the_rows(payroll, guarded, table, expected):
    assert answer(guarded(payroll, ROLE, region="north"), f"SELECT * FROM {table} ORDER BY 1") == expected


def test_a_view_needs_no_grant_on_its_tables(payroll, guarded):
    role = {**ROLE, "tables": ["by_region", "headcount"]}
    gateway = guarded(payroll, role, as_login(payroll, "view_reader"), region="north")
    assert answer(gateway, "SELECT * FROM by_region") == [["north", 1]]
    refusal = gateway.call("execute_sql", sql="SELECT * FROM headcount").refusal
    assert "rows: {headcount: <condition>}" in refusal.hint
    assert "pay" not in refusal.message + refusal.hint


def test_a_rule_of_its_own_opens_a_view(payroll, guarded):
    role = {"rows": {"pay": "region = 'north'", "stored_count": "true"}}
    assert answer(guarded(payroll, role), "SELECT * FROM stored_count") == [[2]]


SECURED = """
CREATE TABLE stock (store text, n int);
INSERT INTO stock VALUES ('a', 1), ('b', 2);
ALTER TABLE stock ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON stock USING (store = current_setting('app.current_store_id', true));
CREATE VIEW all_stock AS SELECT sum(n) AS n FROM stock;
DO $$ BEGIN CREATE ROLE shop_login LOGIN PASSWORD 'p'; EXCEPTION WHEN duplicate_object THEN END $$;
GRANT SELECT ON stock, all_stock TO shop_login;
"""
BY_STORE = {"settings": {"app.current_store_id": ":store"}}


def test_row_security_holds_through_a_superusers_view(postgres, guarded):
    database = postgres.create_database(SECURED)
    for gateway in (
        guarded(database, BY_STORE, as_login(database, "shop_login"), store="b"),
        guarded(database, {**BY_STORE, "db_role": "shop_login"}, store="b"),
    ):
        assert answer(gateway, "SELECT n FROM stock") == answer(gateway, "SELECT n FROM all_stock") == [[2]]


def test_row_security_is_never_skipped(postgres, guarded):
    database = postgres.create_database(SECURED)
    assert answer(guarded(database, BY_STORE, store="b"), "SELECT n FROM stock") == "row_security_bypassed"
    assert answer(guarded(database, BY_STORE), "SELECT n FROM stock") == "missing_attribute"
