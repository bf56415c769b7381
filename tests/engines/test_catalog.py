"""What every engine's catalog holds."""

import pytest

from sqlward.catalog.model import Kind

pytestmark = pytest.mark.anyio

SCHEMA = """
CREATE TABLE seat (hall INTEGER NOT NULL, num INTEGER NOT NULL, PRIMARY KEY (num, hall));
CREATE TABLE "odd ""ticket" (
    id INTEGER PRIMARY KEY, h INTEGER, s INTEGER, price NUMERIC(6, 2) NOT NULL DEFAULT 5 CHECK (price > 1), -- as (x), y
    "Code" TEXT UNIQUE, sold DATE, twice INTEGER GENERATED ALWAYS AS (h * 2) STORED,
    FOREIGN KEY (s, h) REFERENCES SEAT
);
CREATE INDEX by_code ON "odd ""ticket" ("Code", lower("Code") DESC) WHERE h > 0;
CREATE VIEW halls (place) AS SELECT hall FROM seat;
INSERT INTO seat VALUES (1, 1), (1, 2), (2, 1);
ANALYZE;
"""


@pytest.fixture
def bare(make_database, connect):
    return connect(make_database(SCHEMA).url)


async def test_columns(bare):
    ticket = await bare.table('odd "ticket')
    assert [(column.name, column.kind, column.nullable) for column in ticket.columns] == [
        ("id", Kind.INTEGER, False),
        ("h", Kind.INTEGER, True),
        ("s", Kind.INTEGER, True),
        ("price", Kind.DECIMAL, False),
        ("Code", Kind.TEXT, True),
        ("sold", Kind.DATE, True),
        ("twice", Kind.INTEGER, True),
    ]
    assert ticket.column("price").default == "5"
    assert (ticket.column("twice").generated.strip("()"), ticket.column("twice").default) == ("h * 2", None)
    assert [check[:9] for check in ticket.checks] == ["price > 1"]


async def test_keys_and_indexes(bare):
    seat, ticket = await bare.table("seat"), await bare.table('odd "ticket')
    assert (seat.primary_key, seat.row_estimate) == (("num", "hall"), 3)
    (key,) = ticket.foreign_keys
    assert (key.columns, key.target, key.target_columns) == (("s", "h"), seat.key, ("num", "hall"))
    assert {(index.columns, index.unique, index.predicate) for index in ticket.indexes if not index.primary} == {
        (("Code",), True, None),
        (("Code", 'lower("Code")'), False, "h > 0"),
    }


async def test_a_views_definition_is_its_query(bare):
    view = await bare.table("halls")
    assert (view.kind, [column.name for column in view.columns], view.pseudo_columns) == ("view", ["place"], ())
    assert await bare.texts(f"SELECT count(*) FROM ({view.definition}) v") == [("3",)]


async def test_pseudo_columns_can_be_read(bare):
    names = (await bare.table("seat")).pseudo_columns
    assert len((await bare.run(f"SELECT {', '.join(names)} FROM seat")).rows) == 3


async def test_the_engines_own_tables_and_functions_are_marked(bare):
    catalog = await bare.load()
    assert {key.name for key, table in catalog.tables.items() if not table.system} == {"seat", 'odd "ticket', "halls"}
    assert any(table.system and table.columns for table in catalog.tables.values())
    assert {(routine.origin, routine.volatility) for routine in catalog.routines["random"]} == {("builtin", "volatile")}
