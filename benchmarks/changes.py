"""What a governed change and its rollback cost, beside a bare UPDATE.

Each change updates one column of 1, 100 or 1,000 rows of a table of 100,000, under a row rule and a mask, with no
confirmation. It includes the rule checks, both images, the rehearsal of its undo and the journal entry. The bare UPDATE
is the driver's own, committed, on an open connection. The PostgreSQL server runs with fsync off; SQLite's file is
synced as usual. Figures are medians.
"""

import itertools
import sqlite3
import tempfile
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import median

import orjson

from benchmarks.support.clients import StdioClient
from benchmarks.support.report import elapsed_ms, median_ms, table
from sqlward import Gateway
from tests.support.servers import server_class
from tests.support.serving import SQLWARD, HttpServer, write_config
from tests.support.writing import TOKENS, make_journal, settings

SCRIPT = """
CREATE TABLE items (id integer PRIMARY KEY, region text, email text, amount numeric(10, 2), stock integer);
WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 100000)
INSERT INTO items SELECT n, 'north', 'c' || n || '@example.com', n % 997, 0 FROM counter; ANALYZE
"""
ROLE = {"rows": {"items": "region = :region"}, "mask": {"items.email": "redact"}, "write": ["items"]}
SIZES = {1: 40, 100: 10, 1_000: 3}  # rows, and how many times
_numbers = itertools.count(1)


def change_and_undo(call, rows, times):
    took = []
    for number in itertools.islice(_numbers, times + 1):
        filters = [{"field": "id", "op": "between", "value": [number, number + rows - 1]}]
        arguments = {"operation": "update", "target": "items", "filters": filters, "values": {"stock": number}}
        answers = []
        changing = elapsed_ms(lambda: answers.append(call("change_data", arguments)["metadata"]))  # noqa: B023
        assert answers[0]["rows_affected"] == rows
        undo = {"transaction_id": answers[0]["transaction_id"]}
        took.append((changing, elapsed_ms(lambda: answers.append(call("rollback_change", undo)["metadata"]))))  # noqa: B023
        assert answers[1]["status"] == "rolled_back"
    return [median(side) for side in zip(*took[1:], strict=True)]


def measure(engine, stack):
    database = stack.enter_context(closing(server_class(engine)())).create_database(SCRIPT)
    make_journal(database.url)
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    document = settings(database.url, ROLE | {"confirm_writes": False}, writes={"max_rows": 1_000})
    config = write_config(folder / "sqlward.yaml", document | {"state_dir": "state"})
    gateway = stack.enter_context(Gateway(config=config, caller="ana"))
    stdio = stack.enter_context(StdioClient([*SQLWARD, "serve", "--config", config, "--as", "ana"]))
    server = stack.enter_context(HttpServer("--config", config))
    post = partial(server.http.post, headers={"authorization": f"Bearer {TOKENS['ana']}"})
    interfaces = {
        "Python": lambda tool, arguments: gateway.call(tool, **arguments).envelope,
        "MCP": lambda tool, arguments: orjson.loads(stdio.timed(tool, arguments | {"format": "json"})[1]),
        "REST": lambda tool, arguments: post(f"{server.root}/mcp/v1/tools/{tool}", json=arguments).json(),
    }
    bare = database.connect() if engine == "postgresql" else sqlite3.connect(database.url, isolation_level=None)
    stack.callback(bare.close)
    for rows, times in SIZES.items():
        update = partial(bare.execute, f"UPDATE items SET amount = amount + 1 WHERE id BETWEEN 1 AND {rows}")
        figures = [figure for call in interfaces.values() for figure in change_and_undo(call, rows, times)]
        yield engine, rows, median_ms(update, times), *figures


def main():
    lines = []
    for engine in "postgresql", "sqlite":
        with ExitStack() as stack:
            lines += measure(engine, stack)
    columns = [f"{name} {work}, ms" for name in ("Python", "MCP", "REST") for work in ("change", "rollback")]
    table(["Engine", "Rows", "Bare UPDATE, ms", *columns], lines)


if __name__ == "__main__":
    main()
