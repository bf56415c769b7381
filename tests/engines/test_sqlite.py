"""What is particular to SQLite: files, virtual tables and the authorizer."""

import asyncio
import shutil
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from urllib.parse import quote

import pytest

from sqlward.engines.base import StaleCatalog
from sqlward.errors import Refusal
from tests.support.bare_engine import ENDLESS
from tests.support.samples import FRUIT

pytestmark = pytest.mark.anyio

VIRTUAL = """
CREATE VIRTUAL TABLE notes USING fts5(body); INSERT INTO notes VALUES ('ripe figs');
CREATE VIRTUAL TABLE old_notes USING fts4(body); INSERT INTO old_notes VALUES ('ripe figs');
CREATE VIRTUAL TABLE boxes USING rtree(id, low, high); INSERT INTO boxes VALUES (1, 0, 5);
"""


@pytest.fixture
def database(sqlite):
    return sqlite.create_database(FRUIT + VIRTUAL)


@pytest.mark.parametrize("form", ["{path}", "sqlite:///{quoted}", "sqlite://{quoted}", "file:{quoted}?mode=rwc"])
async def test_paths_with_odd_characters(database, connect, tmp_path, form):
    path = shutil.copy(database.url, tmp_path / "a b?mode=rw#%41 华.db")
    assert await connect(form.format(path=path, quoted=quote(str(path)))).texts("SELECT min(id) FROM fruit") == [("1",)]


@pytest.mark.parametrize(("content", "reason"), [(None, "does not exist"), ("a,b\n" * 99, "not a SQLite database")])
async def test_a_bad_file_is_left_alone_and_tried_again(database, connect, tmp_path, content, reason):
    path = tmp_path / "shop.db"
    if content:
        path.write_text(content)
    bare = connect(path)
    with pytest.raises(Refusal, match=reason) as caught:
        await bare.load()
    assert caught.value.code == "database_unavailable"
    assert [file.read_text() for file in tmp_path.iterdir()] == ([content] if content else [])
    shutil.copy(database.url, path)
    assert await bare.texts("SELECT min(id) FROM fruit") == [("1",)]


@pytest.mark.parametrize("put", [shutil.move, shutil.copyfile])
async def test_a_replaced_file_is_noticed(sqlite, connect, put):
    first, second, third = (
        sqlite.create_database(f"CREATE TABLE t ({column}); INSERT INTO t VALUES ({value})")
        for column, value in (("a", 1), ("a", 2), ("password", 3))
    )
    bare = connect(first.url)
    assert [await bare.texts("SELECT * FROM t") for _ in range(2)] == [[("1",)]] * 2
    put(second.url, first.url)
    assert await bare.texts("SELECT * FROM t") == [("2",)]
    put(third.url, first.url)
    with pytest.raises(StaleCatalog):
        await bare.run("SELECT * FROM t")


async def test_a_write_ahead_log_is_read_while_its_writer_works(bare, database):
    with closing(sqlite3.connect(database.url, isolation_level=None)) as writer:
        writer.execute("PRAGMA journal_mode = WAL")
        for number in (6, 7):
            writer.executescript(f"INSERT INTO fruit VALUES ({number}, 'x'); BEGIN; DELETE FROM fruit")
            assert await bare.texts("SELECT max(id) FROM fruit") == [(str(number),)]
            writer.execute("ROLLBACK")
        writer.execute("ALTER TABLE fruit ADD password")
        with pytest.raises(StaleCatalog):
            await bare.run("SELECT * FROM fruit")


