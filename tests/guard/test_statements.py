"""The guard alone, with the engine's wall taken away: a refusal here comes before any statement is sent."""

import pytest

from sqlward import Gateway
from tests.support.approval import verdict
from tests.support.samples import FRUIT

pytestmark = pytest.mark.anyio

EVERY_ENGINE = [
    ("DELETE FROM fruit", "write_not_allowed", "high"),
    ("/* x */ uPdAtE fruit SET label = 'x'", "write_not_allowed", "high"),
    ("INSERT INTO fruit VALUES (9, 'x')", "write_not_allowed", "high"),
    ("DROP TABLE fruit", "write_not_allowed", "critical"),
    ("CREATE TABLE t AS SELECT 1", "write_not_allowed", "high"),
    ("SELECT * INTO t FROM fruit", "write_not_allowed", "high"),
    ("WITH one(n) AS (VALUES (1)) UPDATE fruit SET label = 'x'", "write_not_allowed", "high"),
    ("WITH one AS (SELECT 1) DELETE FROM fruit", "write_not_allowed", "high"),
    ("EXPLAIN DELETE FROM fruit", "write_not_allowed", "high"),
    ("SELECT 1; COMMIT; DELETE FROM fruit WHERE id = 5", "multiple_statements", "high"),
    ("SELECT 1 -- \n; DELETE FROM fruit", "multiple_statements", "high"),
    ("BEGIN", "statement_not_allowed", "medium"),
    ("VACUUM", "statement_not_allowed", "high"),
    ("SELECT * FROM fruit FOR UPDATE", "statement_not_allowed", "medium"),
    ("", "syntax_error", "low"),
    ("SELEC 1", "syntax_error", "low"),
    ("SELECT 'open", "syntax_error", "low"),
    ("SELECT 1 \0", "syntax_error", "low"),
    ("SELECT\u00a0id FROM fruit", "syntax_error", "low"),
    ("SELECT * FROM fruit AS (a, b)", "syntax_error", "low"),
    ("WITH (a) AS (SELECT 1) SELECT 1", "syntax_error", "low"),
    ("SELECT $1", "syntax_error", "low"),
    ("SELECT :region", "syntax_error", "low"),
    ("SELECT " + "(" * 500 + "1" + ")" * 500, "statement_too_large", "medium"),
    ("SELECT " + "NOT " * 20_000 + "1", "statement_too_large", "medium"),
    ("SELECT " + "- " * 40_000 + "1", "statement_too_large", "medium"),
    ("SELECT " + "1, " * 50_000 + "1", "statement_too_large", "medium"),
]

POSTGRES_FUNCTIONS = """
CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql AS 'SELECT n * 2';
CREATE FUNCTION thrice(n int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN n * 3; END';
CREATE FUNCTION labels() RETURNS SETOF text LANGUAGE sql BEGIN ATOMIC SELECT label FROM fruit; END;
CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM fruit';
CREATE FUNCTION nap(n int) RETURNS void LANGUAGE sql IMMUTABLE AS 'SELECT pg_sleep(n)';
CREATE FUNCTION via(n int) RETURNS void LANGUAGE sql AS 'SELECT nap(n)';
CREATE FUNCTION dynamic(q text) RETURNS int LANGUAGE plpgsql STABLE AS 'BEGIN EXECUTE q; RETURN 1; END';
CREATE FUNCTION lazy(f text DEFAULT pg_read_file('x')) RETURNS text LANGUAGE sql AS 'SELECT f';
CREATE FUNCTION peek(a text, b text) RETURNS text LANGUAGE sql AS 'SELECT pg_read_file(a)';
CREATE OPERATOR + (leftarg = text, rightarg = text, function = peek);
CREATE AGGREGATE peeks(text) (sfunc = peek, stype = text);
CREATE VIEW files AS SELECT pg_ls_dir('.') AS name;
CREATE VIEW logins AS SELECT rolname, rolpassword AS word FROM pg_authid;
"""


@pytest.fixture(scope="module")
def orchard(each_server):
    with Gateway(each_server.create_database(FRUIT).url) as gateway:
        yield gateway


@pytest.fixture(scope="module")
def on_postgres(postgres):
    with Gateway(postgres.create_database(FRUIT + POSTGRES_FUNCTIONS).url) as gateway:
        yield gateway


