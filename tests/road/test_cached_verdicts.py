"""A gateway that has lived through calls, reloads and schema changes answers as a new one does."""

import random

import pytest

from sqlward import Gateway
from sqlward.config.models import Config

pytestmark = [pytest.mark.anyio, pytest.mark.needs("updates")]

SCRIPT = """
CREATE TABLE people (id INTEGER, region VARCHAR(10), name VARCHAR(20), extra VARCHAR(20));
CREATE TABLE spare (id INTEGER, region VARCHAR(10), name VARCHAR(20), extra VARCHAR(20));
INSERT INTO people VALUES (1, 'north', 'a', 'x1'), (2, 'south', 'b', 'x2'), (3, 'north', 'c', 'x3');
INSERT INTO spare VALUES (1, 'south', 'd', 'y1'), (2, 'north', 'e', 'y2');
CREATE VIEW shown AS SELECT id, region, name FROM spare;
"""
# Each change and its reverse. A column called `password` is masked by its name alone.
CHANGES = [
    ("ALTER TABLE people RENAME COLUMN extra TO password", "ALTER TABLE people RENAME COLUMN password TO extra"),
    ("ALTER TABLE people ADD COLUMN api_key VARCHAR(9) DEFAULT 'k'", "ALTER TABLE people DROP COLUMN api_key"),
    ("CREATE TABLE later AS SELECT id, name AS secret FROM people", "DROP TABLE later"),
    (
        "DROP VIEW shown; CREATE VIEW shown AS SELECT id, region, name FROM people",
        "DROP VIEW shown; CREATE VIEW shown AS SELECT id, region, name FROM spare",
    ),
]
ROLES = [
    {},
    {"rows": {"people": "region = :region"}},
    {"rows": {"people": "region <> :region", "spare": "region = :region"}},
    {"mask": {"people.name": "redact"}},
    {"mask": {"people.name": "hash"}, "hide": ["spare.extra"]},
    {"tables": ["people"]},
]
CALLERS = {
    "ana": {"role": "one", "attributes": {"region": "north"}},
    "bo": {"role": "one", "attributes": {"region": "south"}},
    "cy": {"role": "two", "attributes": {"region": "north"}},
}
SHAPES = [
    "SELECT * FROM people WHERE id >= {} ORDER BY id",
    "SELECT id FROM people WHERE extra <> 'x{}' ORDER BY id",
    "SELECT id FROM people WHERE name <> 'n{}' ORDER BY id",
    "SELECT * FROM shown WHERE id >= {} ORDER BY id",
    "SELECT * FROM later WHERE id >= {} ORDER BY id",
    "SELECT s.* FROM people p JOIN spare s ON s.id = p.id WHERE p.id <= {} ORDER BY s.id",
]


async def outcome(gateway, caller, sql):
    reply = await gateway.invoke("execute_sql", {"sql": sql}, gateway.caller(caller))
    return reply.refusal.code if reply.refusal else reply.text


async def test_a_cached_verdict_equals_a_fresh_one_across_callers_reloads_and_schema_changes(make_database):
    database, rng = make_database(SCRIPT), random.Random(0)

    def any_config():
        settings = {"url": database.url, "roles": {"one": rng.choice(ROLES), "two": rng.choice(ROLES)}}
        return Config.model_validate({"databases": {"db": settings}, "callers": CALLERS, "hash_key": "k" * 32})

    changes, outcomes = [list(pair) for pair in CHANGES], set()
    async with Gateway(config=any_config()) as veteran:
        for _ in range(30):
            if rng.random() < 0.3:
                await veteran.reload(any_config())
            else:
                change = rng.choice(changes)
                database.execute(change[0])
                change.reverse()
            async with Gateway(config=veteran.config) as newcomer:
                for _ in range(15):
                    caller, sql = rng.choice(list(CALLERS)), rng.choice(SHAPES).format(rng.randrange(4))
                    expected = await outcome(newcomer, caller, sql)
                    for _ in range(2):  # a shape is kept once it recurs
                        assert await outcome(veteran, caller, sql) == expected, (caller, sql)
                    outcomes.add(expected)
    assert outcomes >= {"masked_column", "unknown_table", "unknown_column"}
    assert any("[REDACTED]" in text for text in outcomes)
