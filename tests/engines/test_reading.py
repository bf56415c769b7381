"""What every engine does with a read."""

import asyncio
from datetime import date, datetime
from decimal import Decimal

import pytest

from sqlward.errors import Refusal
from tests.support.bare_engine import COUNTING, COUNTLESS, ENDLESS, numbers

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("window", "ids", "truncated"),
    [
        ({"rows": 2}, "12", True),
        ({"rows": 4}, "1234", True),
        ({"rows": 5}, "12345", False),
        ({"rows": 2, "offset": 2}, "34", True),
        ({"rows": 2, "offset": 3}, "45", False),
        ({"rows": 2, "offset": 9}, "", False),
    ],
)
async def test_window(bare, window, ids, truncated):
    for _ in range(2):  # a warm engine may take another path
        rows = await bare.run("SELECT id FROM fruit ORDER BY id", **window)
        assert ("".join(str(row[0]) for row in rows.rows), rows.truncated) == (ids, truncated)
        assert [column.name for column in rows.columns] == ["id"]


async def test_a_result_with_no_end_in_sight_is_stopped(bare):
    for offset in (0, 500):
        rows = await bare.run(COUNTLESS, rows=3, offset=offset)
        assert (len(rows.rows), rows.truncated) == (3, True)
        assert await bare.texts("SELECT count(*) FROM fruit") == [("5",)]


@pytest.mark.needs("recursion")
async def test_an_endless_result_is_stopped_and_the_next_statement_is_not(bare):
    for offset in range(0, 2000, 100):
        assert await bare.texts(COUNTING, rows=1, offset=offset) == [(str(offset + 1),)]
        assert await bare.texts("SELECT count(*) FROM fruit") == [("5",)]


async def test_reading_stops_when_the_characters_are_long_spent(bare):
    rows = await bare.run(f"SELECT '{'x' * 500}' FROM ({COUNTLESS}) n", rows=1000, characters=1000)
    assert rows.truncated
    assert 2 <= len(rows.rows) < 1000


async def test_a_long_cell_is_cut_one_past_the_window(bare):
    rows = await bare.run("SELECT $1, 'next'", "é" * 300_000, characters=50)
    assert (rows.rows, rows.truncated) == ([("é" * 51, "next")], False)


async def test_columns_of_one_name_stay_apart(bare):
    rows = await bare.run("SELECT a.label, b.label FROM fruit a JOIN fruit b ON b.id = a.id + 1 WHERE a.id = 1")
    assert ([column.name for column in rows.columns], rows.rows) == (["label", "label"], [("fig", "kiwi")])


async def test_null_and_its_lookalikes(bare):
    assert await bare.texts("SELECT NULL, '', 'NULL', 9007199254740993") == [(None, "", "NULL", "9007199254740993")]


@pytest.mark.parametrize(
    ("column", "literal", "value"),
    [
        ("TEXT", "'it''s \\ 100% 华东'", "it's \\ 100% 华东"),
        ("BIGINT", "9007199254740993", 9007199254740993),
        pytest.param("INTEGER", "7", "7", marks=pytest.mark.needs("loose_text")),
        ("NUMERIC(6, 2)", "30.30", Decimal("30.30")),
        ("NUMERIC(6, 2)", "0.1", 0.1),
        ("DOUBLE PRECISION", "1e-7", 1e-7),
        ("BOOLEAN", "TRUE", True),
        ("DATE", "'2024-02-29'", date(2024, 2, 29)),
        ("TIMESTAMP", "'2024-02-29 10:00:01'", datetime(2024, 2, 29, 10, 0, 1)),
    ],
)
async def test_a_bound_value_equals_its_literal(make_database, connect, column, literal, value):
    database = make_database().define(f"CREATE TABLE t (v {column}); INSERT INTO t VALUES ({literal}), (NULL)")
    sql = "SELECT count(*) FROM t WHERE v = $2 AND 'a' LIKE '%a%' AND 1 = $1 AND v = $2"
    assert await connect(database.url).texts(sql, 1, value) == [("1",)]


