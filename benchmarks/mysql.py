"""The cost of a call on MySQL and MariaDB, beside the bare driver's.

Each server is a throwaway one on loopback, without TLS, with 200,000 orders. The driver is asyncmy on uvloop: it runs
the statement and fetches Python values, with no transaction or check. "Engine" is sqlward's engine alone: a read-only
transaction, the statement and the check of its tables' definitions. "Whole call" is `execute_sql` through the Python
API as far as its text, and "over stdio" the same from a bare MCP client. Literals change on each call, the four take
turns, and times are medians in milliseconds.
"""

import statistics
import sys
import tempfile
import time
from contextlib import closing

import asyncmy
import uvloop

from benchmarks.support.clients import StdioClient
from benchmarks.support.report import table
from sqlward import Gateway
from sqlward.results.model import Window
from sqlward.stages import Admitted, Approved
from tests.support.bare_engine import numbers
from tests.support.servers import server_class

SCRIPT = f"""
CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(40));
CREATE TABLE orders (
    id INT PRIMARY KEY, customer_id INT, status VARCHAR(10), total DECIMAL(10, 2), placed DATETIME, note VARCHAR(80)
);
INSERT INTO customers SELECT i, CONCAT('customer ', i) FROM ({numbers(3)}) n;
INSERT INTO orders SELECT i, i % 1000, 'paid', i / 7, '2024-01-01' + INTERVAL i MINUTE, CONCAT('note ', i)
FROM ({numbers(6)}) n WHERE i < 200000 ORDER BY i;
ANALYZE;
"""
STATEMENTS = {
    "lookup by key": "SELECT * FROM orders WHERE id = {}",
    "small join": "SELECT o.id, c.name FROM orders o JOIN customers c ON c.id = o.customer_id WHERE o.id = {}",
    "100 rows": "SELECT * FROM orders WHERE id > {} ORDER BY id LIMIT 100",
    "1,000 rows": "SELECT * FROM orders WHERE id > {} ORDER BY id LIMIT 1000",
}
CALLS = 400


async def compare(database, client):
    url = f"{database.url}?ssl-mode=DISABLED"
    driver = await asyncmy.connect(
        host="127.0.0.1", port=database.server.port, user="root", database=database.name, autocommit=True
    )
    async with Gateway(url) as gateway:
        [engine] = [served.engine for served in gateway.databases.values()]
        catalog = await engine.load_catalog()

        async def by_driver(sql):
            async with driver.cursor() as cursor:
                await cursor.execute(sql)
                assert await cursor.fetchall()

        async def by_engine(sql):
            names = frozenset(name for name in ("orders", "customers") if name in sql)
            assert (await engine.run(Admitted(Approved(sql, (), catalog, names), Window(1000, 100_000), 30))).rows

        async def by_call(sql):
            reply = await gateway.invoke("execute_sql", {"sql": sql}, gateway.caller(None))
            assert reply.success and reply.text

        async def over_stdio(sql):
            client.timed("execute_sql", {"sql": sql})

        lines = []
        for label, form in STATEMENTS.items():
            times = {way: [] for way in (by_driver, by_engine, by_call, over_stdio)}
            for number in range(CALLS):
                for way, taken in times.items():
                    started = time.perf_counter()
                    await way(form.format(number * 97))
                    taken.append((time.perf_counter() - started) * 1000)
            lines.append([engine.dialect.title, label, *map(statistics.median, times.values())])
    await driver.ensure_closed()
    return lines


def main():
    lines = []
    for engine in ("mysql", "mariadb"):
        with closing(server_class(engine)()) as server, tempfile.TemporaryDirectory() as state:
            database = server.create_database(SCRIPT)
            command = [sys.executable, "-m", "sqlward", "serve", f"{database.url}?ssl-mode=DISABLED"]
            with StdioClient(command, {"XDG_STATE_HOME": state}) as client:
                lines += uvloop.run(compare(database, client))
    table(["Server", "Statement", "Bare driver", "Engine", "Whole call", "Over stdio"], lines)


if __name__ == "__main__":
    main()
