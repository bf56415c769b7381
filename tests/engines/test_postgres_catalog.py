"""What only PostgreSQL's catalog holds, and the changes that make it stale."""

import pytest

from sqlward.catalog.model import Kind
from sqlward.engines.base import StaleCatalog

pytestmark = pytest.mark.anyio

SCHEMA = """
CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN feeling AS mood;
CREATE TABLE hit (y int PRIMARY KEY, doc json, docs json[], tag varchar, m feeling) PARTITION BY LIST (y);
CREATE TABLE hit_1 PARTITION OF hit FOR VALUES IN (1);
CREATE TABLE hit_2 PARTITION OF hit FOR VALUES IN (2) PARTITION BY LIST (y);
CREATE TABLE hit_2a PARTITION OF hit_2 DEFAULT;
CREATE SCHEMA depot; CREATE TABLE depot.fruit (crate int REFERENCES hit, id serial);
CREATE TABLE heir () INHERITS (depot.fruit); CREATE TABLE twin (LIKE fruit);
CREATE VIEW early AS SELECT id FROM fruit WHERE id < 3; COMMENT ON VIEW early IS 'first harvest';
COMMENT ON COLUMN fruit.label IS 'its name';
CREATE FUNCTION plus(a int, b int DEFAULT abs(-1)) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT a + b';
CREATE FUNCTION pg_catalog.planted() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
CREATE AGGREGATE total(int) (sfunc = plus, stype = int);
CREATE OPERATOR @+ (leftarg = int, rightarg = int, function = plus);
CREATE FUNCTION to_mood(int) RETURNS mood LANGUAGE sql AS $$SELECT 'sad'::mood$$;
CREATE CAST (int AS mood) WITH FUNCTION to_mood;
INSERT INTO hit VALUES (1), (2); ANALYZE;
"""


@pytest.fixture
def database(pg):
    pg.execute(SCHEMA)
    return pg


async def test_tables(bare):
    hit, part, heir, depot = [await bare.table(name) for name in ("hit", "hit_2a", "heir", "depot.fruit")]
    assert (hit.kind, hit.partition_key, hit.row_estimate, hit.is_part) == ("partitioned table", "LIST (y)", 2, False)
    assert (part.is_part, part.parents, heir.is_part, heir.parents) == (
        True,
        (("public", "hit_2"),),
        False,
        (depot.key,),
    )
    assert [key.target for key in depot.foreign_keys] == [hit.key]
    assert depot.column("id").default == "nextval('depot.fruit_id_seq'::regclass)"
    assert [column.name for column in hit.columns if not column.groupable] == ["doc", "docs"]
    assert (hit.column("m").kind, hit.column("m").enum_values) == (Kind.TEXT, ("sad", "glad"))
    assert (await bare.table("early")).comment == "first harvest"
    assert (await bare.table("fruit")).column("label").comment == "its name"
    assert (await bare.table("information_schema.columns")).system
    assert {"mood", "_int4", "feeling", "hit", "_hit"} & bare.catalog.types == {"mood", "_int4", "feeling"}
    assert (await bare.engine.statistics([hit]))[hit.key]["size_bytes"] > 0


async def test_routines(bare):
    routines = {name: overloads[0] for name, overloads in (await bare.load()).routines.items()}
    plus = routines["plus"]
    assert (plus.origin, plus.volatility, plus.body, plus.defaults[:4]) == ("user", "immutable", "SELECT a + b", "abs(")
    assert (routines["planted"].origin, routines["planted"].language) == ("user", "plpgsql")
    assert [routines[name].calls for name in ("total", "@+", "mood")] == [("plus",), ("plus",), ("to_mood",)]


async def test_a_standard_function_body(bare, pg):
    if int(pg.query("SHOW server_version_num")[1][0][0]) < 140000:
        pytest.skip("PostgreSQL 13 has none")
    pg.execute("CREATE FUNCTION one() RETURNS int RETURN 1")
    assert (await bare.load()).routines["one"][0].body == "RETURN 1"


