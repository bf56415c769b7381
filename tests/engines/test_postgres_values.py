"""PostgreSQL's types, huge cells and errors."""

import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from sqlward.catalog.model import Kind

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def database(postgres):
    """With defaults that would spoil values if they were left in force."""
    database = postgres.create_database("""
        CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN amount AS numeric; CREATE DOMAIN price AS amount;
        CREATE TABLE wide (id int PRIMARY KEY, secret_name text);
        INSERT INTO wide SELECT generate_series(1, 5000); ANALYZE
    """)
    defaults = "datestyle = 'German'", "extra_float_digits = -5", "bytea_output = escape", "client_encoding = LATIN1"
    for setting in (*defaults, "standard_conforming_strings = off", "timezone = 'Asia/Tokyo'"):
        database.execute(f"ALTER DATABASE {database.name} SET {setting}")
    return database


@pytest.mark.parametrize(
    ("expression", "cell", "type_", "kind", "element"),
    [
        ("12345678901234567.89", "12345678901234567.89", "numeric", Kind.DECIMAL, None),
        ("0.1::float8 + 0.2", "0.30000000000000004", "double precision", Kind.FLOAT, None),
        ("'\\x00ff'::bytea", "\\x00ff", "bytea", Kind.BINARY, None),
        ("'华\\'", "华\\", "text", Kind.TEXT, None),
        ("'01/02/2024'::date", "2024-02-01", "date", Kind.DATE, None),
        (
            "'2024-01-01 00:00Z'::timestamptz",
            "2024-01-01 09:00:00+09",
            "timestamp with time zone",
            Kind.TIMESTAMPTZ,
            None,
        ),
        ("interval '1 month'", "1 mon", "interval", Kind.INTERVAL, None),
        ("ARRAY[1, NULL]", "{1,NULL}", "integer[]", Kind.ARRAY, Kind.INTEGER),
        ("ARRAY[1::price]", "{1}", "price[]", Kind.ARRAY, Kind.DECIMAL),
        ("'glad'::mood", "glad", "mood", Kind.TEXT, None),
        ("'1 2'::int2vector", "1 2", "int2vector", Kind.OTHER, None),
        ("(1, 'a')::wide", "(1,a)", "wide", Kind.OTHER, None),
    ],
)
async def test_cells_are_the_servers_text(bare, expression, cell, type_, kind, element):
    rows = await bare.run(f"SELECT {expression} AS v")
    assert (rows.rows, rows.columns) == ([(cell,)], (("v", type_, kind, element),))


async def test_time_zone(database, connect):
    sql = "SELECT '2024-01-01 00:00Z'::timestamptz"
    assert await connect(database.url, time_zone="Europe/Oslo").texts(sql) == [("2024-01-01 01:00:00+01",)]
    assert (await connect(database.url, time_zone="Nowhere").refusal(sql)).code == "invalid_config"


@pytest.mark.parametrize(
    ("value", "literal"),
    [
        (b"\x00\xff", "'\\x00ff'::bytea"),
        (2**70, str(2**70)),
        (float("nan"), "'NaN'::numeric"),
        (datetime(2024, 1, 1, tzinfo=UTC), "'2024-01-01 09:00'::timestamptz"),
        ([1, None, 2**40], f"ARRAY[1, NULL, {2**40}]"),
        ([1, Decimal("1.5")], "ARRAY[1, 1.5]"),
        (['a"b', "c\\", "NULL", "{,}"], "ARRAY['a\"b', 'c\\', 'NULL', '{,}']"),
        ([date(2024, 1, 2)], "ARRAY['2024-01-02'::date]"),
        ([], "'{}'::int[]"),
        (None, "NULL::int"),
    ],
)
async def test_bound_values(bare, value, literal):
    assert await bare.texts(f"SELECT $1 IS NOT DISTINCT FROM {literal}", value) == [("t",)]


@pytest.mark.parametrize(
    ("test", "value"), [("= $1", "7"), ("= $1", 2**40), ("= ANY($1)", [7, 8]), ("= ANY($1)", ["7"])]
)
async def test_bound_values_use_the_index(bare, test, value):
    statement = (await bare.admit(f"SELECT * FROM wide WHERE id {test}", value)).statement
    assert (await bare.engine.plan(statement)).index == "wide_pkey"


async def test_a_nul_does_not_shorten_a_value(bare):
    assert (await bare.refusal("SELECT $1", "north\0east")).code == "invalid_argument"


async def test_huge_cells_of_any_type_are_cut_and_the_others_kept(bare):
    rows = await bare.run(
        "SELECT n, big, big::bytea, ARRAY[big], NULL::int[], '10.0.0.1'::inet, 'a'::char(2), $1 AS n "
        "FROM generate_series(1, 2) n, repeat('x', 3000000) big ORDER BY 1 DESC -- note",
        True,
        characters=20,
    )
    assert rows.rows == [
        (n, "x" * 21, "\\x" + "78" * 9 + "7", "{" + "x" * 20, None, "10.0.0.1", "a ", "t") for n in "21"
    ]
    assert [(column.name, column.type) for column in rows.columns][2:4] == [("big", "bytea"), ("array", "text[]")]


def test_a_huge_cell_takes_little_memory(database):
    program = f"""
import asyncio, resource
from tests.support.bare_engine import BareEngine
async def main():
    bare = BareEngine({database.url!r})
    await bare.run("SELECT 1")
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    ((cell,),) = await bare.texts("SELECT repeat(repeat('x', 1000), 200000);")
    print(len(cell), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / before)
    await bare.engine.close()
asyncio.run(main())"""
    length, growth = subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parents[2]).split()
    assert (int(length), float(growth) < 1.25) == (8001, True)


async def test_a_statement_larger_than_the_sockets_buffer(bare):
    assert await bare.texts("SELECT length($1)", "x" * 20_000_000) == [("20000000",)]


async def test_an_error_past_the_window_is_of_no_account(bare):
    assert await bare.texts("SELECT 1 / (9 - n) FROM generate_series(1, 9) n", rows=1) == [("0",)]


@pytest.mark.parametrize(
    ("sql", "code", "message"),
    [
        ("SELECT secret_nam FROM wide", "unknown_column", 'column "secret_nam" does not exist'),
        ("SELECT 1 = 'a'::text", "query_failed", "operator does not exist: integer = text"),
        ("SELECT x.id FROM wide", "query_failed", 'missing FROM-clause entry for table "x"'),
        ("SELECT 1 / (n - 3) FROM generate_series(1, 5) n", "query_failed", "division by zero"),
        ("SELECT repeat('x', 20000000)::int", "result_too_large", "A value or a row is too large to read."),
        (
            "SELECT * FROM wide FOR UPDATE",
            "write_not_allowed",
            "cannot execute SELECT FOR UPDATE in a read-only transaction",
        ),
        ("COPY wide TO STDOUT", "statement_not_allowed", "The statement does something other than read rows."),
        ("DEALLOCATE ALL", "statement_not_allowed", "The statement does something other than read rows."),
    ],
)
async def test_only_the_primary_message_is_told(bare, sql, code, message):
    refusal = await bare.refusal(sql)
    assert (refusal.code, refusal.message) == (code, message)
    assert "secret_name" not in refusal.hint
    assert await bare.texts("SELECT 1") == [("1",)]


async def test_a_setting_does_not_outlive_its_statement(bare):
    await bare.run("SELECT set_config('standard_conforming_strings', 'off', false)")
    assert await bare.texts("SHOW standard_conforming_strings") == [("on",)]
