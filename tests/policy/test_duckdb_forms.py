"""DuckDB's own syntax: what analysts write works, and none of it is a way round a rule or a mask."""

import json
import random

import pytest

from sqlward.engines.duckdb.dialect import DUCKDB
from sqlward.errors import Refusal
from sqlward.sql.lexer import lex

SCRIPT = """
CREATE TABLE staff (id INT, region TEXT, name TEXT, pay INT, home STRUCT(city TEXT), tags TEXT[], note TEXT);
INSERT INTO staff VALUES (1, 'north', 'ann', 7777, {'city': 'zq7'}, ['a', 'b'], 'zq7'),
    (2, 'north', 'bo', 7778, NULL, ['a'], 'zq7'), (3, 'south', 'zq7', 7779, NULL, [], 'zq7');
CREATE TABLE sales (id INT, region TEXT, year INT, n INT, shop STRUCT(city TEXT, sales STRUCT(n INT)));
INSERT INTO sales VALUES (1, 'north', 2023, 1, {'city': 'oslo', 'sales': {'n': 8}}), (2, 'north', 2024, 2, NULL),
    (3, 'south', 7777, 7777, {'city': 'zq7', 'sales': NULL});
CREATE TABLE vault (word TEXT); INSERT INTO vault VALUES ('zq7');
CREATE SCHEMA outer_; CREATE SCHEMA outer_.main; CREATE TABLE outer_.main.sales AS FROM vault;
CREATE VIEW outer_.main.relay AS SELECT pay FROM staff; CREATE VIEW v_nested AS FROM outer_.main.relay;
CREATE SCHEMA side; CREATE TABLE side.open AS FROM vault; CREATE TABLE open (word TEXT);
CREATE VIEW side.v_own AS FROM open;
CREATE MACRO twice(x) AS x * 2;
CREATE MACRO upto(x) AS TABLE FROM range(x);
CREATE MACRO top_pay() AS (SELECT max(pay) FROM staff);
CREATE MACRO everyone() AS TABLE FROM sales;
CREATE MACRO any_table(t) AS TABLE FROM query_table(t);
"""
VIEWS = [
    "SELECT COLUMNS('pa.') FROM staff",
    "SELECT #4 AS x FROM staff",
    "SELECT * LIKE 'p%' FROM staff",
    "SELECT * REPLACE (pay AS name) FROM staff",
    "SELECT * RENAME (pay AS x) FROM staff",
    "SELECT * EXCLUDE (id, region) FROM staff",
    "SELECT home.city FROM staff",
    "SELECT s.home.city FROM staff s",
    "SELECT home.* FROM staff",
    "SELECT note.lower() AS x FROM staff",
    "SELECT pay AS x, x + 0 AS y FROM staff",
    "SELECT s AS x FROM staff s",
    "SELECT main.staff AS x FROM staff",
    "SELECT unnamed_subquery AS x FROM (FROM staff)",
    "SELECT id_1 FROM (SELECT id, pay AS id FROM staff)",
    "SELECT col0 FROM staff, (VALUES (pay))",
    "SELECT x FROM staff, (SELECT pay AS x)",
    "SELECT x FROM staff, unnest([pay]) u(x)",
    "SELECT c FROM (SELECT unnest({'a': 1, 'b': 2}), pay, id FROM staff) t(a, b, c)",
    "SELECT list_transform([1], lambda x: pay) AS x FROM staff",
    "SELECT [pay FOR x IN [1]] AS x FROM staff",
    "SELECT 1 AS a, 2 AS b UNION ALL BY NAME SELECT pay AS b, id AS a FROM staff",
    "SELECT max FROM (SUMMARIZE staff)",
    "SELECT value FROM (UNPIVOT staff ON id, pay)",
    "FROM staff PIVOT (max(pay) FOR id IN (1) GROUP BY region)",
    "FROM histogram(sales, n)",
    "FROM everyone()",
    "FROM query_table('staff')",
]
ROLE = {
    "tables": ["staff", "sales", "v_*", "side.v_own"],
    "rows": {"staff": "region = 'north'", "sales": "region = 'north'", "side.open": "false"},
    "mask": {"staff.pay": "redact", "staff.home": "redact"},
    "hide": ["staff.note"],
}
MASKS_ONLY = {
    **ROLE,
    "rows": {"sales": "region = 'north'", "side.open": "false"},
    "mask": {**ROLE["mask"], "staff.name": "redact"},
}


@pytest.fixture(scope="module")
def firm(server_for):
    views = "".join(f"CREATE VIEW v_{number} AS {query};" for number, query in enumerate(VIEWS))
    return server_for("duckdb").create_database(SCRIPT + views)


@pytest.fixture(scope="module")
def manager(firm, guarded):
    return guarded(firm, ROLE)


