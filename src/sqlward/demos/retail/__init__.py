"""A chain of four stores, with a year of sales that ends today.

Its tables have the names and columns of those in Microsoft's MCP-Server-and-PostgreSQL-Sample-Retail (MIT).
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from importlib.resources import files
from itertools import islice
from random import Random

from sqlward.config.models import CallerConfig, RoleConfig
from sqlward.demos.model import BATCH_ROWS, Batch, Demo, Step
from sqlward.demos.retail.sales import Till
from sqlward.demos.retail.shop import STORES, category_rows, customer_rows, product_rows

CUSTOMERS = 2_000
TRANSACTIONS = 5_000


def batches(now: datetime, scale: float = 1) -> Iterator[Batch]:
    now = now.replace(microsecond=0)
    opened = now.replace(hour=0, minute=0, second=0) - timedelta(days=3 * 365)
    yield Batch("stores", [store._asdict() | {"created_at": opened, "updated_at": opened} for store in STORES])
    yield Batch("product_categories", category_rows())
    for store, share in STORES.items():
        random = Random(store.store_id)
        products = list(product_rows(random, store, opened))
        yield Batch("products", products)
        till = Till(random, store, products)
        customers = customer_rows(random, store, round(CUSTOMERS * scale * share), opened, now)
        while joined := list(islice(customers, BATCH_ROWS)):
            till.enroll(joined)
            yield Batch("customers", joined)
        trade = till.trade(round(TRANSACTIONS * scale * share), now)
        while receipts := list(islice(trade, BATCH_ROWS)):
            yield Batch("sales_transactions", [receipt for receipt, _ in receipts])
            yield Batch("sales_transaction_items", [line for _, lines in receipts for line in lines])


_MANAGER = RoleConfig(
    rows={
        **dict.fromkeys(["stores", "customers", "products", "sales_transactions"], "store_id = :store_id"),
        "sales_transaction_items": (
            "transaction_id IN (SELECT transaction_id FROM sales_transactions WHERE store_id = :store_id)"
        ),
    },
    mask={"customers.email": "partial", "customers.date_of_birth": "redact"},
)
_REDMOND_MANAGER = "redmond_manager"

_BY_STORE = """\
SELECT store_id, count(*) AS sales, round(sum(total_amount), 2) AS revenue
FROM sales_transactions WHERE transaction_type = 'sale'
GROUP BY store_id ORDER BY revenue DESC"""

_BEST_SELLERS = {"store_id": "seattle", "query_type": "top_products", "limit": 3}

_RAIN = {"query": "something to keep rain off", "store_id": "seattle", "limit": 3, "include_metadata": False}

_BEST_CUSTOMERS = """\
SELECT first_name, email, date_of_birth, total_lifetime_value
FROM customers ORDER BY total_lifetime_value DESC LIMIT 3"""

DEMO = Demo(
    schema=(files(__name__) / "schema.sql").read_text("utf-8"),
    batches=batches,
    finish=(files(__name__) / "finish.sql").read_text("utf-8"),
    for_postgres=(files(__name__) / "postgres.sql").read_text("utf-8"),
    measure=("sales_transactions", TRANSACTIONS),
    roles={"manager": _MANAGER},
    callers={_REDMOND_MANAGER: CallerConfig(role="manager", attributes={"store_id": "redmond"})},
    tour=[
        Step("An assistant looks at a table", "get_table_schema", {"table_name": "sales_transaction_items"}),
        Step("It asks what sold best in the last 30 days", "execute_sales_query", _BEST_SELLERS),
        Step("It asks how business is going", "generate_business_insights", {"store_id": "seattle"}),
        Step("It looks for a product without knowing its name", "semantic_search_products", _RAIN),
        Step("It compares the stores", "execute_sql", {"sql": _BY_STORE}),
        Step("The same SQL, for Redmond's manager", "execute_sql", {"sql": _BY_STORE}, _REDMOND_MANAGER),
        Step("Personal data is masked for that role", "execute_sql", {"sql": _BEST_CUSTOMERS}, _REDMOND_MANAGER),
        Step("Another store is closed to that manager", "execute_sales_query", _BEST_SELLERS, _REDMOND_MANAGER, True),
        Step("A write is refused", "execute_sql", {"sql": "DELETE FROM customers"}, refused=True),
    ],
    question="Which products sell best in summer, and which of them are low on stock?",
)
