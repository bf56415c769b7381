"""What structured search costs, beside the same question as SQL.

Method: a table of 200,000 sales with an index on the date, and 1,000 customers. Each figure is the median of calls
to a running server, one at a time: `execute_sql` and `search_data` over MCP on stdio, and `POST /mcp/v1/search` on a
kept connection. Each intent is compiled anew, and its session is written to the state file.
"""

import statistics
import tempfile
from contextlib import closing
from pathlib import Path

import orjson

from benchmarks.support.clients import StdioClient, load
from benchmarks.support.report import table
from tests.support.servers import server_class
from tests.support.serving import SQLWARD, HttpServer, write_config

SCRIPT = """
CREATE TABLE customers (id integer PRIMARY KEY, region varchar(10));
CREATE TABLE sales (
    id integer PRIMARY KEY, customer_id integer REFERENCES customers (id), amount decimal(10,2), sold date);
INSERT INTO customers WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999)
    SELECT i, 'r' || (i % 5) FROM n;
INSERT INTO sales WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 199999)
    SELECT i, i % 1000, (i % 9973) / 100.0, {day} FROM n;
CREATE INDEX sales_by_date ON sales (sold);
ANALYZE;
"""
DAY = {"sqlite": "date('2024-01-01', (i / 200) || ' days')", "postgresql": "DATE '2024-01-01' + i / 200"}
MARCH = "sold >= '2024-03-01' AND sold < '2024-04-01'"
CASES = {
    "One row by its key": ({"filters": "id = 7"}, "SELECT * FROM sales WHERE id = 7"),
    "A page of 50 rows, with a cursor": ({}, "SELECT * FROM sales ORDER BY id LIMIT 50"),
    "One month's total by region": (
        {"filters": "sold = 2024-03", "aggregations": "sum(amount)", "group_by": "customer.region"},
        f"SELECT region, sum(amount) FROM sales JOIN customers c ON c.id = customer_id WHERE {MARCH} GROUP BY 1",
    ),
    "Every row's total by month": (
        {"aggregations": "sum(amount)", "group_by": "sold:month"},
        "SELECT substr(CAST(sold AS text), 1, 7), sum(amount) FROM sales GROUP BY 1 ORDER BY 1",
    ),
}
SECONDS = 1


def over_stdio(client, tool, arguments):
    client.timed(tool, arguments)
    times = []
    while sum(times) < SECONDS * 1000:
        times.append(client.timed(tool, arguments)[0])
    return statistics.median(times)


def over_rest(server, intent):
    request = orjson.dumps(intent), b'"success":true'
    headers = {"content-type": "application/json"}
    return statistics.median(load(f"{server.root}/mcp/v1/search", headers, 1, SECONDS, lambda _: request))


def measure(engine, folder):
    with closing(server_class(engine)()) as database_server:
        url = database_server.create_database(SCRIPT.format(day=DAY[engine])).url
        config = write_config(Path(folder, "sqlward.yaml"), {"databases": {"shop": {"url": url}}, "state_dir": folder})
        with StdioClient([*SQLWARD, "serve", "--config", config]) as client, HttpServer("--config", config) as server:
            for name, (parts, sql) in CASES.items():
                intent = {"target": "sales", "timeout_ms": 10_000, **parts}
                as_sql = over_stdio(client, "execute_sql", {"sql": sql})
                yield [engine, name, as_sql, over_stdio(client, "search_data", intent), over_rest(server, intent)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        header = ["Engine", "Question", "SQL over MCP (ms)", "Intent over MCP (ms)", "Intent over REST (ms)"]
        table(header, [row for engine in DAY for row in measure(engine, folder)])