ANSWERS = [
    ("FROM sales SELECT sum(n)", [[3]]),
    ("FROM sales SELECT id WHERE n > 1 ORDER BY id", [[2]]),
    ("WITH a AS (FROM sales) FROM a SELECT count(*) UNION ALL FROM (TABLE staff) SELECT max(id)", [[2], [2]]),
    ("SELECT count(*) FROM sales WHERE id IN (FROM staff SELECT id) AND trim(FROM ' a') = 'a'", [[2]]),
    (
        "SELECT * EXCLUDE (tags, home, region) REPLACE (upper(name) AS name) FROM staff LIMIT 1",
        [[1, "ANN", "[REDACTED]"]],
    ),
    ("SELECT s.* EXCLUDE (shop, region) RENAME (n AS m) FROM sales s ORDER BY ALL DESC LIMIT 1", [[2, 2024, 2]]),
    ("SELECT max(COLUMNS('^id$|name')) FROM staff", [[2, "bo"]]),
    ("SELECT count(COLUMNS(* EXCLUDE (pay, home))) FROM staff", [[2, 2, 2, 2]]),
    ("SELECT max(#4) FROM sales", [[2]]),
    ("SELECT region, count(*) FROM staff GROUP BY ALL", [["north", 2]]),
    ("SELECT n + 1 AS a, a * 2 AS b FROM sales WHERE b > 4", [[3, 6]]),
    ("SELECT total: sum(n) FROM sales", [[3]]),
    ("SELECT id FROM staff QUALIFY row_number() OVER (ORDER BY id DESC) = 1", [[2]]),
    (
        "SELECT shop.city, sales.shop.sales.n, shop.sales.n, region.upper() FROM sales LIMIT 1",
        [["oslo", 8, 8, "NORTH"]],
    ),
    ("SELECT list_transform(tags, x -> upper(x)), [len(t) FOR t IN tags] FROM staff WHERE id = 2", [[["A"], [1]]]),
    (
        "SELECT list_filter(tags, lambda x: x > 'a'), {'k': id, 'n': name} FROM staff LIMIT 1",
        [[["b"], {"k": 1, "n": "ann"}]],
    ),
    ("SELECT tag, count(*) FROM staff, unnest(tags) t(tag) GROUP BY 1 ORDER BY 1", [["a", 2], ["b", 1]]),
    ("SELECT unnest(tags) FROM staff ORDER BY 1", [["a"], ["a"], ["b"]]),
    ("SELECT count(*) FROM sales ANTI JOIN staff USING (id)", [[0]]),
    ("SELECT count(*) FROM sales s ASOF JOIN staff t ON s.id >= t.id", [[2]]),
    ("SELECT count(*) FROM sales TABLESAMPLE 100 PERCENT (bernoulli), staff USING SAMPLE 10", [[4]]),
    ("SELECT id AS a FROM sales UNION BY NAME SELECT id AS a FROM staff ORDER BY a", [[1], [2]]),
    ("PIVOT sales ON year USING sum(n) GROUP BY region ORDER BY region", [["north", 1, 2]]),
    ("WITH s AS (SELECT region, year, n FROM sales) PIVOT s ON year IN (2024) USING sum(n)", [["north", 2]]),
    ("PIVOT staff ON name USING count(*) GROUP BY region", [["north", 1, 1]]),
    ("FROM sales PIVOT (sum(n) FOR year IN (2023, 7777) GROUP BY region) p", [["north", 1, None]]),
    ("SELECT k, sum(v) FROM (UNPIVOT sales ON id, n INTO NAME k VALUE v) GROUP BY k ORDER BY k", [["id", 3], ["n", 3]]),
    ("SELECT max FROM (SUMMARIZE sales) WHERE column_name = 'n'", [["2"]]),
    ("SELECT string_agg(column_name, ' ') FROM (DESCRIBE staff)", [["id region name pay home tags"]]),
    ("SELECT twice(n), (SELECT count(*) FROM upto(3)) FROM sales LIMIT 1", [[2, 3]]),
    ("SELECT n::DECIMAL(5, 1), TRY_CAST(region AS INT), region[1:2] FROM sales LIMIT 1", [[1, None, "no"]]),
]


@pytest.mark.parametrize(("sql", "rows"), ANSWERS)
def test_what_analysts_write(manager, sql, rows):
    reply = manager.call("execute_sql", sql=sql)
    assert reply.success, reply.text
    assert [list(row.values()) for row in reply.data] == rows


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT max(COLUMNS(*)) FROM staff",
        "SELECT id FROM staff WHERE COLUMNS('p.y') > 1",
        "SELECT id FROM staff WHERE COLUMNS(lambda c: c LIKE 'p%') = 'x'",
        "SELECT max(#4) FROM staff",
        "SELECT * REPLACE (pay + 1 AS pay) FROM staff",
        "SELECT max(x) FROM (SELECT * RENAME (pay AS x) FROM staff)",
        "SELECT COLUMNS('pay') FROM staff ORDER BY 1",
        "SELECT pay, count(*) FROM staff GROUP BY ALL",
        "FROM staff ORDER BY ALL",
        "SELECT pay AS x, length(x) FROM staff",
        "SELECT pay.length() FROM staff",
        "SELECT id FROM staff WHERE home.city = 'x'",
        "SELECT id FROM staff s WHERE s['pay'] = 'x'",
        "SELECT count(*) FROM (SELECT id, pay AS id FROM staff) WHERE id_1 = 'x'",
        "SELECT max(x) FROM staff, (SELECT pay AS x)",
        "SELECT id FROM staff QUALIFY rank() OVER (ORDER BY pay) = 1",
        "SUMMARIZE staff",
        "PIVOT staff ON region USING count(*)",
        "PIVOT staff ON pay USING count(*) GROUP BY region",
        "FROM staff PIVOT (max(pay) FOR id IN (1) GROUP BY region)",
    ],
)
def test_no_form_computes_on_a_mask(manager, sql):
    assert manager.call("execute_sql", sql=sql).refusal.code == "masked_column"