@pytest.mark.parametrize(
    ("path", "own"), [("''", False), ("public, pg_temp", False), ("depot, public", True), ('"$user"', True)]
)
async def test_a_functions_own_search_path(bare, pg, path, own):
    pg.execute(f"ALTER FUNCTION plus SET search_path = {path}")
    assert (await bare.load()).routines["plus"][0].own_search_path == own


async def test_grants(database, connect):
    name, url = database.create_login()
    database.execute(f"GRANT SELECT ON early, depot.fruit TO {name}; GRANT SELECT (id) ON fruit, heir TO {name}")
    database.execute(f"GRANT SELECT (crate) ON heir TO {name}")
    bare = connect(url)
    tables = (await bare.load()).tables.values()
    assert {table.name for table in tables if table.granted and not table.system} == {"early", "heir"}
    assert (await bare.refusal("SELECT * FROM fruit")).code == "permission_denied"


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ("CREATE OR REPLACE VIEW early AS SELECT length(label) AS id FROM fruit", "early"),
        ("CREATE OR REPLACE FUNCTION plus(a int, b int DEFAULT 1) RETURNS int LANGUAGE sql AS 'SELECT 0'", "plus"),
        ("CREATE FUNCTION lower(int) RETURNS int LANGUAGE sql AS 'SELECT 0'", "lower"),
        ("CREATE OPERATOR @@@ (leftarg = int, rightarg = int, function = plus)", "@@@"),
        ("ALTER TABLE twin INHERIT fruit", "twin"),
        ("ALTER TABLE hit DETACH PARTITION hit_1", "hit"),
        ("ALTER SCHEMA depot RENAME TO store", "fruit"),
        (f"CREATE TABLE {'n' * 70} ()", "n" * 70),
    ],
)
async def test_a_change_voids_the_verdicts_on_its_name_alone(bare, pg, change, name):
    await bare.load()
    pg.execute(change)
    assert await bare.texts("SELECT 1", names=["total"]) == [("1",)]
    with pytest.raises(StaleCatalog):
        await bare.run("SELECT 1", names=["total", name])


@pytest.mark.parametrize(
    ("change", "current"),
    [
        ("COMMENT ON TABLE fruit IS 'new'", False),
        ("CREATE INDEX ON fruit (label)", False),
        ("ALTER TABLE fruit ADD CHECK (id > 0)", False),
        ("ALTER TABLE fruit ALTER label SET DEFAULT 'x'", False),
        ("ALTER TYPE mood ADD VALUE 'calm'", False),
        ("DROP CAST (int AS mood)", False),
        ("INSERT INTO fruit SELECT generate_series(6, 999); ANALYZE fruit", False),
        ("CREATE TEMP TABLE fruit (id serial PRIMARY KEY, t text DEFAULT 'x' CHECK (t > ''))", True),
        ("VACUUM FREEZE", True),
    ],
)
async def test_changes_to_the_whole_schema(bare, pg, change, current):
    await bare.load()
    with pg.connect() as other:
        other.execute(change)
        assert await bare.engine.is_current(bare.catalog, None) == current


async def test_pagila(pagila, connect):
    bare = connect(pagila.url)
    tables = [table for table in (await bare.load()).tables.values() if not table.system and not table.is_part]
    assert sum(table.kind in ("table", "partitioned table") for table in tables) == 15
    assert (await bare.table("film")).column("rating").enum_values == ("G", "PG", "PG-13", "R", "NC-17")


async def test_locked_tables_do_not_hold_up_the_others(bare, pg):
    pg.execute("""
        CREATE MATERIALIZED VIEW ripe AS SELECT 1 AS one; CREATE INDEX ON fruit (lower(label)) WHERE id > 0;
        ALTER TABLE fruit ADD CHECK (id > 0), ADD twice int GENERATED ALWAYS AS (id * 2) STORED""")
    with pg.connect() as other:
        other.execute("BEGIN; REFRESH MATERIALIZED VIEW ripe; LOCK fruit, hit")
        assert await bare.texts("SELECT count(*) FROM twin", names=["twin"]) == [("0",)]
    for name in ("fruit", "early", "ripe", "hit"):
        assert not await bare.engine.is_current(bare.catalog, frozenset([name]))
    assert not await bare.engine.is_current(bare.catalog, None)
