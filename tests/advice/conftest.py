import logging
from contextlib import ExitStack

import pytest

from sqlward import Gateway
from sqlward.config.models import Config

SHOP = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name VARCHAR(40), country VARCHAR(40), credit INTEGER,
    email VARCHAR(40), referrer_id INTEGER);
CREATE TABLE products (id INTEGER PRIMARY KEY, title VARCHAR(40), price DECIMAL(8, 2));
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL, total INTEGER, status VARCHAR(20),
    placed_at TIMESTAMP, due DATE, FOREIGN KEY (customer_id) REFERENCES customers (id));
CREATE TABLE order_items (order_id INTEGER, line INTEGER, product_id INTEGER, quantity INTEGER,
    PRIMARY KEY (order_id, line), FOREIGN KEY (order_id) REFERENCES orders (id),
    FOREIGN KEY (product_id) REFERENCES products (id));
CREATE TABLE tickets (id INTEGER PRIMARY KEY, customer_id INTEGER, minutes INTEGER);
CREATE TABLE shipments (id INTEGER PRIMARY KEY, order_id INTEGER, carrier VARCHAR(20));
CREATE TABLE settings (tax DECIMAL(4, 2));
INSERT INTO customers VALUES (1, 'Ada', 'Germany', 100, 'ada@example.com', NULL),
    (2, 'Bo', 'Germany', 50, 'bo@example.com', 1), (3, 'Cy', 'United States', 70, 'cy@example.com', 1),
    (4, 'Di', 'Brazil', 10, 'di@example.com', NULL);
INSERT INTO products VALUES (1, 'Green Tea', 3.5), (2, 'Espresso Cup', 9);
INSERT INTO orders VALUES (1, 1, 30, 'shipped', '2024-01-05 10:00:00', '2024-01-31'),
    (2, 1, 15, 'cancelled', '2024-01-31 15:30:00', '2024-02-01'),
    (3, 2, 20, 'shipped', '2024-02-10 09:00:00', '2024-02-11'),
    (4, 3, 7, 'in_progress', '2024-03-01 08:00:00', '2024-03-02');
INSERT INTO order_items VALUES (1, 1, 1, 2), (1, 2, 2, 1), (2, 1, 1, 3), (3, 1, 2, 1), (3, 2, 1, 1), (4, 1, 1, 2);
INSERT INTO tickets VALUES (1, 1, 5), (2, 1, 7), (3, 2, 9);
INSERT INTO shipments VALUES (1, 1, 'post'), (2, 3, 'post');
INSERT INTO settings VALUES (0.2);
"""


@pytest.fixture(scope="session")
def open_gateway():
    """`open_gateway(database, role, **settings)`: with a role, the callers north and south have it, and it is north."""
    with ExitStack() as stack:

        def make(database, role=None, **settings):
            config = {"databases": {"shop": {"url": database.url, **settings}}}
            if role is not None:
                config["databases"]["shop"]["roles"] = {"staff": role}
                config["callers"] = {
                    name: {"role": "staff", "attributes": {"country": country}}
                    for name, country in (("north", "Germany"), ("south", "Brazil"))
                }
            caller = None if role is None else "north"
            return stack.enter_context(Gateway(config=Config.model_validate(config), caller=caller))

        yield make


@pytest.fixture(scope="session")
def shop_database(each_server):
    return each_server.create_database().define(SHOP)


@pytest.fixture(scope="session")
def shop(shop_database, open_gateway):
    return open_gateway(shop_database)


@pytest.fixture(autouse=True)
def _patient_look_ups(monkeypatch):
    """So that a busy machine changes no outcome."""
    for name in (
        "notes.doubts._LEAST_SECONDS",
        "notes.doubts._MOST_SECONDS",
        "search.finder._SAMPLING_SECONDS",
        "search.finder._PROBING_SECONDS",
    ):
        monkeypatch.setattr(f"sqlward.advice.{name}", 30)


@pytest.fixture(autouse=True)
def _advice_never_fails(caplog):
    """A failure in advice is logged and not raised, so it would pass for "no note"."""
    with caplog.at_level(logging.WARNING, "sqlward"):
        yield
    assert [record.getMessage() for record in caplog.get_records("call") if "Advice" in record.getMessage()] == []
