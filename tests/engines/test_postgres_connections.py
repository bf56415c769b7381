"""Reaching PostgreSQL, directly and through a pooler, and losing it."""

import asyncio
import os
import shutil
import signal
import subprocess
from contextlib import closing

import psycopg
import pytest

from sqlward.engines.base import StaleCatalog
from sqlward.engines.postgres.connect import connection_options
from sqlward.stages import Session
from tests.support.bare_engine import COUNTING, ENDLESS, eventually
from tests.support.needs import free_port, missing, unprivileged
from tests.support.samples import FRUIT
from tests.support.servers.postgresql import Server

pytestmark = pytest.mark.anyio

PASSWORD = "a@b#c/d% 'e"
OURS = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'sqlward'"


@pytest.fixture
def database(pg):
    return pg


@pytest.fixture(params=["direct", "pooled"])
def url(request, pg):
    return pg.url if request.param == "direct" else request.getfixturevalue("pgbouncer").url(pg)


def states(pg):
    return {state for (state,) in pg.query(f"SELECT state {OURS}")[1]}


async def test_ways_to_name_a_database(pg, connect, monkeypatch):
    name, url = pg.create_login(password=PASSWORD)
    ways = [
        connect(url),
        connect(url.replace("postgresql", "postgres+psycopg")),
        connect(f"host=127.0.0.1 port={pg.server.port} dbname={pg.name} user={name}", password=PASSWORD),
        connect(
            f"postgresql://{name}:old@127.0.0.1:{free_port()},127.0.0.1:{pg.server.port}/{pg.name}", password=PASSWORD
        ),
    ]
    assert [await way.texts("SELECT current_user") for way in ways] == [[(name,)]] * 4
    variables = {"HOST": "127.0.0.1", "PORT": pg.server.port, "USER": name, "PASSWORD": PASSWORD, "DATABASE": pg.name}
    for variable, value in {**variables, "APPNAME": "mine"}.items():
        monkeypatch.setenv(f"PG{variable}", str(value))
    assert await connect("postgresql://").texts("SHOW application_name") == [("mine",)]


def test_an_escaped_password_is_read_exactly(connect):
    options = connection_options(connect("postgresql://app:a%40b%23c%2Fd%25@127.0.0.1/shop").engine.config)
    assert (options["host"], options["password"]) == ("127.0.0.1", "a@b#c/d%")


@pytest.mark.parametrize(
    ("form", "reason"),
    [
        ("postgresql://nobody:hunter2@127.0.0.1:{port}/postgres", "rejected the user or password"),
        ("postgresql://postgres:hunter2@127.0.0.1:{port}/nope", "no database of that name"),
        ("postgresql://postgres:hunter2@127.0.0.1:{unused}/postgres", "refused"),
        ("postgresql://postgres:hunter2%zz@127.0.0.1:{port}/postgres", "URL cannot be read"),
        ("host=127.0.0.1 port={port} password=my hunter2", "URL cannot be read"),
        ("postgresql://postgres:hunter2@127.0.0.1:{port}/postgres?sslmode=require", "does not offer TLS"),
    ],
)
async def test_a_failure_to_connect_gives_its_reason_and_no_password(postgres, connect, form, reason):
    refusal = await connect(form.format(port=postgres.port, unused=free_port())).refusal("SELECT 1")
    assert (refusal.code, reason in refusal.message) == ("database_unavailable", True)
    assert "hunter2" not in refusal.message + refusal.hint


async def test_settings(url, connect):
    names = "application_name", "statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout"
    sql = "SELECT " + ", ".join(f"current_setting('{name}')" for name in names)
    bare = connect(url, pool_size=1)
    assert await bare.texts(sql, timeout=90) == [("sqlward", "90s", "5s", "10s")]
    assert await bare.texts(sql) == [("sqlward", "30s", "5s", "10s")]


async def test_a_shorter_timeout_of_the_logins_own_stands(bare, pg):
    pg.execute(f"ALTER DATABASE {pg.name} SET statement_timeout = '20s'")
    assert await bare.texts("SHOW statement_timeout", timeout=90) == [("20s",)]


async def test_a_lock_is_not_waited_for_without_end(bare, pg):
    pg.execute(f"ALTER DATABASE {pg.name} SET lock_timeout = '200ms'")
    await bare.load()
    with pg.connect() as other:
        other.execute("BEGIN; LOCK fruit")
        refusal = await bare.refusal("SELECT * FROM fruit")
    assert (refusal.code, "lock" in refusal.message) == ("timeout", True)


async def test_a_change_committed_while_the_statement_waits_is_seen(bare, pg):
    pg.execute(f"ALTER DATABASE {pg.name} SET default_transaction_isolation = 'repeatable read'")
    await bare.run("SELECT 1")
    with pg.connect() as other:
        other.execute("BEGIN; ALTER TABLE fruit ADD password text DEFAULT 'hunter2'")
        asyncio.get_running_loop().call_later(0.05, other.execute, "COMMIT")
        with pytest.raises(StaleCatalog):
            await bare.run("SELECT * FROM fruit")


