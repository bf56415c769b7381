"""Every built-in tool through every interface on every engine, and `execute_sql` at ten times the usual sizes.

The shop has 20 tables, and 20,000 orders. Times are medians, with a new literal on every call, for a configured caller
with default settings. The bare driver fetches the same statement's rows on an open connection. A command-line call is a
new process each time. Name engines to run those alone.
"""

import itertools
import os
import sqlite3
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import urlsplit

import duckdb
import orjson
import psycopg
import pymysql

from benchmarks.support.clients import StdioClient
from benchmarks.support.report import median_ms, table
from sqlward import Gateway
from tests.support.servers import ENGINES, server_class
from tests.support.serving import SQLWARD, HttpServer, write_config

ORDERS = 20_000
_numbers = itertools.count(1)

CALLS = {
    "`execute_sql`, one row": lambda n: ("execute_sql", {"sql": f"SELECT * FROM orders WHERE id = {n}"}),
    "`execute_sql`, 100 rows": lambda n: ("execute_sql", {"sql": page(n, 100)}),
    "`get_table_schema`": lambda n: ("get_table_schema", {"table_name": "orders"}),
    "`get_multiple_table_schemas`": lambda n: ("get_multiple_table_schemas", {"table_names": ["orders", "other_1"]}),
    "`search_schema`": lambda n: ("search_schema", {"question": f"total of paid orders over {n}"}),
    "`search_data`": lambda n: (
        "search_data",
        {"target": "orders", "filters": [{"field": "id", "op": "=", "value": n}]},
    ),
    "`visualize`": lambda n: ("visualize", {"sql": f"SELECT note, total FROM orders WHERE id BETWEEN {n} AND {n + 9}"}),
    "`change_data`": lambda n: (
        "change_data",
        {"operation": "update", "target": "orders", "filters": [{"field": "id", "op": "=", "value": n}]}
        | {"values": {"quantity": n}},
    ),
    "`get_current_utc_date`": lambda n: ("get_current_utc_date", {}),
}
# The usual size, and the call at a size.
SIZES = {
    "rows": (100, lambda size, n: {"sql": page(n, size)}),
    "columns": (30, lambda size, n: {"sql": f"SELECT * FROM wide_{size} WHERE c0 <> -{n}"}),
    "characters in a cell": (2_000, lambda size, n: {"sql": f"SELECT v FROM cell_{size} WHERE k <> -{n} LIMIT 100"}),
    "values in a statement": (
        200,
        lambda size, n: {"sql": f"SELECT count(*) AS n{n} FROM orders WHERE id IN {tuple(range(n, n + size))}"},
    ),
}


def page(first, rows):
    return f"SELECT * FROM orders WHERE id BETWEEN {first} AND {first + rows - 1} ORDER BY id LIMIT {rows}"


def number():
    return next(_numbers) * 7 % (ORDERS - 2_000) + 1


def shop(server, tables):
    rows = [f"({n}, '{('new', 'paid')[n % 2]}', {n % 997}.25, {n % 9}, '2024-03-01', 'ref-{n}')" for n in range(ORDERS)]
    script = [
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, status VARCHAR(9), total DECIMAL(9, 2), quantity INTEGER, "
        "placed DATE, note VARCHAR(20))",
        f"INSERT INTO orders VALUES {', '.join(rows)}",
        *(f"CREATE TABLE other_{n} (id INTEGER, label_{n} VARCHAR(9), made DATE)" for n in range(tables - 5)),
    ]
    for size in 30, 300:
        script.append(f"CREATE TABLE wide_{size} ({', '.join(f'c{n} INTEGER' for n in range(size))})")
        script.append(f"INSERT INTO wide_{size} VALUES {tuple(range(size))}")
    for size in 2_000, 20_000:
        script.append(f"CREATE TABLE cell_{size} (k INTEGER, v TEXT)")
        script.append(f"INSERT INTO cell_{size} VALUES (1, '{'some text ' * (size // 10)}')")
    return server.create_database(";".join(script))


def configure(folder, database, writes=False, callers=1):
    role = {"write": ["orders"], "confirm_writes": False} if writes else {}
    people = {f"c{n}": {"role": "staff", "token": f"token-{n}", "calls_per_minute": 10**9} for n in range(callers)}
    config = {"databases": {"shop": {"url": database.url, "roles": {"staff": role}}}, "callers": people}
    path = write_config(folder / f"{next(_numbers)}.yaml", config)
    if writes:
        subprocess.run([*SQLWARD, "journal", "init", "--config", path], check=True, capture_output=True)
    return path