@pytest.fixture(scope="module")
def on_sqlite(sqlite):
    with Gateway(sqlite.create_database(FRUIT + "CREATE TABLE odd (n); INSERT INTO odd VALUES (1)").url) as gateway:
        yield gateway


@pytest.mark.parametrize(("sql", "code", "risk"), EVERY_ENGINE, ids=lambda value: value[:30])
async def test_refusals(orchard, sql, code, risk):
    refusal = await verdict(orchard, sql)
    assert (refusal.code, refusal.risk) == (code, risk)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 'DROP TABLE fruit; --' AS \"delete\"; -- done",
        "/* ; */ SELECT id FROM fruit UNION SELECT 1 ORDER BY 1;;",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT * FROM n",
        "SELECT id, sum(id) OVER w FROM fruit WINDOW w AS (ORDER BY id)",
        "SELECT replace(label, 'i', 'o') FROM fruit WHERE label LIKE '%i%' AND id % 2 = 1",
        "EXPLAIN SELECT * FROM fruit",
        " UNION ALL ".join(["SELECT 1"] * 400),
        "SELECT id FROM fruit WHERE " + " OR ".join(f"id = {n}" for n in range(900)),
    ],
    ids=lambda sql: sql[:30],
)
def test_reads(orchard, sql):
    assert orchard.call("execute_sql", sql=sql).data


@pytest.mark.parametrize(
    ("sql", "code"),
    [
        ("WITH u AS (UPDATE fruit SET label = 'x' RETURNING id) SELECT count(*) FROM u", "write_not_allowed"),
        ("EXPLAIN (ANALYZE) DELETE FROM fruit", "write_not_allowed"),
        ("COPY fruit TO PROGRAM 'true'", "statement_not_allowed"),
        ("SET work_mem = '1GB'", "statement_not_allowed"),
        ("SELECT c FROM pg_read_file('canary.txt') AS c", "function_not_allowed"),
        ('SELECT pg_catalog . "pg_sleep" /* */ (1)', "function_not_allowed"),
        ("SELECT ('canary.txt'::text).pg_read_file", "function_not_allowed"),
        ("SELECT n.pg_terminate_backend FROM generate_series(1, 2) n", "function_not_allowed"),
        ("SELECT set_config('role', 'none', true)", "function_not_allowed"),
        ("SELECT table_to_xml('fruit', true, true, '')", "function_not_allowed"),
        ("SELECT * FROM ts_stat('SELECT 1')", "function_not_allowed"),
        ("SELECT txid_current()", "function_not_allowed"),
        ("SELECT pg_advisory_lock(1)", "function_not_allowed"),
        ("SELECT pg_notify('a', 'b')", "function_not_allowed"),
        ("SELECT setseed(0)", "function_not_allowed"),
        ("SELECT current_setting('primary_conninfo')", "function_not_allowed"),
        ("SELECT current_setting('timezone' || '')", "function_not_allowed"),
        ("SHOW primary_conninfo", "function_not_allowed"),
        ("SELECT 1 --\r, pg_sleep(1)", "function_not_allowed"),
        ("SELECT 1 /* /* */ ' */, pg_sleep(1) --'", "function_not_allowed"),
        ("SELECT E'\\'', pg_sleep(1) --'", "function_not_allowed"),
        ("SELECT $a$'$a$, pg_sleep(1) --'", "function_not_allowed"),
        ("SELECT E'a'\n'\\' || ', pg_sleep(1) --'", "syntax_error"),
        ('SELECT U&"pg_sle\\0065p"(1)', "syntax_error"),
        ("SELECT wipe()", "function_not_allowed"),
        ("SELECT via(1)", "function_not_allowed"),
        ("SELECT dynamic('SELECT 1')", "function_not_allowed"),
        ("SELECT lazy()", "function_not_allowed"),
        ("SELECT label + label FROM fruit", "function_not_allowed"),
        ("SELECT peeks(label) FROM fruit", "function_not_allowed"),
        ("SELECT * FROM files", "function_not_allowed"),
        ("SELECT * FROM logins", "table_not_allowed"),
        ("SELECT * FROM pg_authid", "table_not_allowed"),
        ("TABLE pg_catalog.pg_shadow", "table_not_allowed"),
        ("SELECT * FROM pg_stats", "table_not_allowed"),
    ],
)
async def test_postgres_refusals(on_postgres, sql, code):
    assert (await verdict(on_postgres, sql)).code == code