async def test_statements_stop_in_the_database_and_the_connection_is_kept(url, pg, connect):
    bare = connect(url, pool_size=1)
    await bare.run(COUNTING)
    assert states(pg) == {"idle"}
    backends = pg.query(f"SELECT pid {OURS}")
    call = asyncio.create_task(bare.run(ENDLESS))
    await eventually(lambda: "active" in states(pg))
    call.cancel()
    await eventually(lambda: states(pg) == {"idle"})
    assert pg.query(f"SELECT pid {OURS}") == backends


@pytest.mark.parametrize("noticed", [True, False])
async def test_a_dead_connection_is_replaced(bare, pg, noticed):
    for read in (bare.run, bare.stream):
        await bare.run("SELECT 1")
        pg.execute(f"SELECT pg_terminate_backend(pid) {OURS}")
        while states(pg):
            pass
        if noticed:
            await asyncio.sleep(0.01)
        assert await read("SELECT * FROM fruit")


async def test_a_statement_that_an_administrator_ends_is_not_sent_again(bare, pg):
    await bare.run("SELECT 1")
    call = asyncio.create_task(bare.refusal(ENDLESS))
    await eventually(lambda: pg.query(f"SELECT 1 {OURS} AND query LIKE 'SELECT count(*)%'")[1])
    pg.execute(f"SELECT pg_terminate_backend(pid) {OURS}")
    assert (await call).code == "database_unavailable"


async def test_the_deadline_holds_when_the_server_is_frozen(bare):
    ((backend,),) = await bare.texts("SELECT pg_backend_pid()")
    os.kill(int(backend), signal.SIGSTOP)
    try:
        assert (await bare.refusal("SELECT 1", timeout=0.05)).code == "timeout"
        assert await bare.texts("SELECT 2") == [("2",)]
    finally:
        os.kill(int(backend), signal.SIGCONT)


async def test_a_pooler_serves_many_clients_and_keeps_nothing_of_theirs(pg, pgbouncer, connect):
    name, _ = pg.create_login()
    pg.execute(f"GRANT SELECT ON fruit TO {name}")
    session = Session((("app.store", "7"),), name, ())
    clients = [connect(pgbouncer.url(pg), time_zone="Asia/Tokyo") for _ in range(4)]
    await asyncio.gather(*(client.load() for client in clients))
    pg.execute("UPDATE fruit SET label = label")
    calls = (client.texts("SELECT label FROM fruit WHERE id = $1", 2, session=session) for client in clients * 10)
    assert await asyncio.gather(*calls) == [[("kiwi",)]] * 40
    left = """SELECT name FROM pg_prepared_statements UNION ALL SELECT current_user WHERE current_user <> 'postgres'
        UNION ALL SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'"""
    with psycopg.connect(pgbouncer.url(pg)) as first, psycopg.connect(pgbouncer.url(pg)) as second:
        assert first.execute(left).fetchall() == second.execute(left).fetchall() == []


async def test_cancelling_a_call_that_is_already_stopping_its_statement(url, connect):
    bare = connect(url)
    await bare.load()

    async def client(number):
        for step in range(40):
            call = asyncio.create_task(bare.run(COUNTING))
            await asyncio.sleep(step / 4000)
            call.cancel()
            assert await bare.texts(f"SELECT {number}") == [(str(number),)]

    await asyncio.gather(*map(client, range(4)))


async def test_tls_and_a_restart(connect):
    with closing(Server()) as server:
        database = server.create_database(FRUIT)
        openssl = shutil.which("openssl") or missing("openssl")
        request = "req -x509 -nodes -newkey rsa:2048 -subj /CN=127.0.0.1 -keyout server.key -out server.crt"
        command = [openssl, *request.split()]
        await asyncio.to_thread(
            subprocess.run, command, cwd=server.data, check=True, capture_output=True, **unprivileged()
        )
        database.execute("ALTER SYSTEM SET ssl = on")
        bare = connect(f"{database.url}?sslrootcert={server.data}/server.crt")
        encrypted = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
        assert await bare.texts(encrypted) == [("f",)]
        server.stop()
        assert (await bare.refusal("SELECT 1")).code == "database_unavailable"
        server.start()
        assert await bare.texts(encrypted) == [("t",)]
        for size in (9_000, 17_000, 40_000, 300_000, 9_000_000):
            assert await bare.texts(f"SELECT repeat('x', {size})", characters=3) == [("xxxx",)]
        assert await bare.texts(COUNTING, offset=50_000, rows=1) == [("50001",)]
        await bare.engine.close()


@pytest.mark.parametrize(
    ("options", "grant", "messages"),
    [
        ("", "SELECT", []),
        ("SUPERUSER", "SELECT", ["The login is a superuser."]),
        ("BYPASSRLS", "UPDATE (label)", ["The login has BYPASSRLS.", "The login can write to fruit."]),
        ("IN ROLE pg_read_server_files", "SELECT", ["The login is a member of pg_read_server_files."]),
    ],
)
async def test_review_login(pg, connect, options, grant, messages):
    name, url = pg.create_login(options)
    pg.execute(f"REVOKE CREATE ON SCHEMA public FROM PUBLIC; GRANT {grant} ON fruit TO {name}")
    assert [finding.message for finding in await connect(url).engine.review_login()] == messages
