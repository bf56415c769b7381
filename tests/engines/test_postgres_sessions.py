"""PostgreSQL's own row security, and what names mean under another role."""

import pytest

from sqlward.catalog.model import TableKey
from sqlward.errors import Refusal
from sqlward.stages import Session

pytestmark = pytest.mark.anyio

SECURED = (TableKey("public", "fruit"),)


@pytest.fixture
def role(pg):
    name, _ = pg.create_login()
    pg.execute(f"""
        GRANT SELECT ON fruit TO {name}; ALTER TABLE fruit ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON fruit USING (label = current_setting('app.label', true))""")
    return name


@pytest.fixture
def database(pg):
    return pg


def session(role, label="kiwi"):
    return Session((("app.label", label),), role, SECURED)


async def test_settings_and_role_last_for_one_transaction(bare, role):
    assert await bare.texts("SELECT id FROM fruit", session=session(role)) == [("2",)]
    assert await bare.texts("SELECT id FROM fruit", session=session(role, "fig' OR true --")) == []
    assert (await bare.stream("SELECT id FROM fruit", session=session(role, "fig")))[0].rows == [("1",)]
    assert await bare.texts("SELECT current_user, current_setting('app.label')") == [("postgres", "")]


@pytest.mark.parametrize(
    "change",
    [
        "ALTER ROLE {} SUPERUSER",
        "ALTER ROLE {} BYPASSRLS",
        "ALTER TABLE fruit OWNER TO {}",
        "ALTER TABLE fruit DISABLE ROW LEVEL SECURITY",
    ],
)
async def test_a_role_that_bypasses_it_gets_no_row_and_no_error(bare, pg, role, change):
    pg.execute(change.format(role))
    for sql in ("SELECT * FROM fruit", "SELECT label::int FROM fruit"):
        for read in (bare.run, bare.stream):
            with pytest.raises(Refusal) as caught:
                await read(sql, session=session(role))
            assert caught.value.code == "row_security_bypassed"


async def test_an_owner_is_bound_once_it_is_forced(bare, pg, role):
    pg.execute(f"ALTER TABLE fruit OWNER TO {role}, FORCE ROW LEVEL SECURITY")
    assert await bare.texts("SELECT id FROM fruit", session=session(role)) == [("2",)]


@pytest.mark.parametrize(
    ("db_role", "code"),
    [
        (None, "row_security_bypassed"),
        ("none", "permission_denied"),
        ("", "permission_denied"),
        ("nobody", "permission_denied"),
    ],
)
async def test_no_role_falls_back_to_the_login(bare, db_role, code):
    assert (await bare.refusal("SELECT 1", session=Session((), db_role, ()))).code == code


async def test_a_role_cannot_change_how_statements_are_read(bare, role):
    refusal = await bare.refusal("SELECT 1", session=Session((("Search_Path", "other"),), role, ()))
    assert refusal.code == "invalid_config"


@pytest.mark.parametrize("pooled", [False, True])
async def test_a_roles_own_schema_does_not_shadow_the_catalogs(request, pg, connect, role, pooled):
    pg.execute(f"CREATE SCHEMA AUTHORIZATION {role} CREATE VIEW fruit AS SELECT 99 AS id")
    bare = connect(request.getfixturevalue("pgbouncer").url(pg) if pooled else pg.url)
    assert await bare.texts("SELECT id, current_schema() FROM fruit", session=session(role)) == [("2", "public")]


async def test_a_schema_closed_to_the_role_is_not_skipped(bare, pg, role):
    pg.execute("CREATE SCHEMA postgres CREATE TABLE fruit (id int)")
    assert (await bare.refusal("SELECT id FROM fruit", session=session(role))).code == "permission_denied"


async def test_a_new_catalog_brings_its_search_path(bare, pg):
    await bare.run("SELECT 1")
    pg.execute("CREATE SCHEMA postgres CREATE VIEW fruit AS SELECT 99 AS id")
    assert (await bare.load()).search_path == ("pg_catalog", "postgres", "public")
    assert await bare.texts("SELECT id FROM fruit") == [("99",)]