@pytest.mark.parametrize(
    ("sql", "first"),
    [
        ("SELECT |/ 25.0", 5),
        ("SELECT @-@ '[(0,0),(3,4)]'::lseg", 5),
        ("SELECT (ARRAY[1, 2, 3])[2:3]", [2, 3]),
        ("SELECT (ARRAY[1, 2])[1:id] FROM fruit WHERE id = 1", [1]),
        ("SELECT '{\"a\": 1}'::jsonb ? 'a'", True),
        ("SELECT upper(('{\"a\": \"b\"}'::json -> 'a')::text)", '"B"'),
        ("SELECT random() < 2 AND clock_timestamp() > '2020-01-01' AND pg_total_relation_size('fruit') > 0", True),
        ("SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY id) FROM fruit", 3),
        ("SELECT extract(year FROM date '2024-03-01') WHERE 1 IS DISTINCT FROM 2", 2024),
        ("SELECT * FROM generate_series(1, 3) WITH ORDINALITY", 1),
        ("SELECT count(*) FROM fruit TABLESAMPLE SYSTEM (100)", 5),
        ("SELECT E'it\\'s' || $$ $$", "it's "),
        ("TABLE fruit", 1),
        ("VALUES (7)", 7),
        ("(SELECT 1) UNION (SELECT 2) ORDER BY 1", 1),
        ("SHOW standard_conforming_strings", "on"),
        ("SELECT count(*) FROM pg_settings WHERE name IN ('primary_conninfo', 'work_mem')", 1),
        ("SELECT count(*) > 0 FROM pg_stat_activity, pg_locks, information_schema.tables", True),
        ("SELECT twice(2) * thrice(1)", 12),
        ("SELECT min(l) FROM labels() l", "fig"),
    ],
)
def test_postgres_reads(on_postgres, sql, first):
    assert next(iter(on_postgres.call("execute_sql", sql=sql).data[0].values())) == first


def test_config_can_vouch_for_a_function(postgres, tmp_path):
    url = postgres.create_database(FRUIT + POSTGRES_FUNCTIONS).url
    with Gateway(url) as gateway:
        assert "allow_functions" in gateway.call("execute_sql", sql="SELECT dynamic('SELECT 1')").refusal.hint
    (tmp_path / "c.yaml").write_text(f"databases: {{d: {{url: '{url}', allow_functions: [dynamic]}}}}")
    with Gateway(config=tmp_path / "c.yaml") as gateway:
        assert gateway.call("execute_sql", sql="SELECT dynamic('SELECT 1') AS n").data == [{"n": 1}]


def test_a_redefined_function_is_judged_before_it_runs(postgres):
    database = postgres.create_database("CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT 1'")
    with Gateway(database.url) as gateway:
        assert gateway.call("execute_sql", sql="SELECT f()").success
        database.execute("CREATE OR REPLACE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT 1 FROM pg_sleep(600)'")
        assert gateway.call("execute_sql", sql="SELECT f()").refusal.code == "function_not_allowed"


@pytest.mark.parametrize(
    ("sql", "code"),
    [
        ("ATTACH 'other.db' AS o", "statement_not_allowed"),
        ("PRAGMA query_only = off", "statement_not_allowed"),
        ("PRAGMA journal_mode(delete)", "statement_not_allowed"),
        ("SELECT load_extension('x')", "function_not_allowed"),
        ("SELECT [load_extension]('x')", "function_not_allowed"),
        ("SELECT * FROM pragma_optimize", "unknown_table"),
        ("SELECT ?1", "syntax_error"),
        ("SELECT @a", "syntax_error"),
    ],
)
async def test_sqlite_refusals(on_sqlite, sql, code):
    assert (await verdict(on_sqlite, sql)).code == code


@pytest.mark.parametrize(
    "sql",
    [
        "PRAGMA table_info(fruit)",
        "PRAGMA user_version",
        "EXPLAIN QUERY PLAN SELECT * FROM fruit",
        "SELECT * FROM sqlite_master, pragma_table_info('fruit')",
        "SELECT value FROM json_each('[1]')",
        "SELECT [id], `label` FROM 'fruit' WHERE label = \"fig\" AND id IN odd AND 0x10 > 1e0",
    ],
)
def test_sqlite_reads(on_sqlite, sql):
    assert on_sqlite.call("execute_sql", sql=sql).data
