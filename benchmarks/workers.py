"""How throughput grows with `--workers`, and what a shared store costs.

32 connections call `execute_sql` over MCP for a configured caller, whose rate limit is counted but never reached. The
database is a SQLite file, so that all the work is the workers'. The load generator runs on the same machine and takes
its share of the cores. Server CPU is that of the workers, from /proc; if it stays level as workers are added, they do
not wait for each other. The busiest worker's share shows how evenly connections are spread.
"""

import os
import re
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.support.clients import call_message, load, open_session
from benchmarks.support.report import percentile, table
from tests.support.redis import redis_server
from tests.support.servers import server_class
from tests.support.serving import HttpServer, write_config

SCRIPT = """
CREATE TABLE items (id integer PRIMARY KEY, name text, amount real);
WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 100000)
INSERT INTO items SELECT n, 'item ' || n, n / 7.0 FROM counter
"""
TOKEN = "benchmark-0123456789abcdefghij"
CONNECTIONS, SECONDS = 32, 4


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(config, workers, rows):
    def next_call(number):
        first = number * 7919 % 99_000 + 1
        sql = f"SELECT * FROM items WHERE id >= {first} ORDER BY id LIMIT {rows}"
        return call_message(number, "execute_sql", {"sql": sql}), b"item %d" % first

    with HttpServer("--config", config, "--workers", workers) as server:
        pids = re.findall(r"is process (\d+)", server.log) or [server.process.pid]
        headers = open_session(server.url, TOKEN)
        load(server.url, headers, CONNECTIONS, 1, next_call)
        before = list(map(cpu_seconds, pids))
        times = load(server.url, headers, CONNECTIONS, SECONDS, next_call)
        used = [cpu_seconds(pid) - start for pid, start in zip(pids, before, strict=True)]
    return len(times) / SECONDS, percentile(times, 0.99), sum(used) / len(times) * 1e6, f"{max(used) / sum(used):.0%}"


def main():
    lines = []
    with closing(server_class("sqlite")()) as files, tempfile.TemporaryDirectory() as folder, redis_server() as redis:
        document = {
            "databases": {"shop": {"url": files.create_database(SCRIPT).url, "roles": {"reader": {}}}},
            "callers": {"ana": {"role": "reader", "token": TOKEN, "calls_per_minute": 100_000_000}},
            "state_dir": "state",
        }
        counts = [count for count in (1, 2, 4, 8) if count <= max(2, os.cpu_count())]
        for rows in 1, 100:
            for workers, store in [*((count, {}) for count in counts), (2, {"state": redis})]:
                config = write_config(Path(folder, "sqlward.yaml"), document | store)
                lines.append((rows, workers, "Redis" if store else "embedded", *measure(config, workers, rows)))
    table(["Rows", "Workers", "Store", "Calls a second", "p99, ms", "Server CPU, µs a call", "Busiest worker"], lines)


if __name__ == "__main__":
    main()
