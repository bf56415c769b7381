"""The cost gate on a table of 20 million rows (or the number given), with default settings.

Calls go over stdio to a real `sqlward serve`. The unindexed filter is sent 21 times with different values: the first
call is the server's first of all, and includes its connecting and reading the catalog. The index is then made by
running what `sqlward advise` prints, and the same statement is sent again to the same server. The bare time is the
driver's own for the refused statement.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing

from benchmarks.support import events
from benchmarks.support.clients import StdioClient
from benchmarks.support.report import elapsed_ms, table
from tests.support.servers import server_class
from tests.support.serving import SQLWARD

FILTER = "SELECT count(*), sum(amount) FROM events WHERE account = {}"


def timed(client, sql, expected):
    started = time.perf_counter()
    result = client.ask("tools/call", {"name": "execute_sql", "arguments": {"sql": sql}})
    took, text = (time.perf_counter() - started) * 1000, result["content"][0]["text"]
    assert (text.partition(":")[0] if result.get("isError") else "answered") == expected, (sql, text)
    return took


def measure(database, rows):
    if (
        database.engine == "postgresql"
        and database.query("SELECT FROM pg_available_extensions WHERE name = 'hypopg'")[1]
    ):
        database.execute("CREATE EXTENSION hypopg")
    bare = elapsed_ms(lambda: database.query(FILTER.format(7)))
    with StdioClient([*SQLWARD, "serve", database.url]) as client:
        first, *refused = [timed(client, FILTER.format(n), "too_expensive") for n in range(21)]
        limited = timed(client, "SELECT * FROM events WHERE account = -1 LIMIT 5", "too_expensive")
        look = timed(client, "SELECT * FROM events", "answered")
        aggregate = timed(client, f"SELECT avg(amount) FROM events WHERE id <= {rows // 7}", "answered")
        script = subprocess.run([*SQLWARD, "advise", database.url], capture_output=True, text=True, check=True).stdout
        database.execute(script)
        passed = statistics.median(timed(client, FILTER.format(n), "answered") for n in range(21))
    gain = re.search(r"About (\S+) times", script)
    return [bare, first, statistics.median(refused), max(refused), limited, look, aggregate, gain and gain[1], passed]


def main(rows=events.ROWS):
    columns = {}
    with tempfile.TemporaryDirectory() as state:
        os.environ["XDG_STATE_HOME"] = state
        for engine in ("postgresql", "sqlite"):
            with closing(server_class(engine)()) as server:
                columns[engine] = measure(events.build(server, rows), rows)
    names = [
        "Unindexed filter, bare driver (ms)",
        "Refused, as the server's first call (ms)",
        "Refused, median (ms)",
        "Refused, slowest (ms)",
        "Refused, with a LIMIT that is never reached (ms)",
        "First 100 rows (ms)",
        f"Aggregate over {rows // 7:,} rows (ms)",
        "Gain that HypoPG estimates (times)",
        "The same filter with the advised index, median (ms)",
    ]
    table([f"{rows:,} rows", *columns], list(zip(names, *columns.values(), strict=True)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
