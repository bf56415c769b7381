"""200 clients on one `sqlward serve --http` over PostgreSQL, one of whom sends only ruinous statements.

Settings are the defaults. Each client is a configured caller with its own connection. 199 of them look up a row by key
in a table of 20 million, or sum a range of 100, about twice a second at random moments, and every answer is checked.
The other never pauses for more than 10 ms, and pays no heed to Retry-After. It runs for the seconds given as the
argument (default: 45), between two calm periods that together last a third as long. In a last period, as long as
those, it sends from eight connections a statement that no plan shows to be endless, and which runs until its timeout.
Afterwards every client leaves, and the database is asked what is left.
"""

import asyncio
import itertools
import random
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import orjson
import uvloop

from benchmarks.support import events
from benchmarks.support.clients import KeptConnection
from benchmarks.support.report import percentile, table
from tests.support.servers.postgresql import Server
from tests.support.serving import MODERN, HttpServer, query, write_config

CLIENTS = 200
PAUSE_SECONDS = 0.5
RUINOUS = [
    "SELECT * FROM events WHERE account = {}",
    "SELECT account, sum(amount) FROM events WHERE amount <> {} GROUP BY 1",
    "SELECT count(*) FROM events a JOIN events b ON a.amount = b.amount WHERE a.id > {}",
    "SELECT * FROM events WHERE amount <> {} ORDER BY account LIMIT 10",
]
ENDLESS = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r WHERE n <> -{}) SELECT count(*) FROM r"
LEFT = """SELECT count(*), count(*) FILTER (WHERE state <> 'idle') FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()"""


class Run:
    def __init__(self, server):
        self.address, self.process = urlsplit(server.url), server.process.pid
        self.period = "warm"
        self.times, self.errors, self.memory = defaultdict(list), Counter(), defaultdict(list)
        self.ruined = defaultdict(Counter)

    async def client(self, number):
        """A connection as this caller, and the function that sends a statement on it."""
        address, loop = self.address, asyncio.get_running_loop()
        transport, connection = await loop.create_connection(KeptConnection, address.hostname, address.port)
        head = (
            f"POST {address.path} HTTP/1.1\r\nhost: {address.netloc}\r\nauthorization: Bearer token-{number:020}\r\n"
            "accept: application/json, text/event-stream\r\ncontent-type: application/json\r\n"
            f"mcp-protocol-version: {MODERN}\r\nmcp-method: tools/call\r\nmcp-name: execute_sql\r\ncontent-length: "
        ).encode()

        async def send(sql):
            body = orjson.dumps(query(1, sql, MODERN))
            answer = await asyncio.shield(connection.post(b"%b%d\r\n\r\n%b" % (head, len(body), body)))
            return orjson.loads(re.search(rb"\{.*", answer)[0])["result"]["content"][0]["text"]

        return transport, send

    async def ordinary(self, number):
        chance, (transport, send) = random.Random(number), await self.client(number)
        with closing(transport):
            while True:
                await asyncio.sleep(chance.uniform(0, 2 * PAUSE_SECONDS))
                first, count = chance.randrange(1, events.ROWS - 100), chance.choice([1, 100])
                where = f"id = {first}" if count == 1 else f"id BETWEEN {first} AND {first + count - 1}"
                period, started = self.period, time.perf_counter()
                text = await send(f"SELECT sum(amount) FROM events WHERE {where}")
                self.times[period].append((time.perf_counter() - started) * 1000)
                self.errors[period] += text != f"sum\n{sum(n % 977 for n in range(first, first + count))}"

    async def ruinous(self, shapes):
        transport, send = await self.client(0)
        with closing(transport):
            for number, shape in enumerate(itertools.cycle(shapes), 1):
                self.ruined[self.period][(await send(shape.format(number))).partition(":")[0]] += 1
                await asyncio.sleep(0.01)

    async def spend(self, period, seconds, beside=()):
        self.period, tasks = period, [asyncio.create_task(work) for work in beside]
        for _ in range(10):
            await asyncio.sleep(seconds / 10)
            self.memory[period].append(resident_megabytes(self.process))
        await stop(tasks)

    async def main(self, seconds):
        others = [asyncio.create_task(self.ordinary(number)) for number in range(1, CLIENTS)]
        await self.spend("warm", 5, [self.ruinous(RUINOUS[:1])])
        await self.spend("calm", seconds / 6)
        await self.spend("ruinous", seconds, [self.ruinous(RUINOUS)])
        await self.spend("calm", seconds / 6)
        await self.spend("endless", seconds / 3, [self.ruinous([ENDLESS]) for _ in range(8)])
        await stop(others)
        await asyncio.sleep(3)


async def stop(tasks):
    for task in tasks:
        assert task.cancel(), task.exception()
    await asyncio.gather(*tasks, return_exceptions=True)


def resident_megabytes(process):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{process}/status").read_text())[1]) / 1024


def main(seconds=45):
    with closing(Server()) as postgres, tempfile.TemporaryDirectory() as folder:
        database = events.build(postgres)
        database.execute("VACUUM events")
        config = {
            "databases": {"db": {"url": database.url, "roles": {"staff": {}}}},
            "callers": {f"caller-{n}": {"role": "staff", "token": f"token-{n:020}"} for n in range(CLIENTS)},
            "state_dir": folder,
        }
        with HttpServer("--config", write_config(Path(folder, "sqlward.yaml"), config)) as server:
            uvloop.run((run := Run(server)).main(seconds))
            ((connections, busy),) = database.query(LEFT)[1]
        time.sleep(0.5)
        ((after_exit, _),) = database.query(LEFT)[1]
    rows = []
    for period, length in {"calm": seconds / 3, "ruinous": seconds, "endless": seconds / 3}.items():
        times, memory = run.times[period], run.memory[period]
        ruined = ", ".join(f"{count:,} {code}" for code, count in run.ruined[period].most_common())
        figures = len(times), run.errors[period], percentile(times, 0.5), percentile(times, 0.99)
        rows.append([f"{period}, {length:.0f} s", *figures, ruined, f"{memory[0]:.1f} to {memory[-1]:.1f}"])
    table(
        ["Period", "Others' calls", "Their errors", "p50 (ms)", "p99 (ms)", "The one client got", "Memory (MB)"], rows
    )
    table(
        ["Connections once all have left (pool of 4)", "Of them busy", "After exit"], [[connections, busy, after_exit]]
    )


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
