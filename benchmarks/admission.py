"""What the breaker, the queue, the cost gate, fingerprints and metrics add to a cheap call, together.

Statements are approved beforehand against a real SQLite file and not run, so the time is that of admission and of the
monitor's record alone. Each figure is the least CPU time of five rounds of 300 calls. "New shape" gives each call a
statement that has not been seen before.
"""

import asyncio
import gc
import itertools
import os
import tempfile
import time
from contextlib import closing

from benchmarks.support.report import table
from sqlward import Gateway
from sqlward.config.models import Config
from sqlward.health.admission import Visit
from sqlward.health.audit import Entry
from sqlward.policy.callers import LOCAL
from sqlward.results.model import Window
from sqlward.road import Trace
from sqlward.stages import Statement
from tests.support.servers.sqlite import Server

CALLS = 300
SCRIPT = """CREATE TABLE small (id INTEGER PRIMARY KEY, n); CREATE TABLE large (id INTEGER PRIMARY KEY, small_id);
    WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 20000)
    INSERT INTO large SELECT n, n FROM r;
    INSERT INTO small SELECT * FROM large LIMIT 500"""
WORK = {
    "A table below the limit": "SELECT n AS {} FROM small WHERE id = 5",
    "A key of a table above it": "SELECT small_id AS {} FROM large WHERE id = 5",
    "A join on keys above it": "SELECT n AS {} FROM large JOIN small ON small.id = small_id WHERE large.id = 5",
}


async def microseconds(gateway, statements):
    database, monitor, trace, window = gateway.databases["db"], gateway.deployment.monitor, Trace(), Window(100, 8_000)
    batch = [await database.prepare(LOCAL, Statement(next(statements)), trace) for _ in range(CALLS)]
    entry = Entry(0, LOCAL, "execute_sql", "query", "db", [], [], 1, 0.001, None, None)
    gc.freeze()  # the collector is not to be timed on the trees just parsed
    started = time.thread_time()
    for prepared in batch:
        async with Visit(database.admission, LOCAL, prepared, trace, window, 30):
            pass
        monitor.record(entry, trace.last_target, None)
    return (time.thread_time() - started) / CALLS * 1e6


async def main():
    rows, numbers = [], itertools.count()
    with closing(Server()) as server, tempfile.TemporaryDirectory() as state:
        os.environ["XDG_STATE_HOME"] = state
        settings = {"url": server.create_database(SCRIPT).url, "limits": {"scan_rows": 10_000}}
        async with Gateway(config=Config.model_validate({"databases": {"db": settings}})) as gateway:
            for name, sql in WORK.items():
                kinds = itertools.repeat(sql.format("a")), map(sql.format, (f"a{number}" for number in numbers))
                rows.append([name, *[min([await microseconds(gateway, kind) for _ in range(5)]) for kind in kinds]])
    table(["Microseconds a call", "Known shape", "New shape"], rows)


if __name__ == "__main__":
    asyncio.run(main())
