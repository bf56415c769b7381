import textwrap
from contextlib import ExitStack

import pytest

from sqlward import Gateway
from sqlward.config.models import Config

ORDERS = """
CREATE TABLE orders (id INTEGER, shop VARCHAR(20), total NUMERIC(10, 2), placed DATE);
INSERT INTO orders VALUES (1, 'north', 10, DATE '2026-01-31'), (2, 'north', 5, DATE '2026-02-01'),
    (3, 'south', 7.5, DATE '2026-02-02');
CREATE TABLE order_lines (order_id INTEGER, item VARCHAR(20));
INSERT INTO order_lines VALUES (1, 'fig'), (2, 'lime'), (3, 'plum');
"""


@pytest.fixture(scope="session")
def orders(sqlite):
    """For tests in which the engine makes no difference. Not to be changed."""
    return sqlite.create_database().define(ORDERS).url


@pytest.fixture
def own_orders(make_database):
    return make_database().define(ORDERS)


@pytest.fixture
def with_pack(tmp_path):
    """`with_pack(url, yaml)` is a checked gateway; with `role`, it acts as a caller of that role."""
    with ExitStack() as stack:

        def make(url, text, role=None, attributes=None):
            path = tmp_path / "pack.yaml"
            path.write_text(textwrap.dedent(text), "utf-8")
            settings = {"databases": {"shop": {"url": url, "packs": [str(path)]}}}
            if role is not None:
                settings["databases"]["shop"]["roles"] = {"staff": role}
                settings["callers"] = {"ana": {"role": "staff", "attributes": attributes or {}}}
            gateway = Gateway(config=Config.model_validate(settings), caller=None if role is None else "ana")
            stack.enter_context(gateway)
            gateway._home.wait(gateway.validate())
            return gateway

        yield make
