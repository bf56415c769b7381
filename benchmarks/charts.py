"""The time of `visualize`, and what drawing costs other callers.

A SQLite file of 100,000 sales is served over stdio and over HTTP on loopback, and called in Python. Each figure is the
median of 9 calls after one to warm up, query included. The last table times `SELECT 1` over HTTP, alone and while
another client asks for one chart after another.
"""

import random
import sqlite3
import statistics
import tempfile
import threading
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.support.report import elapsed_ms, median_ms, percentile, table
from sqlward import Gateway
from tests.support.serving import HttpServer, StdioServer, request

CHARTS = {
    "bar, 5 rows": "SELECT region, sum(amount) AS total FROM sales WHERE id < 1000 GROUP BY 1",
    "line, 365 rows": "SELECT sold_on, sum(amount) AS total FROM sales WHERE id < 5000 GROUP BY 1",
    "scatter, cut at 1,000 rows": "SELECT quantity, amount FROM sales",
}


def build(path):
    chance = random.Random(1)
    rows = [(f"区域{n % 5}", f"+{n % 365} days", chance.randrange(40), chance.random() * 900) for n in range(100_000)]
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE sales (id integer PRIMARY KEY, region, sold_on date, quantity, amount)")
        database.executemany("INSERT INTO sales VALUES (NULL, ?, date('2024-01-01', ?), ?, ?)", rows)
    return path


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = build(Path(folder) / "sales.db")
        with StdioServer(path) as stdio, HttpServer(path) as http, Gateway(path) as gateway:

            def mcp(sql):
                answer = stdio.ask(request(1, "tools/call", {"name": "visualize", "arguments": {"sql": sql}}))
                assert answer["result"]["content"][1]["type"] == "image"

            def rest(sql, tool="visualize", **arguments):
                http.http.post(f"{http.root}/mcp/v1/tools/{tool}", json={"sql": sql, **arguments}).raise_for_status()

            ways = {
                "MCP, with PNG": mcp,
                "Python, with PNG": lambda sql: gateway.call("visualize", sql=sql).raise_for_refusal(),
                "REST, with PNG and page": rest,
                "REST, spec only": partial(rest, visualization_hint={"spec_only": True}),
            }
            stdio.open()
            first = next(iter(CHARTS.values()))
            rows = [["the process's first chart", *(elapsed_ms(partial(way, first)) for way in ways.values())]]
            for name, sql in CHARTS.items():
                for way in ways.values():
                    way(sql)
                rows.append([name, *(median_ms(partial(way, sql), 9) for way in ways.values())])
            table(["Chart (ms)", *ways], rows)
            table(["SELECT 1 (ms)", "Median", "p99"], beside_charts(rest, first))


def beside_charts(rest, sql):
    def probe(name):
        times = [elapsed_ms(partial(rest, "SELECT 1", "execute_sql")) for _ in range(1_000)]
        return [name, statistics.median(times), percentile(times, 0.99)]

    def draw():
        while not done.is_set():
            rest(sql)

    alone, done = probe("alone"), threading.Event()
    drawing = threading.Thread(target=draw)
    drawing.start()
    try:
        return [alone, probe("while charts are drawn")]
    finally:
        done.set()
        drawing.join()


if __name__ == "__main__":
    main()
