"""MySQL and MariaDB with no guard before them: the second wall, stopping statements, logins and catalogs."""

import asyncio
from contextlib import closing

import pytest

from sqlward.engines.base import StaleCatalog
from sqlward.engines.mysql.address import read_address
from sqlward.health.cost import steps_of
from tests.support.bare_engine import COUNTLESS, ENDLESS, eventually, numbers
from tests.support.needs import free_port
from tests.support.samples import FRUIT

pytestmark = pytest.mark.anyio


@pytest.fixture
def database(family):
    database = family.create_database(FRUIT)
    yield database
    family.drop_database(database)


def running(database):
    others = "SELECT id FROM information_schema.processlist WHERE db = database() AND id <> connection_id()"
    return database.query(f"{others} AND info LIKE '%CROSS JOIN%'")[1]


WRITERS = """
CREATE TABLE plain (n INT) ENGINE = MyISAM;
CREATE FUNCTION wipe() RETURNS INT BEGIN DELETE FROM fruit; RETURN 1; END;
CREATE FUNCTION note() RETURNS INT BEGIN INSERT INTO plain VALUES (1); RETURN 1; END;
CREATE PROCEDURE break_out() BEGIN COMMIT; START TRANSACTION READ WRITE; DELETE FROM fruit; COMMIT; END
"""


async def test_root_changes_nothing(database, bare):
    database.execute(WRITERS)
    file = database.server.folder / f"{database.name}.txt"
    for sql in [
        "SELECT wipe()",
        "SELECT note()",
        "CALL break_out()",
        f"SELECT * FROM fruit INTO OUTFILE '{file}'",
        f"SELECT 1 /*!50000 INTO DumpFile '{file}' */",
        "SELECT 1 INTO @kept",
        "SELECT * FROM fruit FOR UPDATE",
        "/*!50000 DELETE FROM fruit WHERE 1 IN (*/ SELECT 1)",
        "/*M! DELETE FROM fruit WHERE 1 IN (*/ SELECT 1)",
        "SET GLOBAL max_connections = 77",
        "SET STATEMENT tx_read_only = 0 FOR DELETE FROM fruit",
        "SET SESSION TRANSACTION READ WRITE",
        "BEGIN NOT ATOMIC COMMIT; DELETE FROM fruit; END",
        "TRUNCATE fruit",
        "LOCK TABLES fruit WRITE",
    ]:
        assert (await bare.refusal(sql)).code in ("write_not_allowed", "statement_not_allowed"), sql
    state = (
        "SELECT (SELECT count(*) FROM fruit), (SELECT count(*) FROM plain), @kept, @@max_connections = 77, 'outfile'"
    )
    assert await bare.texts(state) == [("5", "0", None, "0", "outfile")]
    assert not file.exists()


async def test_the_server_itself_stops_at_the_row_cap(database, bare):
    await bare.run("SELECT 1")
    before = await bare.texts("SELECT connection_id()")
    assert (await bare.run(COUNTLESS)).truncated
    assert await bare.texts("SELECT connection_id()") == before
    assert await bare.texts(f"SELECT count(*) FROM ({numbers(3)}) n", rows=1) == [("1000",)]


@pytest.mark.parametrize("ending", ["cancel", "timeout", "cap"])
async def test_nothing_is_left_running(database, bare, ending):
    await bare.run("SELECT 1")
    if ending == "cap":
        assert (await bare.run(f"{COUNTLESS} LIMIT {10**11}")).truncated
    elif ending == "timeout":
        assert (await bare.refusal(ENDLESS, timeout=0.2)).code == "timeout"
    else:
        call = asyncio.create_task(bare.run(ENDLESS, timeout=600))
        await eventually(lambda: running(database))
        call.cancel()
    await eventually(lambda: not running(database))
    assert await bare.texts("SELECT 1") == [("1",)]


async def test_the_server_has_the_deadline_too_and_keeps_a_shorter_one(database, connect):
    name, unit = ("max_statement_time", 1) if database.engine == "mariadb" else ("max_execution_time", 1000)
    database.execute(f"SET GLOBAL {name} = {20 * unit}")
    try:
        bare = connect(database.url)
        limits = [float((await bare.texts(f"SELECT @@{name}", timeout=seconds))[0][0]) for seconds in (15, 60)]
    finally:
        database.execute(f"SET GLOBAL {name} = 0")
    assert limits == [15 * unit, 20 * unit]


async def test_a_dropped_connection_is_replaced_and_a_killed_statement_is_not_sent_again(database, bare):
    await bare.run("SELECT 1")
    database.server.end_sessions(database.name)
    assert await bare.texts("SELECT 1") == [("1",)]
    call = asyncio.create_task(bare.refusal(ENDLESS))
    await eventually(lambda: running(database))
    database.server.end_sessions(database.name)
    assert (await call).code == "database_unavailable"


async def test_one_command_at_a_time(database, connect):
    bare = connect(f"{database.url}?pipeline=false")
    assert [await bare.texts("SELECT count(*) FROM fruit") for _ in range(2)] == [[("5",)]] * 2


