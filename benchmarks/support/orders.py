"""The shop on which servers are raced, and the statements that they are asked."""

import random
from collections.abc import Callable
from typing import NamedTuple

ORDERS, CUSTOMERS = 1_000_000, 50_000
SCRIPT = f"""
CREATE TABLE customers (id integer PRIMARY KEY, name text NOT NULL, email text NOT NULL, region text NOT NULL);
CREATE TABLE orders (
    id integer PRIMARY KEY, customer_id integer NOT NULL, status text NOT NULL, total numeric(10, 2) NOT NULL,
    quantity integer NOT NULL, placed_at timestamptz NOT NULL, note text
);
INSERT INTO customers SELECT n, 'Customer ' || n, 'c' || n || '@example.com', (ARRAY['north', 'south'])[n % 2 + 1]
FROM generate_series(1, {CUSTOMERS}) n;
INSERT INTO orders
SELECT n, n::bigint * 7919 % {CUSTOMERS} + 1, (ARRAY['new', 'paid', 'shipped', 'returned'])[n % 4 + 1],
       n::bigint * 31 % 99991 / 100.0, n % 9 + 1, timestamptz '2024-01-01 00:00Z' + n * interval '61 seconds',
       'ref-' || left(md5(n::text), 10)
FROM generate_series(1, {ORDERS}) n;
ALTER TABLE orders ADD FOREIGN KEY (customer_id) REFERENCES customers;
CREATE INDEX ON orders (customer_id);
"""


class Work(NamedTuple):
    name: str
    statement: Callable[[int], str]  # from an order's id
    rows: int


def _page(rows):
    return lambda first: f"SELECT * FROM orders WHERE id >= {first} ORDER BY id LIMIT {rows}"


def _join(order):
    return (
        "SELECT o.id, o.total, o.note, c.name, c.email FROM orders o JOIN customers c ON c.id = o.customer_id "
        f"WHERE o.id BETWEEN {order} AND {order + 9} ORDER BY o.id"
    )


def _new_shape(order):
    """No two have the same columns and aliases."""
    columns = random.Random(order).sample(["customer_id", "status", "total", "quantity", "placed_at"], 3)
    return f"SELECT id AS k{order}, note, {', '.join(columns)} FROM orders t{order} WHERE t{order}.id = {order}"


LOOKUP = Work("lookup by key", lambda order: f"SELECT * FROM orders WHERE id = {order}", 1)
USUAL = [
    LOOKUP,
    Work("small join", _join, 10),
    Work("100 rows", _page(100), 100),
    Work("1,000 rows", _page(1000), 1000),
]
NEW_SHAPE = Work("a new shape on every call", _new_shape, 1)


def order_ids(count, seed=0):
    return random.Random(seed).sample(range(1, ORDERS - 1000), count)
