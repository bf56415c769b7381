"""`--workers`: one address, a supervisor, and limits and logs that hold for all."""

import json
import os
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.serving import MODERN, HttpServer, ServerProcess, message_in, query, wait_until, write_config
from tests.support.writing import SHOP, TOKENS, settings

ALONE = {"connection": "close"}  # so that each request may reach another worker
SLOW = "SELECT count(*) AS slow FROM orders"


def workers_of(server):
    return {int(number): int(pid) for number, pid in re.findall(r"Worker (\d+) is process (\d+)", server.log)}


def is_listening(server):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(server.root.rpartition(":")[2]))) == 0


@pytest.fixture
def document(sqlite):
    return settings(sqlite.create_database(SHOP).url)


def test_limits_audit_and_metrics_count_every_worker(document, tmp_path):
    document["callers"]["ana"]["calls_per_minute"] = 60
    document["audit"] = {"path": "audit/log.jsonl", "max_megabytes": 0.002, "keep": 100}
    with HttpServer("--config", write_config(tmp_path / "sqlward.yaml", document), "--workers", 3) as server:
        session = server.open(token=TOKENS["ana"]) | ALONE

        def call(number):
            response = server.post(query(number, "SELECT 1"), token=TOKENS["ana"], headers=session)
            return message_in(response)["result"]["isError"]

        with ThreadPoolExecutor(6) as threads:
            assert sorted(threads.map(call, range(90))) == [False] * 60 + [True] * 30
        metrics = server.http.get(f"{server.root}/metrics", headers={"authorization": f"Bearer {TOKENS['root']}"}).text
        assert sum(map(float, re.findall(r'^mcp_tool_calls_total\{.*"execute_sql".*\} (\S+)', metrics, re.M))) == 90
        pids = set(workers_of(server).values())
    files = list((tmp_path / "audit").iterdir())
    entries = [json.loads(line) for path in files for line in path.read_text().splitlines()]
    assert sum(entry["tool"] == "execute_sql" for entry in entries) == 90
    rotated = [path for path in files if path.name != "log.jsonl"]
    assert min(path.stat().st_size for path in rotated) >= 2_000
    assert len(pids & {int(path.name.rpartition("-")[2]) for path in rotated}) > 1


def test_a_dead_worker_is_replaced_but_never_by_a_more_open_one(document, tmp_path):
    path = write_config(tmp_path / "sqlward.yaml", document)
    with HttpServer("--config", path, "--workers", 2) as server:
        session = server.open(token=TOKENS["ana"]) | ALONE

        def statuses(token):
            return {server.post(query(1, "SELECT 1"), token=token, headers=session).status_code for _ in range(12)}

        first = workers_of(server)
        for pid in first.values():
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not set(first.values()) & set(workers_of(server).values()) and is_listening(server))
        assert statuses(TOKENS["ana"]) == {200}

        write_config(path, {"databases": document["databases"]})
        os.kill(workers_of(server)[0], signal.SIGKILL)
        server.wait_for_log("no longer has callers")
        assert statuses(None) == {401}

        server.process.kill()
        wait_until(lambda: not is_listening(server))


def test_a_call_under_way_is_answered_before_the_end(postgres, tmp_path):
    shop = postgres.create_database(SHOP)
    with HttpServer(shop.url, "--workers", 2) as server, ThreadPoolExecutor() as threads, shop.connect() as holder:
        holder.execute("BEGIN; LOCK orders")
        call = threads.submit(server.post, query(1, SLOW, MODERN))
        wait_until(
            lambda: shop.query(
                "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
            )[1]
        )
        server.process.terminate()
        wait_until(lambda: not is_listening(server))
        holder.execute("COMMIT")
        assert message_in(call.result())["result"]["content"][0]["text"] == "slow\n3"
        assert server.exit_code() == 0
        assert "ERROR" not in server.log
        assert not any(Path(f"/proc/{pid}").exists() for pid in workers_of(server).values())


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ([], "--workers needs --http"),
        (["--http", "0"], "there is no such table"),
        (["--http", "busy"], "already in use"),
    ],
)
def test_a_fault_at_the_start_is_told_once(document, tmp_path, arguments, reason):
    document["databases"]["shop"]["roles"]["manager"] = {"write": ["odrers"]}
    path = write_config(tmp_path / "sqlward.yaml", document)
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as held:
        arguments = [held.getsockname()[1] if word == "busy" else word for word in arguments]
        with ServerProcess("--config", path, "--workers", 3, *arguments) as server:
            assert server.exit_code() == 1
            assert server.log.count(reason) == 1
            assert "Traceback" not in server.log
