"""MySQL's and MariaDB's values, names and modes, along the whole road."""

import json
from contextlib import closing, contextmanager
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import pytest

from sqlward import Gateway
from sqlward.config.models import Config
from tests.support.samples import FRUIT


@pytest.fixture(scope="module")
def orchard(family):
    with Gateway(family.create_database(FRUIT).url) as gateway:
        yield gateway


def rows(gateway, sql):
    """As read by a parser that has only doubles."""
    answer = json.loads(gateway.call("execute_sql", sql=sql, format="json").text, parse_int=float)
    return [list(row.values()) for row in answer["data"]] if answer["success"] else answer["error"]["code"]


STORED = [
    ("BIGINT", "9007199254740993", "9007199254740993"),
    ("BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615"),
    ("INT(5) ZEROFILL", "42", 42),
    ("DECIMAL(40, 20)", "12345678901234567890.1", "12345678901234567890.10000000000000000000"),
    ("DOUBLE", "0.1e0 + 0.2e0", 0.30000000000000004),
    ("BOOLEAN", "2", 2),
    ("BIT(64)", "x'8000000000000031'", "9223372036854775857"),
    ("DATE", "'0000-00-00'", "0000-00-00"),
    ("DATE", "'2024-02-00'", "2024-02-00"),
    ("DATETIME(6)", "'2024-02-29 10:00:01.000123'", "2024-02-29T10:00:01.000123"),
    ("TIMESTAMP NULL", "0", "0000-00-00T00:00:00"),
    ("TIME", "'-838:59:59'", "-838:59:59"),
    ("YEAR", "2024", 2024),
    ("VARBINARY(9)", "x'00ff'", "\\x00ff"),
    ("TEXT CHARACTER SET latin1", "'blå'", "blå"),
    ("TEXT COLLATE utf8mb4_bin", "'华😀'", "华😀"),
    ("ENUM('a', 'b')", "'b'", "b"),
    ("SET('a', 'b')", "'a,b'", "a,b"),
    ("POINT", "POINT(0, 0)", "\\x000000000101000000" + "00" * 16),
]


def test_stored_values_are_exact(family):
    columns = ", ".join(f"c{n} {kind}" for n, (kind, _, _) in enumerate(STORED))
    values = ", ".join(literal for _, literal, _ in STORED)
    script = f"SET sql_mode = ''; CREATE TABLE t ({columns}); INSERT INTO t VALUES ({values}); INSERT INTO t VALUES ()"
    with Gateway(family.create_database(script).url) as gateway:
        assert rows(gateway, "SELECT * FROM t") == [[value for *_, value in STORED], [None] * len(STORED)]
        bits = "9223372036854775857"
        assert rows(gateway, "SELECT max(c6), (SELECT c6 FROM t LIMIT 1) FROM t") == [[bits, bits]]
        assert rows(gateway, "SELECT DISTINCT c6 FROM t WHERE c0 UNION SELECT c6 FROM t WHERE c0") == [[bits]]


def test_text_from_json_is_text(family):
    document = '{"city": "Oslo"}'
    database = family.create_database(f"CREATE TABLE j (doc JSON); INSERT INTO j VALUES ('{document}')")
    with Gateway(database.url) as gateway:
        assert rows(gateway, "SELECT JSON_UNQUOTE(JSON_EXTRACT(doc, '$.city')) AS c FROM j") == [["Oslo"]]
        assert rows(gateway, "SELECT doc FROM j") == [
            [document if family.engine == "mariadb" else json.loads(document)]
        ]
        assert "doc json" in gateway.call("get_table_schema", table_name="j").text


def test_a_long_list_is_not_cut_by_the_server(orchard):
    assert rows(orchard, "SELECT length(group_concat(repeat(label, 100000) SEPARATOR '')) FROM fruit") == [[1_900_000]]


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("\\' OR 1 -- ?1 %s", "\\' OR 1 -- ?1 %s"),
        ("a\0b\n", "a\0b\n"),
        (-3, "-3"),
        (Decimal("1E+3"), "1000"),
        (datetime(2024, 1, 1, 9, tzinfo=timezone(timedelta(hours=9))), "2024-01-01 01:00:00"),
    ],
)
async def test_a_bound_value_stays_a_value(family, connect, value, text):
    bare = connect(family.create_database().url, time_zone="+01:00")
    sql = """SELECT '?1\\'%' AS `?1`, /* ' ?1 */ "?1", # '\n$1"""
    assert await bare.texts(sql, value) == [("?1'%", "?1", text)]


