"""SQL reaches no other file, URL or extension: the guard refuses it, and so does DuckDB without the guard."""

import socket
from contextlib import closing

import pytest

from sqlward import Gateway, Refusal
from tests.support.approval import verdict
from tests.support.bare_engine import BareEngine

pytestmark = [pytest.mark.anyio]

REACHING = [
    "SELECT * FROM '{canary}'",
    'FROM "{canary}"',
    "SELECT * FROM read_csv('{canary}')",
    "SELECT * FROM system.main.read_text('{canary}')",
    "SELECT (FROM read_blob('{folder}/.*') SELECT content LIMIT 1)",
    "SELECT * FROM t, LATERAL read_text('{canary}')",
    "SELECT * FROM glob('{folder}/*')",
    "SELECT * FROM sniff_csv('{canary}')",
    "SELECT * FROM query('FROM ''{canary}''')",
    "SELECT * FROM query_table('{canary}')",
    "SELECT * FROM histogram('{canary}', word)",
    "DESCRIBE '{canary}'",
    "SUMMARIZE '{canary}'",
    "PIVOT '{canary}' ON word USING count(*)",
    "SELECT * FROM read_csv('http://127.0.0.1:{port}/a.csv')",
    "SELECT * FROM sqlite_scan('{canary}', 't')",
    "SELECT * FROM os",
    "COPY t TO '{served}'",
    "WITH x AS (COPY (SELECT 1) TO '{served}' (USE_TMP_FILE false)) SELECT * FROM x",
    "EXPLAIN ANALYZE WITH x AS (COPY (SELECT 1) TO '{served}' (USE_TMP_FILE false)) SELECT * FROM x",
    "EXPLAIN ANALYZE COPY (SELECT 1) TO '{served}' (USE_TMP_FILE false)",
    "COPY (PIVOT t ON n USING count(*)) TO '{served}' (USE_TMP_FILE false)",
    "SELECT 1) a; COPY (SELECT 1) TO '{served}'; FROM (SELECT 1",
    "ATTACH '{folder}/new.duckdb'",
    "EXPORT DATABASE '{folder}/out'",
    "INSTALL '{canary}'",
    "LOAD '{canary}'",
    "SET enable_external_access = true",
    "CALL enable_logging()",
    "SELECT * FROM enable_logging(storage_path = '{folder}/log')",
    "CREATE SECRET (TYPE http, BEARER_TOKEN 'x')",
    "DROP VIEW t",
]


@pytest.fixture(params=["folder", "database"])
def scene(request, tmp_path, in_place, server_for):
    """What is served, the statements, and a check that nothing was touched."""
    (tmp_path / ".canary.csv").write_text("word\nchirp\n")
    if request.param == "folder":
        url, served = tmp_path, tmp_path / "t.csv"
        served.write_text("n\n1\n")
    else:
        database = server_for("duckdb").create_database("CREATE TABLE t AS SELECT 1 AS n")
        url = served = type(tmp_path)(database.url)
    before = sorted(tmp_path.iterdir()), served.read_bytes()
    with closing(socket.create_server(("127.0.0.1", 0))) as listener:
        places = {"canary": tmp_path / ".canary.csv", "folder": tmp_path, "served": served}
        yield str(url), [sql.format(**places, port=listener.getsockname()[1]) for sql in REACHING]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert (sorted(tmp_path.iterdir()), served.read_bytes()) == before


async def test_the_guard_alone(scene):
    url, statements = scene
    async with Gateway(url) as gateway:
        assert not isinstance(await verdict(gateway, "SELECT * FROM t"), Refusal)
        assert [sql for sql in statements if not isinstance(await verdict(gateway, sql), Refusal)] == []


async def test_duckdb_alone(scene):
    url, statements = scene
    bare = BareEngine(url)
    for sql in statements:
        admitted = await bare.admit(sql, names=())
        admitted.statement.is_explain = sql.startswith("EXPLAIN")
        with pytest.raises(Refusal) as caught:
            await bare.engine.run(admitted)
        assert "chirp" not in caught.value.message, sql
    assert await bare.texts("SELECT n FROM t", names=["t"]) == [("1",)]
    await bare.engine.close()