async def test_several_results_are_of_one_moment(database, bare):
    waits = f"SELECT count(*), get_lock('{database.name}', 30) FROM fruit"
    statements = [await bare.admit(sql) for sql in (waits, "SELECT count(*) FROM fruit")]
    with closing(database.connect()) as other:
        other.query(f"DO get_lock('{database.name}', 0)")
        call = asyncio.create_task(bare.engine.run_together(statements))
        await eventually(
            lambda: database.query("SELECT 1 FROM information_schema.processlist WHERE state = 'User lock'")[1]
        )
        other.query("DELETE FROM fruit")
    assert [rows.rows[0][0] for rows in await call] == ["5", "5"]
    assert await bare.texts("SELECT count(*) FROM fruit") == [("0",)]


def test_a_password_in_a_url():
    address = read_address("shop", "mysql+pymysql://app:a%40b%23c%2Fd%25@127.0.0.1/shop?charset=utf8mb4")
    assert (address.host, address.password, address.database) == ("127.0.0.1", "a@b#c/d%", "shop")


async def test_logins(database, connect, caplog):
    caplog.set_level("DEBUG")
    server, password = database.server, "a@b#c/d%å"
    name, url = database.create_login("SELECT", password)
    for bare in (
        connect(url),
        connect(f"{url}?ssl-mode=DISABLED"),
        connect(server.url(database.name, name), password=password),
    ):
        assert await bare.texts("SELECT count(*) FROM fruit") == [("5",)]
    for wrong, reason in [
        (server.url(database.name, f"{name}:b%23c"), "rejected the user or password"),
        (server.url(database.name, f"{name}:b#c"), "URL cannot be read"),
        (f"{url}?ssl-mod=required", "URL cannot be read"),
        (url.replace(str(server.port), str(free_port())), "refused"),
        (server.url("nowhere"), "no database of that name"),
        (f"{url}?ssl-mode=VERIFY_IDENTITY", "TLS"),
    ]:
        refusal = await connect(wrong).refusal("SELECT 1")
        assert (refusal.code, reason in refusal.message) == ("database_unavailable", True), refusal.message
        assert "b#c" not in refusal.message + refusal.hint + caplog.text


async def test_the_login_is_reviewed(database, connect):
    async def levels(url):
        return [finding.level for finding in await connect(url).engine.review_login()]

    assert await levels(database.url) == ["error"]
    for grants, expected in [
        ("SELECT, SHOW VIEW", []),
        ("SELECT", ["info"]),
        ("SELECT, SHOW VIEW, UPDATE", ["warning"]),
    ]:
        assert await levels(database.create_login(grants)[1]) == expected


@pytest.mark.parametrize("grants", ["SELECT", "SELECT (id, label) ON fruit"])
async def test_a_login_that_may_not_see_definitions_still_sees_changes(database, connect, grants):
    database.execute("CREATE VIEW early AS SELECT id FROM fruit")
    bare, names = connect(database.create_login(grants)[1]), ("fruit", "early")
    for _ in range(3):
        await bare.run("SELECT id FROM fruit", names=names)
    database.execute(
        "ALTER VIEW early AS SELECT label FROM fruit" if grants == "SELECT" else "ALTER TABLE fruit MODIFY label TEXT"
    )
    with pytest.raises(StaleCatalog):
        await bare.run("SELECT id FROM fruit", names=names)


async def test_only_the_named_databases_are_served(database, connect):
    other = database.server.create_database("CREATE TABLE crate (n INT); CREATE TABLE unread (n INT)")
    database.execute(f"CREATE VIEW crates AS SELECT n FROM {other.name}.crate")

    async def served(url):
        return {key.name for key, table in (await connect(url).load()).tables.items() if not table.system}

    assert await served(database.url) == {"fruit", "crates", "crate"}
    assert await served(f"{database.url}?schemas={other.name}") == {"fruit", "crates", "crate", "unread"}
    assert await served(other.create_login("SELECT")[1].removesuffix(other.name)) == {"crate", "unread"}


async def test_a_plan_names_tables_behind_aliases_and_views(database, bare):
    database.execute(
        f"CREATE TABLE sale AS SELECT i AS id, i % 5 AS kind FROM ({numbers(3)}) n; ANALYZE;"
        "CREATE VIEW sales AS SELECT s.* FROM sale s"
    )
    sql = "SELECT (SELECT max(id) FROM sales v WHERE v.kind < f.id) FROM fruit AS f WHERE f.id > 3 ORDER BY label"
    plan = await bare.engine.plan((await bare.admit(sql, names=("fruit", "sale", "sales"))).statement)
    [inner] = [step for step in steps_of(plan) if step.correlated]
    assert [(step.table.name, step.full_scan) for step in steps_of(plan) if step.table] == [
        ("fruit", False),
        ("sale", True),
    ]
    assert (plan.flow, inner.table.name) == ("waits", "sale")


async def test_a_plan_of_ctes_that_repeat(bare):
    chain = "".join(f", c{n + 1} AS (SELECT DISTINCT a.i FROM c{n} a, c{n} b)" for n in range(3))
    sql = (
        f"WITH RECURSIVE c0(i) AS (SELECT id FROM fruit UNION SELECT i + 1 FROM c0 WHERE i < 9){chain} SELECT * FROM c3"
    )
    plan = await bare.engine.plan((await bare.admit(sql)).statement)
    assert {step.table.name for step in steps_of(plan) if step.table} == {"fruit"}


async def test_checkup(bare):
    found = await bare.engine.checkup()
    assert 0 < found["connections"]["total"] < found["connections"]["most"]
    assert found["long_transactions"] == []