@pytest.mark.anyio
@pytest.mark.parametrize("size", [70_000, 2**20 + 1, 2**24 - 8, 2**24 - 7, 2**24 - 6, 40_000_000])
async def test_a_wide_row_is_cut_as_it_arrives(family, connect, size):
    bare = connect(family.create_database(FRUIT).url, pool_size=1)
    sql = f"SELECT repeat('x', {size}), id FROM fruit WHERE id < 3"
    assert await bare.texts(sql, characters=9) == [("x" * 10, "1"), ("x" * 10, "2")]
    assert [(len(text), key) for batch in await bare.stream(sql) for text, key in batch.rows] == [
        (size, "1"),
        (size, "2"),
    ]


def test_time_zones(family):
    url = family.create_database("CREATE TABLE t (at TIMESTAMP); INSERT INTO t VALUES ('2024-01-01 00:00')").url
    for zone, answer in [
        ("+09:00", [["2024-01-01T09:00:00"]]),
        ("UTC", [["2024-01-01T00:00:00"]]),
        ("Mars/Base", "invalid_config"),
    ]:
        with Gateway(config=Config(databases={"d": {"url": url, "time_zone": zone}})) as gateway:
            assert rows(gateway, "SELECT at FROM t") == answer


@contextmanager
def server_mode(server, mode):
    with closing(server.connect()) as connection:
        connection.query("SET @before = @@global.sql_mode")
        connection.query(f"SET GLOBAL sql_mode = '{mode}'")
        try:
            yield
        finally:
            connection.query("SET GLOBAL sql_mode = @before")


MODES_SCRIPT = r"""
CREATE TABLE users (id INT PRIMARY KEY, team VARCHAR(9), password VARCHAR(9));
INSERT INTO users VALUES (1, 'a\\', 'hunter2'), (2, 'b', 'hunter2');
CREATE VIEW tagged AS SELECT concat('it''s \\ 😀', id) AS tag, password AS word FROM users;
"""
HIDES_IN_A_STRING = r"SELECT 'a\', password FROM users -- ' AS x"


@pytest.mark.parametrize(
    ("mode", "answers"),
    [
        ("", [[["password"]], [["a', password FROM users -- "]], [[1]]]),
        ("ANSI", [[["[REDACTED]"]], [["a', password FROM users -- "]], [["10"]]]),
        ("NO_BACKSLASH_ESCAPES", [[["password"]], [["a\\", "[REDACTED]"]], [[1]]]),
    ],
)
def test_statements_are_read_in_the_servers_own_mode(family, mode, answers):
    role = {"rows": {"users": "team = :team"}}
    config = Config(
        databases={"d": {"url": family.create_database(MODES_SCRIPT).url, "roles": {"staff": role}}},
        callers={"ana": {"role": "staff", "attributes": {"team": "a\\"}}},
    )
    statements = ['SELECT "password" FROM users', HIDES_IN_A_STRING, "SELECT 1 || 0"]
    with server_mode(family, mode), Gateway(config=config, caller="ana") as gateway:
        assert [rows(gateway, sql) for sql in statements] == answers
        assert rows(gateway, "SELECT * FROM tagged") == [["it's \\ 😀1", "[REDACTED]"]]
        with server_mode(family, "ANSI_QUOTES,NO_BACKSLASH_ESCAPES" if not mode else ""):
            family.end_sessions(config.databases["d"].url.get_secret_value().rpartition("/")[2])
            assert [rows(gateway, sql) for sql in statements] == answers


def test_a_tables_name_keeps_its_case_and_a_columns_does_not(family):
    script = "CREATE TABLE pay AS SELECT 1 AS Wage; CREATE TABLE Pay AS SELECT 7777 AS Wage"
    config = Config(
        databases={"d": {"url": family.create_database(script).url, "roles": {"staff": {"tables": ["pay"]}}}},
        callers={"ana": {"role": "staff"}},
    )
    with Gateway(config=config, caller="ana") as gateway:
        assert rows(gateway, "SELECT WAGE FROM `pay`") == [[1]]
        for sql in ("SELECT wage FROM Pay", "SELECT wage FROM PAY", "DESCRIBE Pay"):
            assert rows(gateway, sql) == "unknown_table"
        assert rows(gateway, "WITH PAY AS (SELECT 2 AS wage) SELECT wage FROM Pay") == [[2]]
        assert rows(gateway, "SELECT table_name FROM INFORMATION_SCHEMA.TABLES") == [["pay"]]


def test_a_server_that_folds_names(family):
    with closing(type(family)("--lower-case-table-names=1")) as server:
        database = server.create_database("CREATE TABLE Users (Password INT); INSERT INTO Users VALUES (7777)")
        with Gateway(database.url.replace("test_", "TEST_")) as gateway:
            for table in ("USERS", "`Users`", f"{database.name.upper()}.users"):
                assert rows(gateway, f"SELECT * FROM {table}") == [["[REDACTED]"]]
