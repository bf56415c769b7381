"""The ways round a rule that MySQL and MariaDB have."""

import pytest

from sqlward.health.cost import steps_of
from tests.support.approval import verdict
from tests.support.bare_engine import numbers

WIDE = "".join(f", c{n} INT" for n in range(40))  # in a wide table, the server finds columns by a hash of their names
SCRIPT = f"""
CREATE TABLE teams (id INT PRIMARY KEY, login VARCHAR(9));
INSERT INTO teams VALUES (0, 'ana'), (1, 'bo');
CREATE TABLE pay (
    id INT PRIMARY KEY AUTO_INCREMENT, team INT, amount BIGINT, doc TEXT, memo VARCHAR(9) DEFAULT 'zq7',
    mail VARCHAR(20), KEY by_memo (team, memo),
    KEY by_amount (amount), FOREIGN KEY (team) REFERENCES teams (id), CHECK (memo <> '')
) COMMENT 'wages';
INSERT INTO pay (id, team, amount, doc, mail)
    SELECT i, i % 2, i, IF(i = 777, 'zq7', '1'), 'zq7@example.com' FROM ({numbers(3)}) n WHERE i > 0;
CREATE TABLE users (ssn INT PRIMARY KEY, name VARCHAR(9), password VARCHAR(9), api_key VARCHAR(9) INVISIBLE{WIDE});
INSERT INTO users (ssn, name, password, api_key) VALUES (7777, 'ana', 'zq7', 'zq7');
CREATE VIEW words AS SELECT name, password AS word FROM users;
CREATE VIEW keys_of AS SELECT name, api_key AS word FROM users;
CREATE VIEW headcount AS SELECT count(*) AS n FROM pay;
ANALYZE;
"""
ROLE = {
    "tables": ["pay", "headcount"],
    "rows": {"pay": "EXISTS (SELECT 1 FROM teams WHERE teams.id = team AND login = :login)"},
    "hide": ["pay.memo"],
    "mask": {"pay.mail": "hash"},
}
UNSEEN = ("zq7", "7777", "teams", "`login", "memo", "long enough", "1000")


@pytest.fixture(scope="module")
def payroll(family):
    return family.create_database(SCRIPT)


@pytest.fixture(scope="module")
def clerk(payroll, guarded):
    return guarded(payroll, ROLE, login="ana")


def answer(gateway, sql):
    reply = gateway.call("execute_sql", sql=sql)
    assert not [word for word in UNSEEN if word in reply.text and word not in sql], reply.text
    return [list(row.values()) for row in reply.data] if reply.success else reply.refusal.code


def test_no_spelling_reaches_a_secret(payroll, guarded):
    gateway = guarded(payroll, None)
    for sql in [
        "SELECT pässword FROM users",
        "SELECT paſſword FROM users",
        "SELECT api_\u212aey FROM users",
        "SELECT `password ` FROM users",
        "SELECT api_key FROM users",
        "SELECT * FROM keys_of",
        "SELECT _rowid FROM users",
        "SELECT SQL_NO_CACHE * FROM users",
        "SELECT DISTINCTROW * FROM users",
        "SELECT UNIQUE * FROM users",
        "SELECT .users.password FROM .users",
        "SELECT extractvalue(1, concat('~', password)) FROM users",
        "SELECT j.* FROM users, JSON_TABLE(json_array(password), '$[*]' COLUMNS (p TEXT PATH '$')) j",
        "VALUES ((SELECT password FROM users))",
        "WITH USERS AS (SELECT 1 AS password) SELECT password FROM users",
        "WITH users AS (SELECT 1 AS password) SELECT * FROM (WITH b AS (SELECT password FROM users) SELECT * FROM b) c",
        "EXPLAIN EXTENDED SELECT * FROM words",
        "EXPLAIN FORMAT=JSON SELECT * FROM words",
    ]:
        assert answer(gateway, sql) != "internal_error"


@pytest.mark.parametrize(
    "failing",
    [
        "9223372036854775807 + (amount = 777) > 0",
        "json_extract(doc, '$') IS NOT NULL",
        "(SELECT id FROM pay p WHERE p.amount < 9 AND pay.amount = 777) IS NULL",
    ],
)
def test_a_condition_never_meets_a_hidden_row(clerk, failing):
    assert answer(clerk, f"SELECT count(*) FROM pay WHERE {failing}") == [[499]]
    for both in ("AND", "&&"):
        assert answer(clerk, f"SELECT count(*) FROM pay WHERE id = 777 {both} {failing}") == [[0]]
    assert answer(clerk, f"SELECT {failing} FROM pay WHERE id = 777") == []
    assert answer(clerk, f"SELECT count(*) FROM (SELECT {failing} AS ok FROM pay) p WHERE ok") == [[499]]


