"""A CSV file of 5 million rows, from the start of a process to its first answer, beside plain DuckDB.

The file has seven mixed columns and is in the page cache. Each contender is a new process that sums a decimal column by
a text one: Python with only DuckDB, `sqlward call`, and `sqlward serve` with a bare MCP client over stdio. They take
turns, and the median of the rounds is shown, with the processor time of each, which other work disturbs less. The last
row is the same question in a server that has kept the file in steady use. Arguments: rows, rounds.
"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

from benchmarks.support.clients import StdioClient
from benchmarks.support.report import elapsed_ms, table

SQLWARD = Path(sys.executable).with_name("sqlward")
QUESTION = "SELECT region, sum(amount) FROM {} GROUP BY region ORDER BY region"
ROWS = """
SELECT i AS id, hash(i) % 100000 AS customer, ['north', 'south', 'east', 'west'][1 + i % 4] AS region,
    DATE '2020-01-01' + (i % 1500)::INT AS sold, (hash(i + 1) % 100000 / 100)::DECIMAL(8, 2) AS amount,
    1 + i % 9 AS quantity, 'note ' || hash(i + 2) % 5000 AS note
FROM range({}) numbers(i)"""


def measured(work):
    def cpu_ms():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) * 1000

    before = cpu_ms()
    return work(), cpu_ms() - before


def main(rows=5_000_000, rounds=5):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sales.csv")
        duckdb.execute(f"COPY ({ROWS.format(rows)}) TO '{path}'")
        [(total,)] = duckdb.execute(f"SELECT sum(amount) FROM ({ROWS.format(rows)}) WHERE region = 'east'").fetchall()
        arguments, environment = {"sql": QUESTION.format("sales")}, {"XDG_STATE_HOME": folder}

        def run(*command):
            return elapsed_ms(lambda: subprocess.run(command, check=True, capture_output=True, env=environment))

        def serve():
            started = time.perf_counter()
            with StdioClient([SQLWARD, "serve", path], environment) as client:
                assert str(total) in client.timed("execute_sql", arguments)[1]
                return (time.perf_counter() - started) * 1000

        plain = f"import duckdb; print(duckdb.execute({QUESTION.format(repr(str(path)))!r}).fetchall())"
        contenders = {
            "plain DuckDB": lambda: run(sys.executable, "-c", plain),
            "sqlward call": lambda: run(SQLWARD, "call", "execute_sql", json.dumps(arguments), "--db", path),
            "sqlward serve": serve,
        }
        turns = [[measured(work) for work in contenders.values()] for _ in range(rounds)]
        medians = [[statistics.median(times) for times in zip(*runs, strict=True)] for runs in zip(*turns, strict=True)]
        with StdioClient([SQLWARD, "serve", path], environment) as client:
            later = [client.timed("execute_sql", arguments)[0] for _ in range(20)][-5:]
    wall, cpu = medians[0]
    lines = [[name, ms, ms / wall, used, used / cpu] for name, (ms, used) in zip(contenders, medians, strict=True)]
    lines.append(["a later call", statistics.median(later), statistics.median(later) / wall, None, None])
    table([f"{rows:,} rows", "ms", "ratio", "processor ms", "ratio"], lines)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
