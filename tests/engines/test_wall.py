"""Every engine refuses to change anything, with no guard before it and a login that could."""

import pytest

from sqlward.errors import Refusal

pytestmark = pytest.mark.anyio

REFUSED = {"write_not_allowed", "statement_not_allowed"}


@pytest.mark.parametrize(
    ("sql", "codes"),
    [
        ("DELETE FROM fruit", REFUSED),
        ("INSERT INTO fruit VALUES (6, 'x') RETURNING id", REFUSED),
        (
            "WITH one(n) AS (SELECT 1) UPDATE fruit SET label = 'x' WHERE id IN (SELECT n FROM one)",
            {*REFUSED, "syntax_error"},  # MariaDB has no such form
        ),
        ("DROP TABLE fruit", REFUSED),
        ("CREATE TEMP TABLE fruit (id INT)", REFUSED),
        ("ALTER TABLE fruit ADD extra INT", REFUSED),
        ("COMMIT", REFUSED),
        ("BEGIN", REFUSED),
        ("VACUUM", REFUSED),
        ("ANALYZE", REFUSED),
        ("-- nothing", REFUSED),
        ("SELECT 1; COMMIT; DELETE FROM fruit WHERE id = 5", {"multiple_statements"}),
    ],
)
async def test_nothing_is_changed(bare, database, sql, codes):
    before = database.query("SELECT * FROM fruit")
    await bare.run("SELECT 1")
    assert (await bare.refusal(sql)).code in codes
    with pytest.raises(Refusal) as streamed:
        await bare.stream(sql)
    assert streamed.value.code in codes
    assert database.query("SELECT * FROM fruit") == before
    assert await bare.texts("SELECT count(*) FROM fruit") == [("5",)]
