"""sqlward beside four peers on one PostgreSQL, with default settings: `make bench`.

`orders` has a million rows of seven mixed columns. Each server is asked by the same bare JSON-RPC client, in turns of
25 calls or 100 ms, with a new literal on every call; times are medians. Every answer is checked for its number of rows
and for the values of its first and last row. Name some parts (stdio, rules, http, text, start) to run those alone.
"""

import hashlib
import itertools
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from os import environ
from pathlib import Path

import httpx2
import orjson
import psutil
import psycopg

from benchmarks.support import orders, peers
from benchmarks.support.clients import StdioClient, call_message, load, open_session
from benchmarks.support.report import elapsed_ms, median_ms, percentile, table
from tests.support.needs import free_port
from tests.support.servers import postgresql
from tests.support.serving import SQLWARD, wait_until, write_config

TURN, ROUNDS, WARM_UP_ROUNDS = 25, 40, 8
LONGEST_TURN_MS = 100
RULES = {"rows": {"orders": "quantity <= :most", "customers": "region IN (:regions)"}}
ATTRIBUTES = {"most": 9, "regions": ["north", "south"]}  # every row passes, so that the answers are as long


def note_of(order):
    return "ref-" + hashlib.md5(str(order).encode()).hexdigest()[:10]


def connect(entrant):
    return StdioClient(entrant.stdio, entrant.environment)


def asker(client, entrant, work):
    def ask(order):
        took, text = client.timed(entrant.tool, {"sql": work.statement(order)})
        notes = re.findall(r"ref-\w+", text)
        assert (len(notes), notes[0], notes[-1]) == (work.rows, note_of(order), note_of(order + work.rows - 1)), text
        return took

    return ask


def interleaved(askers, seed=0):
    """Each one's median milliseconds."""
    ids = iter(orders.order_ids(TURN * (ROUNDS + WARM_UP_ROUNDS) * len(askers), seed))

    def turn(ask):
        taken = []
        while len(taken) < TURN and sum(taken) < LONGEST_TURN_MS:
            taken.append(ask(next(ids)))
        return taken

    rounds = [[turn(ask) for ask in askers] for _ in range(WARM_UP_ROUNDS + ROUNDS)][WARM_UP_ROUNDS:]
    return [statistics.median(itertools.chain(*turns)) for turns in zip(*rounds, strict=True)]


def stdio(entrants, **_):
    rows = []
    with ExitStack() as stack:
        clients = [stack.enter_context(connect(entrant)) for entrant in entrants]
        for seed, work in enumerate([*orders.USUAL, orders.NEW_SHAPE]):
            ours, *theirs = interleaved([asker(*pair, work) for pair in zip(clients, entrants, strict=True)], seed)
            rows.append([work.name, ours, *theirs, min(theirs) / ours])
    mean = statistics.geometric_mean(row[-1] for row in rows[:-1])
    rows.insert(-1, ["geometric mean of the four", *[None] * len(entrants), mean])
    table(["stdio, ms", *(entrant.name for entrant in entrants), "fastest peer ÷ sqlward"], rows)


def rules(url, folder, **_):
    """The database's own share is the bare driver's time for the same filters, written into the statement."""
    roles = {"plain": {}, "ruled": {**RULES, "mask": {"customers.email": "partial", "orders.status": "redact"}}}
    callers = {name: {"role": name, "attributes": ATTRIBUTES, "calls_per_minute": 10**9} for name in roles}
    config = write_config(
        folder / "rules.yaml", {"databases": {"shop": {"url": url, "roles": roles}}, "callers": callers}
    )
    entrants = [peers.sqlward("--config", config, "--as", name) for name in roles]
    rows = []
    with ExitStack() as stack:
        clients = [stack.enter_context(connect(entrant)) for entrant in entrants]
        driver = stack.enter_context(psycopg.connect(url, autocommit=True)).pgconn
        for work in orders.USUAL:

            def bare(order, change=str, work=work):
                sql = change(work.statement(order)).encode()
                return elapsed_ms(lambda: driver.exec_(sql))

            askers = [asker(*pair, work) for pair in zip(clients, entrants, strict=True)]
            plain, ruled, direct, filtered = interleaved([*askers, bare, lambda order: bare(order, _filtered_by_hand)])
            rows.append([work.name, plain, ruled, filtered - direct, (ruled - max(filtered - direct, 0)) / plain])
    table(["ms", "no rule", "row rules and masks", "the database's own share", "ratio beyond that share"], rows)


