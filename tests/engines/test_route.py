"""Reaching a server through a real sshd, and with a password that a program prints."""

import asyncio
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from sqlward.config.models import DatabaseConfig
from sqlward.engines import passwords
from tests.support.bare_engine import ENDLESS, eventually, numbers
from tests.support.needs import free_port, missing, server_folder, unprivileged
from tests.support.servers import ENGINES, server_class
from tests.support.sshd import Sshd, make_key

pytestmark = pytest.mark.anyio

SERVERS = [engine for engine in ("postgresql", "mysql", "mariadb") if engine in ENGINES]
RUNNING = {
    "postgresql": "SELECT 1 FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'SELECT count(*)%'",
    **dict.fromkeys(
        ("mysql", "mariadb"), "SELECT 1 FROM information_schema.processlist WHERE info LIKE 'SELECT count(*)%'"
    ),
}


@pytest.fixture(scope="module", params=SERVERS)
def database(request, server_for):
    return server_for(request.param).create_database("CREATE TABLE fruit (id INT)")


@pytest.fixture
def sshd():
    with closing(Sshd()) as server:
        yield server


async def test_one_tunnel_carries_every_connection(database, connect, sshd):
    bare = connect(database.url, ssh=sshd.settings())
    await bare.load()
    answers = await asyncio.gather(*[bare.texts(f"SELECT {n}") for n in range(20)])
    assert answers == [[(str(n),)] for n in range(20)]
    assert sum(len(batch.rows) for batch in await bare.stream(numbers(5), rows=10**6)) == 10**5
    assert sshd.logins() == 1


async def test_a_cancel_goes_through_it(database, connect, sshd):
    call = asyncio.create_task(connect(database.url, ssh=sshd.settings()).run(ENDLESS, timeout=600))
    await eventually(lambda: database.query(RUNNING[database.engine])[1])
    call.cancel()
    await eventually(lambda: not database.query(RUNNING[database.engine])[1])


async def test_it_comes_back_after_a_drop(database, connect, sshd):
    bare = connect(database.url, ssh=sshd.settings(known_hosts=None, host_key=sshd.host_key))
    await bare.run("SELECT 1")
    sshd.stop()
    assert "SSH server does not answer" in (await bare.refusal("SELECT 1")).message
    for _ in range(2):
        sshd.start()
        assert await bare.texts("SELECT 2") == [("2",)]
        sshd.stop()


async def test_each_failure_names_its_cause(database, connect, sshd, tmp_path):
    stranger = make_key(tmp_path / "other")
    (tmp_path / "changed").write_text(f"[127.0.0.1]:{sshd.port} {stranger}\n")
    (tmp_path / "empty").touch()
    for changes, reason in [
        ({"known_hosts": tmp_path / "changed"}, "host key is unknown or has changed"),
        ({"known_hosts": tmp_path / "empty"}, "host key is unknown or has changed"),
        ({"known_hosts": tmp_path / "absent"}, "known_hosts cannot be read"),
        ({"host_key": stranger}, "host key is unknown or has changed"),
        ({"host_key": "SHA256:abc"}, "ssh.host_key cannot be read"),
        ({"key_passphrase": "wrong"}, "key_file cannot be read"),
        ({"key_file": tmp_path / "other", "key_passphrase": None}, "rejected the login"),
    ]:
        refusal = await connect(database.url, ssh=sshd.settings(**changes)).refusal("SELECT 1")
        assert (refusal.code, reason in refusal.message) == ("database_unavailable", True), refusal.message
    assert sshd.logins() == 0
    nobody_there = database.url.replace(str(database.server.port), str(free_port()))
    assert "cannot reach it" in (await connect(nobody_there, ssh=sshd.settings()).refusal("SELECT 1")).message
    with closing(Sshd(forwarding="no")) as strict:
        assert "does not forward" in (await connect(database.url, ssh=strict.settings()).refusal("SELECT 1")).message


async def test_a_call_under_way_keeps_the_tunnel_until_it_ends(database, connect, sshd):
    bare = connect(database.url, ssh=sshd.settings())
    batches = bare.engine.stream(await bare.admit(numbers(5), rows=10**6))
    count = len((await anext(batches)).rows)
    await bare.engine.close()
    assert count + sum([len(batch.rows) async for batch in batches]) == 10**5
    await eventually(lambda: "Disconnected from user" in (sshd.folder / "log").read_text())


