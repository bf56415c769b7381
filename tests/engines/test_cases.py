"""Faults that users of other database servers reported, tried along the whole road."""

import asyncio
import json

import pytest

from sqlward import Gateway
from sqlward.config.models import Config
from tests.support.bare_engine import ENDLESS, eventually
from tests.support.needs import free_port

pytestmark = pytest.mark.anyio


async def ask(url, sql, **arguments):
    """The envelope, as read by a parser that has only doubles."""
    async with Gateway(url) as gateway:
        reply = await gateway.acall("execute_sql", sql=sql, format="json", **arguments)
    return json.loads(reply.text, parse_int=float)


@pytest.mark.parametrize(
    ("sql", "data"),
    [
        ("SELECT 9007199254740993 AS n", [{"n": "9007199254740993"}]),
        ("SELECT NULL AS a, '' AS b, 'NULL' AS c", [{"a": None, "b": "", "c": "NULL"}]),
        (
            "SELECT a.label, b.label FROM fruit a JOIN fruit b ON b.id = a.id + 1 WHERE a.id = 1",
            [{"label": "fig", "label_2": "kiwi"}],
        ),
        ("SELECT id FROM fruit WHERE label LIKE '%i%' AND id % 2 = 1 ORDER BY id", [{"id": 1}, {"id": 3}]),
        ("SELECT id FROM fruit WHERE id > 5; -- none", []),
    ],
)
async def test_values(database, sql, data):
    assert (await ask(database.url, sql))["data"] == data


async def test_a_bare_list_of_values(database):
    sql = "VALUES ROW(1)" if database.engine == "mysql" else "VALUES (1)"
    assert [list(row.values()) for row in (await ask(database.url, sql))["data"]] == [[1]]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("'00000000-0000-4000-8000-0000000000ab'::uuid", "00000000-0000-4000-8000-0000000000ab"),
        ("12345678901234567.89::numeric", "12345678901234567.89"),
        ("decode('00ff', 'hex')", "\\x00ff"),
        ("interval '1 month'", "1 mon"),
        ("ARRAY[1, NULL]", [1, None]),
        ("TIMESTAMPTZ '2024-01-01 00:00+00' AT TIME ZONE 'Asia/Tokyo'", "2024-01-01T09:00:00"),
        ("percentile_cont(0.5) WITHIN GROUP (ORDER BY id)", 3),
    ],
)
async def test_postgres_values(pg, expression, value):
    assert (await ask(pg.url, f"SELECT {expression} AS v FROM fruit", limit=1))["data"] == [{"v": value}]


@pytest.mark.parametrize(
    "sql",
    [
        "/* weekly */ WITH f AS (SELECT id FROM fruit LIMIT 4) SELECT id FROM f",
        "SELECT id FROM fruit UNION ALL SELECT id FROM fruit -- LIMIT 1",
    ],
)
async def test_every_statement_is_capped(database, sql):
    answer = await ask(database.url, sql, limit=2)
    assert (answer["row_count"], answer["truncated"]) == (2, True)


async def test_a_huge_cell_gives_a_short_answer(pg):
    async with Gateway(pg.url) as gateway:
        reply = await gateway.acall("execute_sql", sql="SELECT repeat('x', 20000000); -- the end")
    assert (reply.success, len(reply.text) < 9000) == (True, True)


@pytest.mark.parametrize(
    ("sql", "code"),
    [
        ("SELECT 1; COMMIT; DELETE FROM fruit WHERE id = 5", "multiple_statements"),
        (
            "WITH one(n) AS (VALUES (1)) UPDATE fruit SET label = 'x' WHERE id IN (SELECT n FROM one)",
            "write_not_allowed",
        ),
    ],
)
async def test_writes_are_refused(database, sql, code):
    before = database.query("SELECT * FROM fruit")
    assert (await ask(database.url, sql))["error"]["code"] == code
    assert database.query("SELECT * FROM fruit") == before


async def test_a_secret_column_added_later_is_masked_at_once(database):
    async with Gateway(database.url) as gateway:
        for _ in range(2):
            await gateway.acall("execute_sql", sql="SELECT * FROM fruit")
        database.execute("ALTER TABLE fruit ADD COLUMN password VARCHAR(9)")
        database.execute("INSERT INTO fruit VALUES (6, 'x', 'hunter2')")
        reply = await gateway.acall("execute_sql", sql="SELECT * FROM fruit")
    assert {row["password"] for row in reply.data} == {"[REDACTED]"}


async def test_a_password_with_special_characters_reaches_no_log(pg, caplog):
    caplog.set_level("DEBUG")
    name, url = pg.create_login(password="a@b#c/d%")
    for address, password, success in (
        (url, None, True),
        (pg.server.url(pg.name, name), "a@b#c/d%", True),
        (url, "b#c", False),
    ):
        async with Gateway(config=Config(databases={"shop": {"url": address, "password": password}})) as gateway:
            reply = await gateway.acall("execute_sql", sql="SELECT 1")
        assert reply.success == success
        assert "b#c" not in reply.text + caplog.text


async def test_behind_a_pooler(pg, pgbouncer):
    async def client():
        async with Gateway(pgbouncer.url(pg)) as gateway:
            return [
                (await gateway.acall("execute_sql", sql="SELECT label FROM fruit WHERE id = 2")).data for _ in range(10)
            ]

    assert await asyncio.gather(*(client() for _ in range(4))) == [[[{"label": "kiwi"}]] * 10] * 4


async def test_a_cancelled_call_leaves_no_query_running(pg):
    def running():
        return pg.query("SELECT 1 FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'SELECT count(*)%'")[1]

    async with Gateway(pg.url) as gateway:
        call = asyncio.create_task(gateway.acall("execute_sql", sql=ENDLESS))
        await eventually(running)
        call.cancel()
        await eventually(lambda: not running())


async def test_one_database_that_is_down_does_not_stop_the_others(database):
    urls = {"up": {"url": database.url}, "down": {"url": f"postgresql://127.0.0.1:{free_port()}/down"}}
    async with Gateway(config=Config(databases=urls)) as gateway:
        await gateway.validate()
        down, up = [await gateway.acall("execute_sql", sql="SELECT 1", database=name) for name in ("down", "up")]
    assert (down.refusal.code, up.success) == ("database_unavailable", True)
