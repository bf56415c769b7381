"""The guard alone on MySQL and MariaDB, with a root login."""

import re

import pytest

from sqlward import Gateway
from sqlward.engines.mysql.functions import RULES, builtin_names
from tests.support.approval import verdict
from tests.support.samples import FRUIT

pytestmark = pytest.mark.anyio

FUNCTIONS = """
SET sql_mode = @@global.sql_mode;
CREATE FUNCTION twice(n INT) RETURNS INT RETURN n * 2;
CREATE FUNCTION label_of(n INT) RETURNS TEXT BEGIN RETURN (SELECT concat(label, '!') FROM fruit WHERE id = n); END;
CREATE FUNCTION nap() RETURNS INT DETERMINISTIC RETURN sleep(1);
CREATE FUNCTION quoted() RETURNS TEXT RETURN concat('\\'', sleep(1), '\\'');
CREATE FUNCTION wipe() RETURNS INT BEGIN DELETE FROM fruit; RETURN 1; END;
CREATE VIEW naps AS SELECT nap() AS n;
CREATE VIEW logins AS SELECT user, authentication_string AS word FROM mysql.user;
CREATE TABLE notes (body TEXT, FULLTEXT (body)); INSERT INTO notes VALUES ('ripe figs');
"""


@pytest.fixture(scope="module")
def orchard(family):
    return family.create_database(FRUIT + FUNCTIONS)


@pytest.fixture(scope="module")
def gateway(orchard):
    with Gateway(orchard.url) as gateway:
        yield gateway


REFUSED = {
    "syntax_error": [
        "SELECT 1 /*!50000 , sleep(1) */",
        "SELECT 1 /*M! , sleep(1) */",
        "SELECT /*+ MAX_EXECUTION_TIME(0) */ 1",
        "SELECT {fn sleep(1)}",
        "SELECT 1e0FROM fruit",
        "SELECT 1 FROM fruit PROCEDURE ANALYSE()",
    ],
    "write_not_allowed": [
        "SELECT * FROM fruit INTO OUTFILE 'x'",
        "(SELECT 1 INTO DUMPFILE 'x')",
        "SELECT 1 INTO @kept",
        "REPLACE fruit VALUES (1, 'x')",
        "DESCRIBE DELETE FROM fruit",
    ],
    "statement_not_allowed": [
        "SELECT @kept",
        "SELECT @kept := 1",
        "SELECT @'kept'",
        "SELECT @@report_password",
        "SELECT @@version.x",
        "SELECT NEXT VALUE FOR s",
        "SELECT * FROM fruit LOCK IN SHARE MODE",
        "HANDLER fruit OPEN",
        "LOAD DATA INFILE 'x' INTO TABLE fruit",
        "SET STATEMENT max_statement_time = 0 FOR SELECT 1",
        "DO sleep(1)",
        "USE mysql",
        "SHOW GRANTS",
        "SHOW WARNINGS",
        "SHOW CREATE USER root",
        "SHOW TABLES WHERE (SELECT count(*) FROM fruit)",
    ],
    "function_not_allowed": [
        "SELECT `SLEEP` /* */ (1)",
        "SELECT 1 --sleep(1)",
        "SELECT 1 # '\n, sleep(1) -- '",
        "SELECT 1 /* /* */, sleep(1)",
        "SELECT '\\'', sleep(1) -- '",
        'SELECT "\\"", sleep(1) -- "',
        "SELECT 1 AS `\\`, sleep(1) -- `",
        "SELECT benchmark(9, 1)",
        "SELECT load_file('canary.txt')",
        "SELECT get_lock('a', 0)",
        "SELECT last_insert_id(7)",
        "SELECT found_rows()",
        "SELECT nap()",
        "SELECT quoted()",
        "SELECT wipe()",
        "SELECT * FROM naps",
        "SHOW TABLES WHERE sleep(1)",
    ],
    "unknown_function": ["SELECT keyring_key_fetch('a')", "SELECT sys.format_bytes(1)", "SELECT sys.twice(1)"],
    "table_not_allowed": [
        "SELECT * FROM mysql.user",
        "TABLE mysql.general_log",
        "SELECT 1 FROM fruit STRAIGHT_JOIN mysql.user",
        "SELECT * FROM information_schema.INNODB_FT_INDEX_TABLE",
        "SELECT * FROM logins",
    ],
}


@pytest.mark.parametrize(("sql", "code"), [(sql, code) for code, statements in REFUSED.items() for sql in statements])
async def test_refusals(gateway, sql, code):
    assert (await verdict(gateway, sql)).code == code