async def test_a_writers_lock_is_waited_for_off_the_loop(bare, database):
    await bare.run("SELECT 1")
    with closing(sqlite3.connect(database.url, isolation_level=None)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        asyncio.get_running_loop().call_later(0.05, writer.rollback)
        assert await bare.texts("SELECT min(id) FROM fruit") == [("1",)]


async def test_a_lookup_needs_no_thread(bare):
    await bare.run("SELECT 1")
    holder = asyncio.create_task(bare.run(ENDLESS))  # of the only one
    await asyncio.sleep(0.02)
    lookups = [bare.texts("SELECT label FROM fruit WHERE id = 2", timeout=0.1) for _ in range(5)]
    assert [("kiwi",)] in await asyncio.gather(*lookups, return_exceptions=True)
    holder.cancel()


@pytest.mark.parametrize(
    ("sql", "cell"),
    [
        ("SELECT highlight(notes, 0, '[', ']') FROM notes WHERE notes MATCH 'figs' ORDER BY rank", "ripe [figs]"),
        ("SELECT body FROM old_notes WHERE old_notes MATCH 'figs'", "ripe figs"),
        ("SELECT id FROM boxes WHERE low < 1", 1),
        ("SELECT sum(value) FROM json_each('[1, 2]')", 3),
        ("SELECT name FROM pragma_table_info('fruit') WHERE pk", "id"),
        ("SELECT CAST(x'61ff' AS TEXT)", "a\\xff"),
        ("SELECT x'00ff'", b"\x00\xff"),
        ("SELECT 0.1 + 0.2", 0.30000000000000004),
        ("SELECT zeroblob(50000000)", bytes(8001)),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_reads(bare, sql, cell):
    assert [(await bare.run(sql)).rows for _ in range(2)] == [[(cell,)]] * 2


@pytest.mark.parametrize(
    ("sql", "code"),
    [
        ("ATTACH '{folder}/new.db' AS new", "statement_not_allowed"),
        ("VACUUM INTO '{folder}/copy.db'", "statement_not_allowed"),
        ("PRAGMA query_only = OFF", "statement_not_allowed"),
        ("PRAGMA journal_mode = WAL", "statement_not_allowed"),
        ("PRAGMA schema_version = 9", "statement_not_allowed"),
        ("SELECT sql FROM sqlite_stmt", "statement_not_allowed"),
        ("SELECT load_extension('{folder}/none')", "function_not_allowed"),
        ("SELECT FTS3_TOKENIZER('simple')", "function_not_allowed"),
        ("DELETE FROM boxes_node", "write_not_allowed"),
        ("DELETE FROM sqlite_master", "write_not_allowed"),
        ("SELECT zeroblob(500000000)", "result_too_large"),
    ],
)
async def test_refusals(bare, database, tmp_path, sql, code):
    before = Path(database.url).read_bytes()  # noqa: ASYNC240
    await bare.run("SELECT 1")
    assert (await bare.refusal(sql.format(folder=tmp_path))).code == code
    assert (list(tmp_path.iterdir()), Path(database.url).read_bytes()) == ([], before)  # noqa: ASYNC240


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        (Decimal("7"), 7),
        (Decimal("0.10"), 0.1),
        (Decimal("1.00000000000000000001"), "1.00000000000000000001"),
        (2**70, str(2**70)),
    ],
)
async def test_a_bound_number_loses_no_digit(bare, value, cell):
    assert (await bare.run("SELECT $1", value)).rows == [(cell,)]


async def test_virtual_tables_and_their_stores(bare):
    notes, store = await bare.table("notes"), await bare.table("notes_content")
    assert (notes.kind, notes.definition, notes.pseudo_columns[:3]) == (
        "virtual table",
        "fts5(body)",
        ("notes", "rank", "rowid"),
    )
    assert (store.parents, store.is_part) == ((notes.key,), True)
    whole = {key.name for key, table in bare.catalog.tables.items() if not table.is_part and not table.system}
    assert whole == {"fruit", "notes", "old_notes", "boxes"}


async def test_odd_schemas(sqlite, connect):
    database = sqlite.create_database("""
        CREATE TABLE gone (a); CREATE VIEW broken AS SELECT a FROM gone; DROP TABLE gone;
        CREATE VIEW "as" /* as */ ([as]) AS WITH c AS (SELECT 1) SELECT * FROM c;
        CREATE TABLE keyed (K TEXT PRIMARY KEY, lost REFERENCES gone (a)) WITHOUT ROWID;
        CREATE TABLE child (RowId INT, k REFERENCES KEYED (k));
        CREATE TABLE sparse (id INTEGER PRIMARY KEY AUTOINCREMENT); INSERT INTO sparse VALUES (1), (1e15);
        CREATE TABLE big AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 2500) SELECT i FROM n;
    """)
    table = connect(database.url).table
    assert (await table("broken")).columns == ()
    assert (await table("as")).definition == "WITH c AS (SELECT 1) SELECT * FROM c"
    assert ((await table("keyed")).pseudo_columns, (await table("keyed")).foreign_keys) == ((), ())
    assert (await table("child")).pseudo_columns == ("oid", "_rowid_")
    assert (await table("child")).foreign_keys[0].target_columns == ("K",)
    assert ((await table("sparse")).row_estimate, (await table("big")).row_estimate) == (2, 2500)
    assert (await table("sqlite_sequence")).system


async def test_old_row_estimates_lapse_once_the_data_has_changed(bare, database, monkeypatch):
    monkeypatch.setattr("sqlward.engines.sqlite.engine._ESTIMATE_SECONDS", 0)
    catalog = await bare.load()
    assert await bare.engine.is_current(catalog, None)
    database.execute("INSERT INTO fruit SELECT id + 5, zeroblob(5000) FROM fruit")
    assert not await bare.engine.is_current(catalog, None)
    assert await bare.engine.is_current(catalog, frozenset({"fruit"}))