def _filtered_by_hand(sql):
    own_orders = (
        "(SELECT id, customer_id, '[REDACTED]' AS status, total, quantity, placed_at, note FROM orders "
        "WHERE quantity <= 9)"
    )
    own_customers = (
        "(SELECT id, name, '****' || right(email, 4) AS email FROM customers WHERE region IN ('north', 'south'))"
    )
    sql = sql.replace("FROM orders WHERE", "FROM orders orders WHERE")
    return sql.replace("FROM orders", f"FROM {own_orders}").replace("JOIN customers", f"JOIN {own_customers}")


@contextmanager
def listening(entrant):
    port = free_port()
    command, quiet = list(map(str, entrant.http(port))), subprocess.DEVNULL
    with subprocess.Popen(command, env={**environ, **entrant.environment}, stdout=quiet, stderr=quiet) as process:

        def opened():
            with suppress(httpx2.TransportError):
                return open_session(url)

        url = f"http://127.0.0.1:{port}/mcp"
        try:
            yield url, wait_until(opened)
        finally:
            process.terminate()


def http(entrants, connections=32, seconds=3, rounds=5, **_):
    def next_call(number):
        order = number * 7919 % orders.ORDERS + 1
        return call_message(number, "execute_sql", {"sql": orders.LOOKUP.statement(order)}), note_of(order).encode()

    entrants = [entrant for entrant in entrants if entrant.http]
    with ExitStack() as stack:
        servers = [stack.enter_context(listening(entrant)) for entrant in entrants]
        _, *runs = [[load(*server, connections, seconds, next_call) for server in servers] for _ in range(rounds + 1)]
    times = [[took for run in runs for took in run[place]] for place in range(len(entrants))]
    rows = [
        ["calls a second", *(len(taken) // (seconds * rounds) for taken in times)],
        ["median, ms", *map(statistics.median, times)],
        ["p99, ms", *(percentile(taken, 0.99) for taken in times)],
    ]
    table([f"HTTP, {connections} connections", *(entrant.name for entrant in entrants)], rows)


def text(entrants, url, **_):
    entrants = [entrants[0], peers.sqlward(url, "--tools", "minimal", name="sqlward, minimal"), *entrants[1:]]
    columns = []
    for entrant in entrants:
        with connect(entrant) as client:
            parts = [
                orjson.dumps(client.ask("tools/list")["tools"]).decode(),
                entrant.describe(client, ["orders", "customers"]),
                client.timed(entrant.tool, {"sql": orders.USUAL[2].statement(500_000)})[1],
            ]
        columns.append([*map(len, parts), sum(map(len, parts)), peers.count_tokens("".join(parts))])
    names = ["tool list", "two schemas", "100 rows", "in all", "in all, tokens"]
    table(["characters", *(entrant.name for entrant in entrants)], zip(names, *columns, strict=True))


def start(entrants, rounds=5, **_):
    def once(entrant):
        started = time.perf_counter()
        with connect(entrant) as client:
            asker(client, entrant, orders.LOOKUP)(1)
            took = time.perf_counter() - started
            client.ask("tools/list")
            time.sleep(1)
            server = psutil.Process(client.process.pid)
            return took, sum(p.memory_info().rss for p in [server, *server.children(recursive=True)]) / 2**20

    runs = [[once(entrant) for entrant in entrants] for _ in range(rounds)]
    rows = [
        [name, *(statistics.median(run[place][part] for run in runs) for place in range(len(entrants)))]
        for part, name in enumerate(["start to first answer, s", "idle memory, MB resident"])
    ]
    table(["", *(entrant.name for entrant in entrants)], rows)
    ours, bare = (
        median_ms(lambda command=command: subprocess.run(command, stdout=subprocess.DEVNULL, check=True), 15)
        for command in ([*SQLWARD, "--help"], [sys.executable, "-c", "import cyclopts"])
    )
    table(["`sqlward --help`, ms", "Python with Cyclopts, ms", "ratio"], [[ours, bare, ours / bare]])


def main(*names):
    peers.install()
    postgresql.SETTINGS["shared_buffers"] = "512MB"
    with closing(postgresql.Server()) as server, tempfile.TemporaryDirectory() as scratch:
        environ["XDG_STATE_HOME"] = scratch
        database = server.create_database(orders.SCRIPT)
        database.execute("VACUUM ANALYZE")
        _, url = database.create_login("IN ROLE pg_read_all_data")
        entrants = [peers.sqlward(url), *peers.peers(url, Path(scratch))]
        for part in stdio, rules, http, text, start:
            if not names or part.__name__ in names:
                part(entrants=entrants, url=url, folder=Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