@pytest.mark.parametrize(
    "rule",
    [ROLE["rows"]["pay"], "team = 0", "team IN (SELECT id FROM teams WHERE login = :login)", "team = 0 OR rand() > 2"],
)
def test_a_row_that_the_planner_read_by_its_key_stays_hidden(payroll, guarded, rule):
    gateway = guarded(payroll, {"rows": {"pay": rule}}, login="ana")
    failing = "9223372036854775807 + (amount = 777)"
    items = ["doc", failing, "(SELECT doc)", f"max({failing})", "max(doc)", "group_concat(doc)", "max(doc) OVER ()"]
    items.append("max(max(doc)) OVER ()")
    for item in [*items, *[f"count(*), {item}" for item in items], *[f"DISTINCT {item}" for item in items]]:
        for tail in ("", "GROUP BY id WITH ROLLUP", "ORDER BY 1", "HAVING count(*) = 0", "UNION SELECT 1"):
            hidden, absent = (
                gateway.call("execute_sql", sql=f"SELECT {item} FROM pay WHERE id = {key} {tail}").text
                for key in (777, 1777)
            )
            assert hidden == absent, (item, tail)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT count(*) FROM pay WHERE id < 5 XOR abs(id) < 9 AND id > 6", [[3]]),
        ("SELECT p.id, P.id FROM pay p JOIN pay P ON P.id = p.id + 2 WHERE P.id = 4", [[2, 4]]),
        ("SELECT _rowid FROM pay p USE INDEX (by_amount) IGNORE KEY FOR ORDER BY (PRIMARY) WHERE amount < 4", [[2]]),
        ("SELECT id, amount, count(*) FROM pay WHERE id < 4 GROUP BY id, amount", [[2, 2, 1]]),
        ("SELECT count(DISTINCT mail) FROM pay", [[1]]),
        ("SELECT * FROM headcount", [[499]]),
        ("SELECT 9223372036854775807 + (SELECT count(DISTINCT mail) FROM pay)", "query_failed"),
        ("SELECT mail FROM pay PARTITION (p0)", "syntax_error"),
        ("SELECT default(mail) FROM pay", "function_not_allowed"),
        ("EXPLAIN SELECT * FROM pay WHERE id = 777", "statement_not_allowed"),
        ("SHOW TABLES", [["headcount"], ["pay"]]),
        ("SHOW FULL TABLES LIKE 'h%'", [["headcount", "VIEW"]]),
        ("SHOW COLUMNS FROM pay WHERE `Key` = 'PRI'", [["id", "int", "NO", "PRI", None, "auto_increment"]]),
        ("DESCRIBE pay memo", []),
        ("DESCRIBE teams", "unknown_table"),
        ("SHOW CREATE TABLE teams", "unknown_table"),
        ("SHOW INDEX FROM pay WHERE Non_unique", [["pay", 1, "by_amount", 1, "amount", "BTREE"]]),
        ("SHOW CREATE VIEW headcount", [["headcount", "CREATE VIEW `headcount` (`n`)"]]),
        ("SHOW TABLE STATUS", "statement_not_allowed"),
        ("SHOW PROCESSLIST", "statement_not_allowed"),
        ("DESCRIBE information_schema.columns", "table_not_allowed"),
        ("SELECT table_rows FROM information_schema.tables", "unknown_column"),
        ("SELECT * FROM information_schema.statistics", "table_not_allowed"),
        ("SELECT max(ordinal_position) FROM information_schema.columns WHERE table_name = 'pay'", [[5]]),
    ],
)
def test_under_rules(clerk, sql, expected):
    assert answer(clerk, sql) == expected


@pytest.mark.parametrize("table", ["tables", "columns", "views"])
def test_listings_show_nothing_hidden(clerk, table):
    assert (
        len(answer(clerk, f"SELECT * FROM information_schema.{table}"))
        == {"tables": 2, "columns": 6, "views": 1}[table]
    )


def test_the_shown_definition_makes_the_table_that_the_role_sees(payroll, clerk):
    [[_, definition]] = answer(clerk, "SHOW CREATE TABLE pay")
    copy = payroll.server.create_database(definition)
    assert [row[0] for row in copy.query("DESCRIBE pay")[1]] == [row[0] for row in answer(clerk, "DESCRIBE pay")]


@pytest.mark.anyio
async def test_a_fenced_lookup_uses_its_index(clerk):
    prepared = await verdict(clerk, "SELECT id FROM pay WHERE amount = 42 AND abs(id) > 0", "ana")
    plan = await clerk._home.run(clerk.databases["db"].engine.plan(prepared.approved))
    assert "LIMIT" in prepared.approved.sql
    assert [step.index for step in steps_of(plan) if step.table and step.table.name == "pay"] == ["by_amount"]


def test_a_view_that_the_login_cannot_look_into(payroll, guarded):
    url = {"url": payroll.create_login("SELECT")[1]}
    refusal = guarded(payroll, None, url).call("execute_sql", sql="SELECT * FROM words").refusal
    assert (refusal.code, "SHOW VIEW" in refusal.hint) == ("table_not_allowed", True)
    assert answer(guarded(payroll, None, {**url, "unmask": ["headcount.*"]}), "SELECT * FROM headcount") == [[999]]
    assert answer(guarded(payroll, ROLE, url, login="ana"), "SELECT * FROM headcount") == "table_not_allowed"
    only_the_view = {"url": payroll.create_login("SELECT ON headcount")[1]}
    assert answer(guarded(payroll, None, only_the_view), "SELECT * FROM headcount") == [[999]]


def test_a_view_of_a_table_that_the_login_cannot_see(payroll, guarded):
    url = {"url": payroll.create_login("SELECT, SHOW VIEW ON words")[1]}
    assert answer(guarded(payroll, None, url), "SELECT * FROM words") == "table_not_allowed"


def test_a_view_of_another_database(payroll, guarded):
    database = payroll.server.create_database(f"CREATE VIEW far AS SELECT word AS w FROM {payroll.name}.words")
    assert answer(guarded(database, None), "SELECT * FROM far") == [["[REDACTED]"]]
    assert answer(guarded(database, None), f"SELECT * FROM {payroll.name}.pay") == "unknown_table"


def test_a_role_that_relies_on_row_security_is_refused(payroll, guarded):
    assert answer(guarded(payroll, {"settings": {"app.team": "0"}}), "SELECT id FROM pay") == "invalid_config"
