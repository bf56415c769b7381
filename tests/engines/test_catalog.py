"""What every engine's catalog holds."""

import pytest

from sqlward.catalog.model import Kind

pytestmark = pytest.mark.anyio

SCHEMA = """
CREATE TABLE seat (hall INTEGER NOT NULL, num INTEGER NOT NULL, PRIMARY KEY (num, hall));
CREATE TABLE "odd ""ticket" (
    id INTEGER PRIMARY KEY, h INTEGER, s INTEGER, price NUMERIC(6, 2) NOT NULL DEFAULT 5 CHECK (price > 1), -- as (x), y
    "Code" VARCHAR(9) UNIQUE, sold DATE, twice INTEGER {generated},
    FOREIGN KEY (s, h) REFERENCES {seat}
);
CREATE INDEX by_code ON "odd ""ticket" ({keys}) {predicate};
CREATE VIEW halls (place) AS SELECT hall FROM seat;
INSERT INTO seat VALUES (1, 1), (1, 2), (2, 1);
"""
RICHEST = {
    "generated": "GENERATED ALWAYS AS (h * 2) STORED",
    "seat": "SEAT",
    "keys": '"Code", lower("Code") DESC',
    "predicate": "WHERE h > 0",
}
PLAINEST = {
    "generated": "GENERATED ALWAYS AS (h * 2)",
    "seat": "seat (num, hall)",
    "keys": '"Code", h',
    "predicate": "",
}


@pytest.fixture
def is_rich(each_server):
    return "partial_indexes" in each_server.features


@pytest.fixture
def bare(make_database, connect, is_rich):
    database = make_database(SCHEMA.format(**RICHEST)) if is_rich else make_database().define(SCHEMA.format(**PLAINEST))
    database.analyze("seat")
    return connect(database.url)


def plain(expression):
    return expression.replace("`", "").strip("()")


async def test_columns(bare):
    ticket = await bare.table('odd "ticket')
    assert [(column.name.lower(), column.kind) for column in ticket.columns] == [
        ("id", Kind.INTEGER),
        ("h", Kind.INTEGER),
        ("s", Kind.INTEGER),
        ("price", Kind.DECIMAL),
        ("code", Kind.TEXT),
        ("sold", Kind.DATE),
        ("twice", Kind.INTEGER),
    ]


@pytest.mark.needs("keys", "generated_columns")
async def test_defaults_and_checks(bare):
    ticket = await bare.table('odd "ticket')
    assert [column.name for column in ticket.columns if not column.nullable] == ["id", "price"]
    assert float(ticket.column("price").default) == 5
    assert (plain(ticket.column("twice").generated), ticket.column("twice").default) == ("h * 2", None)
    assert [plain(check)[:9] for check in ticket.checks] == ["price > 1"]


@pytest.mark.needs("keys")
async def test_keys_and_indexes(bare, is_rich):
    seat, ticket = await bare.table("seat"), await bare.table('odd "ticket')
    assert (seat.primary_key, seat.row_estimate) == (("num", "hall"), 3)
    (key,) = ticket.foreign_keys
    assert (key.columns, key.target, key.target_columns) == (("s", "h"), seat.key, ("num", "hall"))
    indexes = {(index.columns, index.unique, index.predicate) for index in ticket.indexes if not index.primary}
    lowered = 'lower("Code"::text)' if bare.engine.dialect.title == "PostgreSQL" else 'lower("Code")'
    assert indexes - {(key.columns, False, None)} == {
        (("Code",), True, None),
        (("Code", lowered), False, "h > 0") if is_rich else (("Code", "h"), False, None),
    }


async def test_a_views_definition_is_its_query(bare):
    view = await bare.table("halls")
    assert (view.kind, [column.name for column in view.columns], view.pseudo_columns) == ("view", ["place"], ())
    assert await bare.texts(f"SELECT count(*) FROM ({view.definition}) v") == [("3",)]


async def test_pseudo_columns_can_be_read(bare):
    names = (await bare.table("seat")).pseudo_columns
    assert len((await bare.run(f"SELECT {', '.join(['hall', *names])} FROM seat")).rows) == 3


async def test_the_engines_own_tables_are_marked(bare):
    catalog = await bare.load()
    own = {key.name for key, table in catalog.tables.items() if not table.system and key.schema in catalog.search_path}
    assert own == {"seat", 'odd "ticket', "halls"}
    assert any(table.system and table.columns for table in catalog.tables.values())
    assert {routine.origin for routine in catalog.routines.get("abs", ())} <= {"builtin"}
    assert {routine.volatility for routine in catalog.routines.get("random", ())} <= {"volatile"}