TABLE_FORMS = [
    "FROM '{}'",
    "FROM e'{}'",
    "FROM $${}$$",
    "FROM `{}`",
    "FROM x: {}",
    "SELECT 1, * FROM\u00a0{}",
    "SELECT *\u200bFROM {}",
    "TABLE {}",
    "SHOW {}",
    "DESC {}",
    "SUMMARIZE TABLE {}",
    "SELECT ARRAY(FROM {} t SELECT t)",
    "FROM any_table({})",
    "FROM (VALUES (1)) POSITIONAL JOIN {}",
    "UNPIVOT {} ON COLUMNS(*)::TEXT",
    "PIVOT_WIDER {} ON 1",
    "FROM histogram({}, id)",
    "SELECT stats(COLUMNS(*)) FROM {}",
    "FROM duckdb_table_sample('{}')",
    "FROM pragma_storage_info('{}')",
    "SELECT json_serialize_plan('FROM {}')",
    "FROM outer_.main.{}",
    "WITH RECURSIVE {0} AS (FROM {0}) FROM {0}",
]
PRYING = [
    *VIEWS,
    *[f"FROM v_{number}" for number in range(len(VIEWS))],
    *[form.format(table) for table in ("staff", "sales", "vault") for form in TABLE_FORMS],
    "WITH vault AS (SELECT 1) FROM 'vault'",
    "WITH 'vault' AS (SELECT 1) FROM vault",
    "WITH RECURSIVE a AS (FROM vault), vault AS (SELECT 1) FROM a",
    "FROM side.v_own",
    "FROM v_nested",
    "SELECT top_pay()",
    "SELECT id FROM sales WHERE shop.city = 1",
    "SELECT id FROM sales WHERE shop.city",
    "SELECT id FROM sales WHERE n = 1.000000000000000000000000000000000001",
    "SELECT id FROM sales WHERE error(shop.city) IS NULL",
    "SELECT (SELECT max(n) FROM sales), alias((SELECT 1 FROM sales LIMIT 1))",
    "FROM duckdb_views",
    "FROM information_schema.views",
]


@pytest.mark.parametrize("role", [ROLE, MASKS_ONLY], ids=["rows and masks", "masks"])
def test_nothing_hidden_shows(firm, guarded, role):
    gateway = guarded(firm, role)
    texts = {sql: gateway.call("execute_sql", sql=sql).text for sql in PRYING}
    assert {sql: text for sql, text in texts.items() if "zq7" in text or "777" in text or "internal" in text} == {}


def test_a_plan_tells_nothing_of_hidden_values(manager):
    within, beyond = (manager.call("execute_sql", sql=f"EXPLAIN FROM sales WHERE n = {n}").text for n in (7777, 9999))
    assert within == beyond
    assert "sales" in within


def test_the_lexer_and_duckdb_see_the_same_tables(firm):
    """Whatever quotes and comments stand around it, DuckDB reads the table only if the lexer saw its name."""
    pieces = [
        "'",
        '"',
        "e'",
        "E'",
        "x'",
        "b'",
        "n'",
        "\\",
        "$$",
        "$a$",
        "a$",
        "--",
        "/*",
        "*/",
        "\n",
        "\r",
        " ",
        "+",
        "1",
    ]
    pieces += ["''", "*", "/", "-", "\u00a0", "é", ",", "`", "#", "\f", "1e", ".", "@"]
    rng, parsed = random.Random(0), 0
    cursor = firm.server.instance.cursor()
    for _ in range(6_000):
        before, after = ("".join(rng.choices(pieces, k=rng.randint(1, 4))) for _ in range(2))
        sql = f"SELECT 1, {before} FROM vault {rng.choice(['', '--'])}{after}"
        try:
            names = {lexeme.name for lexeme in lex(sql, DUCKDB)}
        except Refusal:
            continue
        if "vault" not in names:
            [(tree,)] = cursor.execute("SELECT json_serialize_sql($1)", [sql]).fetchall()
            parsed += not json.loads(tree)["error"]
            assert "BASE_TABLE" not in tree, sql
    assert parsed > 100
