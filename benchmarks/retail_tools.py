"""Each retail tool, against its own SQL run directly.

The tool is timed as a client sees it, over MCP on stdio, with every guard on. "Direct" is the pack's statements sent by
the database's driver on an open connection, with every row fetched; it leaves out the check of the store and of the
day, and the model's work in a search. For `custom` it is the same SQL with the store's filter written by hand. The two
take turns after a warm-up, and each figure is the least of the turns, in milliseconds.

With no arguments it builds the demo at its usual 5,000 transactions, on SQLite and PostgreSQL. For 5 million, build
with `sqlward demo --scale 1000 --db DATABASE`, and give the databases as arguments.
"""

import re
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from datetime import date
from pathlib import Path
from unittest.mock import patch

import psycopg

from benchmarks.support.clients import StdioClient
from benchmarks.support.report import elapsed_ms, table
from sqlward import Gateway
from sqlward.road import Database
from tests.support.servers import postgresql
from tests.support.serving import SQLWARD

STORE = {"store_id": "seattle"}
CUSTOM = "SELECT payment_method, count(*) FROM sales_transactions WHERE transaction_date >= '{}'{} GROUP BY 1"
SINCE = date.today().replace(day=1)
LATEST_SALE = """SELECT t.customer_id, i.product_id FROM sales_transactions t JOIN sales_transaction_items i
USING (transaction_id) WHERE t.store_id = 'seattle' AND t.transaction_type = 'sale' AND t.customer_id IS NOT NULL
ORDER BY t.transaction_date DESC LIMIT 1"""
SECONDS_EACH, FEWEST_TURNS, MOST_TURNS = 1, 3, 50


def calls(customer, product):
    for kind in "daily_sales", "top_products", "customer_analysis", "category_performance", "sales_trends":
        yield kind, "execute_sales_query", {"query_type": kind, "limit": 30}
    yield "custom", "execute_sales_query", {"query_type": "custom", "query": CUSTOM.format(SINCE, "")}
    for kind in "summary", "customer_segmentation", "product_performance", "seasonal_trends":
        yield kind, "generate_business_insights", {"analysis_type": kind}
    for kind in "trending", "cross_sell", "similar_products", "customer_based":
        yield kind, "get_product_recommendations", {"type": kind, "product_id": product, "customer_id": customer}
    for tool in "semantic_search_products", "hybrid_product_search":
        yield tool, tool, {"query": "something to keep rain off"}


def statements_of(gateway, tool, arguments):
    """As the pack wrote them, before the policy, with their values written in."""
    with patch.object(Database, "prepare", autospec=True, side_effect=Database.prepare) as prepare:
        gateway.call(tool, **arguments).raise_for_refusal()
    sent = [call.args[2] for call in prepare.call_args_list]
    own = [statement for statement in sent if not re.search("FROM stores|^SELECT CURRENT_DATE", statement.sql)]
    return list(dict.fromkeys(map(written_out, own)))


def written_out(statement):
    def literal(value):
        if isinstance(value, list):
            return ", ".join(map(literal, value))
        return "NULL" if value is None else str(value) if isinstance(value, int) else f"'{value}'"

    return re.sub(r":(\w+)", lambda found: literal(statement.values[found[1]]), statement.sql)


def measure(url):
    is_file = "://" not in url
    with (
        closing(sqlite3.connect(url) if is_file else psycopg.connect(url, autocommit=True)) as driver,
        Gateway(url, packs=["retail"]) as gateway,
        StdioClient([*SQLWARD, "serve", url, "--pack", "retail"]) as client,
    ):
        (count,) = driver.execute("SELECT count(*) FROM sales_transactions").fetchone()
        print(f"{'SQLite' if is_file else 'PostgreSQL'}, {count:,} transactions\n")
        rows = []
        for label, tool, arguments in calls(*map(str, driver.execute(LATEST_SALE).fetchone())):
            statements = statements_of(gateway, tool, STORE | arguments)
            if label == "custom":
                statements = [CUSTOM.format(SINCE, " AND store_id = 'seattle'")]
            through, direct = [], []
            while len(direct) < FEWEST_TURNS or (sum(through) < SECONDS_EACH * 1000 and len(direct) < MOST_TURNS):
                through.append(client.timed(tool, STORE | arguments)[0])
                direct.append(sum(elapsed_ms(lambda sql=sql: driver.execute(sql).fetchall()) for sql in statements))
            rows.append((label, min(through), min(direct), min(through) / min(direct)))
        table(["call", "tool, ms", "direct, ms", "ratio"], rows)


def main():
    with ExitStack() as stack:
        if not (urls := sys.argv[1:]):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            stack.enter_context(patch.dict("os.environ", XDG_STATE_HOME=folder))
            server = stack.enter_context(closing(postgresql.Server()))
            urls = [str(Path(folder, "retail.db")), server.create_database().url]
            for url in urls:
                subprocess.run([*SQLWARD, "demo", "--db", url], check=True, capture_output=True)
        for url in urls:
            measure(url)


if __name__ == "__main__":
    main()