@pytest.mark.parametrize(
    ("sql", "code", "name"),
    [
        ("SELECT nope FROM fruit", "unknown_column", "nope"),
        ("SELECT f.nope FROM fruit f", "unknown_column", "nope"),
        ("SELECT 1 FROM fruit a JOIN fruit b USING (nope)", "unknown_column", "nope"),
        ("SELECT 1 FROM nope", "unknown_table", "nope"),
        ("SELECT nope(1)", "unknown_function", "nope"),
        ("SELECT FROM WHERE", "syntax_error", None),
        ("SELECT id FROM fruit a, fruit b", "query_failed", None),
        ("SELECT 1 \0 FROM fruit", "invalid_argument", None),
        ("SELECT '\ud800'", "invalid_argument", None),
    ],
)
async def test_errors(bare, sql, code, name):
    refusal = await bare.refusal(sql)
    assert (refusal.code, refusal.details.get("name")) == (code, name)
    with pytest.raises(Refusal) as streamed:
        await bare.stream(sql)
    assert streamed.value.code == code
    assert await bare.texts("SELECT 1") == [("1",)]


async def test_timeout(bare):
    await bare.run("SELECT 1")
    assert (await bare.refusal(ENDLESS, timeout=0.05)).code == "timeout"
    assert await bare.texts("SELECT 1", timeout=10) == [("1",)]


async def test_skipping_rows_has_a_deadline_too(bare):
    assert (await bare.refusal(COUNTLESS, offset=10**12, timeout=0.05)).code == "timeout"


async def test_cancelling_at_any_moment_frees_the_connection(bare):
    await bare.run("SELECT 1")
    for delay in (0, 0, 0.0001, 0.001, 0.003, 0.02):
        call = asyncio.create_task(bare.run(ENDLESS))
        await asyncio.sleep(delay)
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call
        assert await bare.texts("SELECT 2", timeout=10) == [("2",)]


async def test_waiting_for_a_connection_counts_against_the_deadline(bare):
    await bare.load()
    holder = asyncio.create_task(bare.run(ENDLESS))
    await asyncio.sleep(0.02)
    refusal = await bare.refusal(ENDLESS, timeout=0.02)
    holder.cancel()
    assert (refusal.code, "busy" in refusal.message) == ("timeout", True)


async def test_many_callers_get_their_own_answers(database, connect):
    bare = connect(database.url, pool_size=3)
    await bare.load()
    statements = [f"SELECT 1 + {n} FROM ({numbers(6)}) n" if n % 7 == 0 else f"SELECT 1 + {n}" for n in range(200)]
    calls = [asyncio.create_task(bare.texts(sql, rows=1, timeout=250)) for sql in statements]
    for call in calls[::5]:
        await asyncio.sleep(0)
        call.cancel()
    await asyncio.wait(calls)
    assert all(call.result() == [(str(n + 1),)] for n, call in enumerate(calls) if n % 5)


@pytest.mark.parametrize(("total", "truncated"), [(0, False), (1000, False), (3072, False), (3073, True)])
async def test_stream(bare, total, truncated):
    batches = await bare.stream(
        f"SELECT i + 1 AS i, '{'x' * 50}' AS x FROM ({numbers(4)}) n WHERE i < {total} ORDER BY 1",
        rows=3072,
        characters=5,
    )
    assert [(int(i), x) for batch in batches for i, x in batch.rows] == [
        (i + 1, "x" * 50) for i in range(min(total, 3072))
    ]
    assert [batch.truncated for batch in batches] == [False] * (len(batches) - 1) + [truncated]
    assert [column.name for column in batches[0].columns] == ["i", "x"]


async def test_a_stream_left_early_frees_its_connection_and_locks(bare, database):
    batches = bare.engine.stream(
        await bare.admit(f"SELECT i, (SELECT min(id) FROM fruit) FROM ({COUNTLESS}) n", rows=10**9)
    )
    await anext(batches)
    await asyncio.sleep(0.02)
    await anext(batches)
    await batches.aclose()
    assert await bare.texts("SELECT count(*) FROM fruit", timeout=10) == [("5",)]
    database.execute("DROP TABLE fruit")


def _leaves(step):
    return [leaf for child in step.children for leaf in _leaves(child)] or [step]


@pytest.mark.parametrize(
    ("condition", "full_scan"),
    [pytest.param("f.id = $1", False, marks=pytest.mark.needs("indexes")), ("length(f.label) = $1", True)],
)
async def test_plan(bare, condition, full_scan):
    admitted = await bare.admit(f"SELECT * FROM fruit f WHERE {condition}", 4)
    (step,) = _leaves(await bare.engine.plan(admitted.statement))
    assert (step.table.name, step.full_scan) == ("fruit", full_scan)


async def test_statistics(bare, database):
    database.analyze("fruit")
    fruit = await bare.table("fruit")
    figures = (await bare.engine.statistics([fruit]))[fruit.key]
    assert figures["rows"] >= 5
    assert figures.get("size_bytes", 1) > 0