READS = r"""
SELECT 5--1, 7 DIV 2, 7 MOD 2, 1 <=> NULL, 1 && 0, 1 XOR 1, !1, ~0, 1 << 2, 0x41, b'1', x'41', 1e3, .5
SELECT 'it\'s', "say ""hi"" 'x'", 'a' 'b', N'n', _utf8mb4'u' COLLATE utf8mb4_bin, BINARY 'b', '50\%'
SELECT DISTINCTROW SQL_NO_CACHE HIGH_PRIORITY * FROM fruit USE INDEX (PRIMARY) ORDER BY id LIMIT 1, 2
SELECT STRAIGHT_JOIN a.id FROM fruit a STRAIGHT_JOIN fruit b FORCE INDEX FOR JOIN (PRIMARY) ON a.id = b.id
SELECT label, count(*) FROM fruit GROUP BY label WITH ROLLUP
SELECT id * 2 AS n FROM fruit HAVING n > 4
SELECT 1 FROM DUAL WHERE 'a' REGEXP '^a' AND 'a' NOT RLIKE 'b' AND 'a' SOUNDS LIKE 'a' AND 'a_' LIKE 'a|_' ESCAPE '|'
SELECT group_concat(DISTINCT label ORDER BY id DESC SEPARATOR '; ') FROM fruit
SELECT CONVERT(label USING latin1), CONVERT(id, CHAR(3)), CAST(id AS UNSIGNED), CAST(id AS DECIMAL(5, 2)) FROM fruit
SELECT CAST('a' AS CHAR CHARACTER SET utf8mb4), CHAR(77 USING utf8mb4), TRIM(LEADING 'a' FROM 'ab')
SELECT POSITION('a' IN 'ba'), EXTRACT(YEAR_MONTH FROM '2024-03-01'), GET_FORMAT(DATE, 'ISO'), WEEK('2024-01-01', 3)
SELECT DATE '2024-01-31' + INTERVAL (1 + 1) MONTH, DATE_ADD('2024-01-01', INTERVAL '1:2' HOUR_MINUTE)
SELECT TIMESTAMPDIFF(DAY, '2024-01-01', '2024-02-01'), DATE_FORMAT('2024-01-01', '%Y-%m %%')
SELECT INSERT('abc', 1, 1, 'x'), REPLACE('a', 'a', 'b'), TRUNCATE(1.55, 1), IF(1, 2, 3), FIELD('a', 'a')
SELECT INTERVAL(2, 1, 3), LEFT('ab', 1)
SELECT * FROM JSON_TABLE('[{"a": 1}]', '$[*]' COLUMNS (n FOR ORDINALITY, a INT PATH '$.a')) AS j
SELECT JSON_VALUE('{"a": 1}', '$.a'), JSON_OBJECT('a', 1), JSON_ARRAYAGG(id) FROM fruit
SELECT ST_AsText(ST_GeomFromText('POINT(1 2)')), ST_Distance(POINT(0, 0), POINT(3, 4))
SELECT body FROM notes WHERE MATCH (body) AGAINST ('fig*' IN BOOLEAN MODE)
SELECT id, lag(id) OVER (ORDER BY id), sum(id) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM fruit
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT n.i, (SELECT max(i) FROM n) FROM n
(SELECT id FROM fruit ORDER BY id DESC LIMIT 1) UNION ALL (SELECT 0) ORDER BY 1
SELECT @@version, @@SESSION.time_zone, database(), current_user, twice(2), label_of(1)
SELECT id AS 'the key', label "the name", (id, 1) = (1, 1), id = ANY (SELECT 1) FROM fruit # last
SELECT column_name, column_type FROM information_schema.columns WHERE table_schema = database() ORDER BY 1
DESCRIBE fruit
DESC `fruit` label
EXPLAIN fruit
SHOW CREATE TABLE fruit
SHOW FULL COLUMNS FROM fruit WHERE `Key` = 'PRI'
SHOW INDEX FROM notes
SHOW FULL TABLES
SHOW FULL TABLES WHERE Table_type = 'VIEW'
SHOW VARIABLES LIKE 'version'
SHOW ENGINES
""".strip().splitlines()


@pytest.mark.parametrize("sql", READS, ids=lambda sql: sql[:40])
def test_a_read_equals_a_direct_run(orchard, gateway, sql):
    names, rows = orchard.texts(sql)
    reply = gateway.call("execute_sql", sql=sql)
    assert reply.success, reply.text
    assert ([column.name for column in reply.result.columns], list(reply.result.rows)) == (names, rows)
    assert rows


def test_secret_variables_are_not_shown(orchard, gateway):
    for sql in ("SHOW VARIABLES LIKE 'report_pass%'", "SHOW VARIABLES WHERE Variable_name = 'report_password'"):
        assert (len(orchard.query(sql)[1]), gateway.call("execute_sql", sql=sql).data) == (1, [])


def test_every_function_of_the_server_is_listed_or_refused(orchard):
    is_mariadb = orchard.engine == "mariadb"
    topics = """SELECT t.name FROM mysql.help_topic t JOIN mysql.help_category c USING (help_category_id)
        WHERE c.name REGEXP 'Functions|XML|GTID' AND c.name NOT REGEXP 'Loadable|Enterprise|Internal'
        AND locate(concat(t.name, '('), t.description)"""
    found = orchard.query("SELECT * FROM information_schema.sql_functions" if is_mariadb else topics)[1]
    names = {name.lower() for (name,) in found if re.fullmatch(r"\w+", name)}
    assert len(names) > 200
    unlisted = {name for name in names - builtin_names(is_mariadb) if not RULES.refused.fullmatch(name)}
    assert unlisted <= {"concat_operator_oracle", "schemas"}


async def test_a_new_function_is_found_and_judged(family):
    database = family.create_database()
    async with Gateway(database.url) as gateway:
        codes = [(await verdict(gateway, "SELECT f()")).code]
        database.execute("SET sql_mode = DEFAULT; CREATE FUNCTION f() RETURNS INT RETURN 1")
        assert (await gateway.acall("execute_sql", sql="SELECT f()")).data == [{"f()": 1}]
        database.execute("SET sql_mode = DEFAULT; DROP FUNCTION f; CREATE FUNCTION f() RETURNS INT RETURN sleep(600)")
        codes.append((await verdict(gateway, "SELECT f()")).code)
    assert codes == ["unknown_function", "function_not_allowed"]
