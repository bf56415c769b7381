"""Every engine notices that the schema has changed under a verdict."""

import pytest

from sqlward.engines.base import StaleCatalog
from tests.support.bare_engine import COUNTLESS

pytestmark = pytest.mark.anyio

NAMES = frozenset({"fruit", "early", "unborn"})


@pytest.mark.parametrize("busy", [False, pytest.param(True, marks=pytest.mark.needs("updates"))])
@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE fruit ADD COLUMN password VARCHAR(9)",
        "ALTER TABLE fruit RENAME COLUMN label TO password",
        "ALTER TABLE fruit RENAME TO other; CREATE TABLE fruit (id INT)",
        "DROP VIEW early; CREATE VIEW early AS SELECT id + 1 AS id FROM fruit",
        "CREATE TABLE unborn (id INT)",
    ],
)
async def test_a_change_voids_rows_and_errors(bare, database, change, busy):
    database.execute("CREATE VIEW early AS SELECT id FROM fruit")
    for _ in range(3):
        await bare.run("SELECT * FROM fruit", names=NAMES)
        if busy:
            database.execute("UPDATE fruit SET id = id + 10")
    database.execute(change)
    for sql in ("SELECT * FROM fruit", "SELECT * FROM fruit", "SELECT nope FROM fruit", COUNTLESS):
        for read in (bare.run, bare.stream):
            with pytest.raises(StaleCatalog):
                await read(sql, names=NAMES)
    assert not await bare.engine.is_current(bare.catalog, NAMES)
    assert not await bare.engine.is_current(bare.catalog, None)
    await bare.load()
    assert await bare.texts("SELECT 1", names=NAMES) == [("1",)]


async def test_new_rows_are_seen_and_are_no_change_of_schema(bare, database):
    for number in range(6, 9):
        await bare.run("SELECT 1")
        database.execute(f"INSERT INTO fruit VALUES ({number}, 'new')")
        assert await bare.texts("SELECT max(id) FROM fruit") == [(str(number),)]
        assert await bare.engine.is_current(bare.catalog, None)
        assert await bare.engine.is_current(bare.catalog, NAMES)


async def test_odd_names_match_nothing(bare, database):
    await bare.load()
    database.execute("INSERT INTO fruit VALUES (6, 'new')")
    assert await bare.texts("SELECT 1", names=['a"b', "c\\", "{,}", "NULL", "", "é" * 80]) == [("1",)]
