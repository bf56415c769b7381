import shlex
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from sqlward.demos.retail import DEMO, batches
from sqlward.demos.sqlite import load

NOW = datetime(2026, 3, 4, 0, 5, tzinfo=UTC)
LINES = "sales_transaction_items i JOIN sales_transactions t USING (transaction_id) JOIN products p USING (product_id)"


@pytest.fixture(scope="module")
def retail(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "retail.db"
    load(DEMO, path, batches(NOW))
    with closing(sqlite3.connect(path)) as connection:
        yield lambda sql: connection.execute(sql).fetchone()


@pytest.mark.parametrize(
    "wrong_rows",
    [
        "sales_transactions WHERE abs(subtotal - discount_amount + tax_amount - total_amount) > 0.001",
        "sales_transaction_items WHERE abs(quantity * unit_price - discount_amount - total_price) > 0.001",
        f"{LINES} GROUP BY transaction_id HAVING abs(sum(total_price + i.tax_amount) - total_amount) > 0.001",
        f"{LINES} WHERE p.store_id <> t.store_id",
        "sales_transactions t JOIN customers c USING (customer_id) WHERE c.store_id <> t.store_id",
        "sales_transactions JOIN customers USING (customer_id) WHERE transaction_date < customer_since",
        "sales_transactions WHERE transaction_date > '2026-03-04 00:05:00'",
        "sales_transactions GROUP BY store_id HAVING date(max(transaction_date)) <> '2026-03-04'",
        "customers WHERE email NOT LIKE '%@example.com' OR total_lifetime_value < 0",
        "pragma_foreign_key_check",
    ],
)
def test_the_data_is_consistent(retail, wrong_rows):
    assert retail(f"SELECT * FROM {wrong_rows}") is None


@pytest.mark.parametrize(
    ("part", "more", "less", "rows"),
    [("%w", "6", "2", "1"), ("%m", "12", "02", "1"), ("%m", "07", "01", "product_name LIKE '%Tent'")],
)
def test_trade_has_weekends_and_seasons(retail, part, more, less, rows):
    count = f"count(*) FILTER (WHERE strftime('{part}', transaction_date) = '{{}}')"
    busy, quiet = retail(f"SELECT {count.format(more)}, {count.format(less)} FROM {LINES} WHERE {rows}")
    assert busy > 1.4 * quiet


def test_the_data_is_seeded_and_scales():
    first = list(batches(NOW, scale=0.1))
    assert first == list(batches(NOW, scale=0.1))
    assert sum(len(batch.rows) for batch in first if batch.table == "sales_transactions") == 500


def test_the_demo_runs_again_and_its_advice_works(sqlward):
    for _ in range(2):
        done = sqlward("demo")
        assert done.returncode == 0
    assert "write_not_allowed" in done.stdout
    advised = subprocess.run(shlex.split(done.stdout.splitlines()[-1]), capture_output=True, text=True)
    assert "sales_transactions" in advised.stdout


def test_the_demo_replaces_no_other_file(sqlward):
    before = Path("shop.db").read_bytes()
    assert "was not made by the demo" in sqlward("demo", "--db", "shop.db").stderr
    assert Path("shop.db").read_bytes() == before