def bare_driver(stack, database):
    url = urlsplit(database.url)
    connect = {
        "sqlite": lambda: sqlite3.connect(database.url),
        "duckdb": lambda: duckdb.connect(database.url, read_only=True),
        "postgresql": lambda: psycopg.connect(database.url, autocommit=True),
    }.get(
        database.engine,
        lambda: pymysql.connect(
            host=url.hostname, port=url.port, user=url.username, password=url.password or "", database=url.path[1:]
        ),
    )
    cursor = stack.enter_context(closing(connect())).cursor()
    return lambda tool, arguments: (cursor.execute(arguments["sql"]), cursor.fetchall())


def over_mcp(stack, config):
    return stack.enter_context(StdioClient([*SQLWARD, "serve", "--config", config, "--as", "c0"])).timed


def over_rest(stack, config, callers=1):
    server = stack.enter_context(HttpServer("--config", config))

    def call(tool, arguments):
        headers = {"authorization": f"Bearer token-{next(_numbers) % callers}"}
        server.http.post(f"{server.root}/mcp/v1/tools/{tool}", json=arguments, headers=headers).raise_for_status()

    return call


def in_python(stack, config):
    gateway = stack.enter_context(Gateway(config=config, caller="c0"))

    def call(tool, arguments):
        reply = gateway.call(tool, **arguments)
        assert reply.success, reply.text

    return call


def from_a_shell(stack, config):
    def call(tool, arguments):
        command = [*SQLWARD, "call", tool, orjson.dumps(arguments), "--config", config, "--as", "c0"]
        subprocess.run(command, check=True, capture_output=True)

    return call


def timed(call, make, times):
    def once():
        call(*make(number()))

    for _ in range(times // 5):
        once()
    return median_ms(once, times)


def tools(server, folder, results):
    database, writes = shop(server, 20), "writes" in server.features
    config = configure(folder, database, writes)
    interfaces = {"MCP on stdio": over_mcp, "REST": over_rest, "Python": in_python, "command line": from_a_shell}
    for interface, opened in interfaces.items():
        with ExitStack() as stack:
            call = opened(stack, config)
            for name, make in CALLS.items():
                times = 1 if opened is from_a_shell else 15 if "visualize" in name else 100
                results[interface][name].append(timed(call, make, times) if writes or "change" not in name else None)
    with ExitStack() as stack:
        driver = bare_driver(stack, database)
        for name in list(CALLS)[:2]:
            results["bare driver"][name].append(timed(driver, CALLS[name], 100))


def sizes(server, folder, results):
    def record(name, *times):
        usual, tenfold, *bare = times
        results["usual → ten times (bare driver)"][name].append(
            f"{usual:.2f} → {tenfold:.2f}" + "".join(f" ({took:.2f})" for took in bare)
        )

    databases = [shop(server, tables) for tables in (50, 500)]
    with ExitStack() as stack:
        clients = [over_mcp(stack, configure(folder, database)) for database in databases]
        driver = bare_driver(stack, databases[0])
        for name, (usual, arguments) in SIZES.items():
            ways = (clients[0], usual), (clients[0], usual * 10), (driver, usual * 10)
            times = [timed(call, lambda n, s=size, a=arguments: ("execute_sql", a(s, n)), 50) for call, size in ways]
            record(f"{usual:,} {name}", *times)
        overview = {"overview": lambda n: ("get_table_schema", {})}
        for name, make in (
            overview | {name: CALLS[name] for name in ("`execute_sql`, one row", "`search_schema`")}
        ).items():
            record(f"50 tables: {name}", *[timed(call, make, 50) for call in clients])
        rests = [over_rest(stack, configure(folder, databases[0], callers=many), many) for many in (100, 1_000)]
        record("100 callers, over REST", *[timed(call, CALLS["`execute_sql`, one row"], 1_000) for call in rests])


def main(*engines):
    engines, results = engines or ENGINES, defaultdict(lambda: defaultdict(list))
    for engine in engines:
        with closing(server_class(engine)()) as server, tempfile.TemporaryDirectory() as scratch:
            os.environ["XDG_STATE_HOME"] = scratch
            tools(server, Path(scratch), results)
            sizes(server, Path(scratch), results)
    for title, rows in results.items():
        table([f"{title}, ms", *engines], [[name, *cells] for name, cells in rows.items()])


if __name__ == "__main__":
    main(*sys.argv[1:])
