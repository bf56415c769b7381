"""A server that is killed while it writes."""

import random
import subprocess
import sys
import time

import pytest

from tests.support.serving import MODERN, StdioServer, request, write_config
from tests.support.writing import make_journal, settings

WRITES, KILLS = 200, 4


@pytest.mark.needs("writes")
def test_no_change_is_left_without_its_entry_or_the_reverse(make_database, tmp_path):
    database = make_database("CREATE TABLE t (id INT PRIMARY KEY, a INT)")
    make_journal(database.url)
    config = write_config(tmp_path / "sqlward.yaml", settings(database.url, {"write": ["t"], "confirm_writes": False}))
    chance, answered = random.Random(1), set()

    def insert(number):
        arguments = {"operation": "insert", "target": "t", "values": {"id": number, "a": number}}
        return request(number, "tools/call", {"name": "change_data", "arguments": arguments}, MODERN)

    for life in range(KILLS + 1):
        with StdioServer("--config", config, "--as", "ana") as server:
            # Whatever was not answered is sent again, with eight calls always under way.
            unsent = [number for number in range(WRITES) if number not in answered]
            server.send(*map(insert, unsent[:8]))
            for at in range(WRITES // (KILLS + 1) if life < KILLS else len(unsent)):
                response = server.receive()
                assert not response["result"]["isError"], response
                answered.add(response["id"])
                server.send(*map(insert, unsent[at + 8 : at + 9]))
            time.sleep(chance.random() * 0.01)
            server.process.kill()
            server.process.wait()
        both = "SELECT id, NULL FROM t UNION ALL SELECT NULL, images FROM sqlward_journal"
        found = database.query(both)[1]
        rows = sorted(number for number, _ in found if number is not None)
        assert rows == sorted(int(images.split("[[")[-1].split(",")[0].strip('"')) for _, images in found if images)
        assert answered <= set(rows)
    assert rows == list(range(WRITES))


def test_a_file_that_a_killed_writer_left_half_written_is_recovered(sqlite, connect):
    database = sqlite.create_database("CREATE TABLE t (id INTEGER PRIMARY KEY, a); INSERT INTO t VALUES (1, 1)")
    dying = """import os, sqlite3, sys
connection = sqlite3.connect(sys.argv[1])
connection.executescript("PRAGMA cache_size = 1; BEGIN; UPDATE t SET a = randomblob(1000000)")
os._exit(0)"""
    subprocess.run([sys.executable, "-c", dying, database.url], check=True)
    assert connect(database, {}).call("execute_sql", sql="SELECT a FROM t").refusal.code == "database_unavailable"
    assert connect(database, {"write": ["t"]}).call("execute_sql", sql="SELECT a FROM t").data == [{"a": 1}]