@pytest.fixture(params=SERVERS)
def with_tls(request):
    """A database whose certificate names `localhost` alone, and the options by which a URL checks that."""
    folder = server_folder()
    key, certificate = folder / "server.key", folder / "server.crt"
    command = [shutil.which("openssl") or missing("openssl"), "req", "-x509", "-nodes", "-newkey", "rsa:2048"]
    command += [
        "-subj",
        "/CN=localhost",
        "-addext",
        "subjectAltName=DNS:localhost",
        "-keyout",
        key,
        "-out",
        certificate,
    ]
    subprocess.run(command, check=True, capture_output=True, cwd=folder, **unprivileged())
    is_postgres = request.param == "postgresql"
    options = [] if is_postgres else [f"--ssl-cert={certificate}", f"--ssl-key={key}"]
    with closing(server_class(request.param)(*options)) as server:
        database = server.create_database()
        if is_postgres:
            for name, value in {"ssl": "on", "ssl_cert_file": certificate, "ssl_key_file": key}.items():
                database.execute(f"ALTER SYSTEM SET {name} = '{value}'")
            server.stop()
            server.start()
        yield f"{database.url}?sslmode=verify-full&sslrootcert={certificate}"
    shutil.rmtree(folder)


async def test_tls_checks_the_servers_own_name(with_tls, connect, sshd):
    named = connect(with_tls.replace("127.0.0.1", "localhost"), ssh=sshd.settings())
    assert await named.texts("SELECT repeat('x', 3000000)", characters=3) == [("xxxx",)]
    assert "certificate" in (await connect(with_tls, ssh=sshd.settings()).refusal("SELECT 1")).message


def program(source):
    return [sys.executable, "-c", source]


async def test_a_token_is_fetched_again_once_it_has_expired(database, connect, tmp_path, caplog, capfd):
    caplog.set_level("DEBUG")
    name, _ = database.create_login("" if database.engine == "postgresql" else "SELECT", "zq7 $one")
    token, runs = tmp_path / "token", tmp_path / "runs"
    token.write_text("zq7 $one\n")
    source = f"import sys; t = open('{token}').read(); print(t, end=''); sys.stderr.write(t)"
    source += f"; open('{runs}', 'a').write('.')"
    bare = connect(database.server.url(database.name, name), password_command=program(source))

    def expire(password):
        if database.engine == "postgresql":
            database.execute(f"ALTER ROLE {name} PASSWORD '{password}'")
            database.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = '{name}'")
        else:
            database.execute(f"ALTER USER {name}@'127.0.0.1' IDENTIFIED BY '{password}'")
            database.server.end_sessions(database.name)

    await bare.load()
    await asyncio.gather(*[bare.run("SELECT 1") for _ in range(8)])
    assert runs.read_text() == "."
    expire("zq7-two")
    await asyncio.sleep(0.05)
    refusal = await bare.refusal("SELECT 1")
    assert ("rejected" in refusal.message, runs.read_text()) == (True, "..")
    token.write_text("zq7-two\r\n")
    assert await bare.texts("SELECT 1") == [("1",)]
    assert "zq7" not in refusal.message + caplog.text + "".join(capfd.readouterr())


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (program("print('zq7'); raise SystemExit(3)"), "ended with status 3"),
        (program("pass"), "printed nothing"),
        (program("print('zq7\\nzq7')"), "must print one line"),
        (program("while True: print('zq7')"), "printed too much"),
        (program("input()"), "ended with status 1"),
        ("no-such-program zq7", "cannot be started"),
        ("exit 0; echo zq7", "cannot be started"),
    ],
)
async def test_a_command_that_fails(connect, command, reason):
    refusal = await connect(f"postgresql://127.0.0.1:{free_port()}/x", password_command=command).refusal("SELECT 1")
    assert (refusal.code, reason in refusal.message) == ("database_unavailable", True), refusal.message
    assert "zq7" not in refusal.message + refusal.hint


async def test_a_command_that_hangs_is_ended(connect, tmp_path, monkeypatch):
    monkeypatch.setattr(passwords, "COMMAND_SECONDS", 2)
    command = ["sh", "-c", f"sleep 600 & echo $! > {tmp_path}/child; wait"]
    refusal = await connect(f"postgresql://127.0.0.1:{free_port()}/x", password_command=command).refusal("SELECT 1")
    assert "did not finish in time" in refusal.message
    command_line = Path("/proc", (tmp_path / "child").read_text().strip(), "cmdline")
    await eventually(lambda: not command_line.exists() or not command_line.read_text())


def test_a_command_is_split_into_words_and_kept_secret():
    config = DatabaseConfig(url="mysql://127.0.0.1/x", password_command="vault read 'a b' $HOME")
    assert [word.get_secret_value() for word in config.password_command] == ["vault", "read", "a b", "$HOME"]
    assert "vault" not in repr(config)
