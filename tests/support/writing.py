"""A small shop that a manager may change."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from sqlward import Gateway
from sqlward.changes.upkeep import Upkeep
from sqlward.config.models import Config

SHOP = """
CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(40) NOT NULL, region VARCHAR(10) NOT NULL,
    email VARCHAR(60) UNIQUE, internal_note VARCHAR(60));
CREATE TABLE orders (id INT PRIMARY KEY, customer_id INT NOT NULL, status VARCHAR(10) NOT NULL DEFAULT 'new',
    amount DECIMAL(10, 2), FOREIGN KEY (customer_id) REFERENCES customers (id), CHECK (amount >= 0));
INSERT INTO customers VALUES (1, 'Ada', 'north', 'ada@example.com', 'late payer'),
    (2, 'Bo', 'north', 'bo@example.com', NULL), (3, 'Cy', 'south', 'cy@example.com', 'friend of the owner');
INSERT INTO orders VALUES (10, 1, 'new', 5.50), (11, 1, 'paid', 7), (12, 3, 'new', 9)
"""
MANAGER = {
    "rows": {"customers": "region = :region", "orders": "customer_id IN (SELECT id FROM customers)"},
    "mask": {"customers.email": "redact"},
    "hide": ["customers.internal_note"],
    "write": ["customers", "orders"],
}
TOKENS = {name: f"{name}-0123456789abcdefghijklmn" for name in ("ana", "ben", "root")}


def settings(url, role=MANAGER, **database):
    """Ana (north) and Ben (south) have the role; root is an administrator who sees everything, and writes nothing."""
    return {
        "databases": {"shop": {"url": url, "roles": {"manager": role, "director": {}}, **database}},
        "callers": {
            "ana": {"role": "manager", "attributes": {"region": "north"}, "token": TOKENS["ana"]},
            "ben": {"role": "manager", "attributes": {"region": "south"}, "token": TOKENS["ben"]},
            "root": {"role": "director", "admin": True, "token": TOKENS["root"]},
        },
    }


def make_journal(url):
    async def make():
        async with Gateway(config=Config.model_validate({"databases": {"shop": {"url": url}}})) as gateway:
            await Upkeep(gateway.databases["shop"]).create()

    # In a thread, since an asynchronous test has a loop of its own running.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, make()).result()


def where(**equal):
    return [{"field": field, "op": "=", "value": value} for field, value in equal.items()]


def pay(order=10):
    return {"operation": "update", "target": "orders", "filters": where(id=order), "values": {"status": "paid"}}


def status_of(database, order=10):
    return database.query(f"SELECT status FROM orders WHERE id = {order}")[1][0][0]


def journal_size(database):
    return database.query("SELECT count(*) FROM sqlward_journal")[1][0][0]
