import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from sqlward import Gateway, Refusal


def test_a_call_is_recorded_without_its_values(fruit, open_gateway, audited):
    gateway = open_gateway(fruit.url, {})
    gateway.call("execute_sql", sql="SELECT id FROM fruit WHERE label = 'kiwi' AND id < 7777 -- hush")
    gateway.call("execute_sql", sql="DELETE FROM fruit WHERE label = 'kiwi'")
    gateway.call("execute_sql", sql="SELECT 'kiwi", database="hush")
    gateway.call("hush", kiwi=7777)
    allowed, refused, _, unknown = lines = audited()
    expected = {
        "version": 1,
        "caller": "ana",
        "tool": "execute_sql",
        "database": "shop",
        "decision": "allowed",
        "rows": 1,
    }
    assert allowed.items() >= expected.items()
    assert "FROM fruit" in allowed["statements"][0] and allowed["tables"][0].endswith("fruit")
    assert (refused["decision"], refused["code"], bool(refused["risk"])) == ("refused", "write_not_allowed", True)
    assert (unknown["tool"], unknown["code"]) == (None, "unknown_tool")
    text = str([line | {"time": 0, "duration_ms": 0} for line in lines])
    assert not [word for word in ("kiwi", "7777", "hush") if word in text]


def test_by_default_it_is_private_and_in_the_state_folder(fruit_url):
    with Gateway(fruit_url) as gateway:
        gateway.call("get_current_utc_date")
    assert Path(os.environ["XDG_STATE_HOME"], "sqlward/audit.jsonl").stat().st_mode & 0o777 == 0o600


def test_only_the_newest_full_files_are_kept(fruit_url, open_gateway, tmp_path):
    gateway = open_gateway(fruit_url, audit={"path": tmp_path / "audit.jsonl", "max_megabytes": 0.001, "keep": 2})
    for _ in range(30):
        gateway.call("get_current_utc_date")
    assert len(list(tmp_path.glob("audit.jsonl.*"))) == 2


PROGRAM = """
import asyncio, os, signal, sys
from sqlward import Gateway
gateway = Gateway(config=sys.argv[1])

async def serve():
    for _ in range(200):
        await gateway.invoke("get_current_utc_date", {}, gateway.caller(None))

if sys.argv[2] == "exit":
    asyncio.run(serve())
else:
    for _ in range(200):
        gateway.call("get_current_utc_date")
    os.kill(os.getpid(), signal.SIGTERM)
"""


def test_processes_share_a_rotating_file_and_lose_nothing_when_they_end(fruit_url, tmp_path):
    audit = {"path": str(tmp_path / "audit.jsonl"), "max_megabytes": 0.005, "keep": 1_000}
    config = tmp_path / "sqlward.yaml"
    config.write_text(json.dumps({"databases": {"shop": {"url": fruit_url}}, "audit": audit}))
    programs = [subprocess.Popen([sys.executable, "-c", PROGRAM, config, end]) for end in ("exit", "kill", "kill")]
    assert [program.wait() for program in programs] == [0, -signal.SIGTERM, -signal.SIGTERM]
    lines = [json.loads(line) for file in tmp_path.glob("audit.jsonl*") for line in file.read_text().splitlines()]
    assert len(lines) == 600


def test_an_unwritable_place_is_explained(fruit_url, open_gateway, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Refusal, match=r"audit log .* cannot be written: Not a directory"):
        open_gateway(fruit_url, audit={"path": tmp_path / "file/audit.jsonl"})


def test_calls_stop_while_the_log_cannot_be_written(fruit_url, open_gateway, tmp_path, audited):
    gateway, path = open_gateway(fruit_url), tmp_path / "audit.jsonl"
    path.unlink()
    path.mkdir()
    assert gateway.call("get_current_utc_date").success
    assert gateway.call("get_current_utc_date").refusal.code == "audit_unavailable"
    path.rmdir()
    assert gateway.call("get_current_utc_date").success
    assert len(audited()) == 2
