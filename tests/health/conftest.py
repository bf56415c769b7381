from contextlib import ExitStack

import pytest

from sqlward import Gateway
from sqlward.config.models import Config
from sqlward.tools.builtin import BUILT_IN
from tests.health.shop import LIMIT, build


@pytest.fixture(scope="session")
def shop_on(server_for):
    """`shop_on(server)` is that server's shop. Shared by all tests, so not to be changed."""
    built = {}
    return lambda server: built.get(server) or built.setdefault(server, build(server))


@pytest.fixture
def shop(each_server, shop_on):
    return shop_on(each_server)


@pytest.fixture
def watch():
    """`watch(database, ...)` is a gateway whose cost limit is below the size of the shop's sales."""
    with ExitStack() as stack:

        def make(database, *, role=None, callers=(), tools=(), health=None, pool_size=4, **limits):
            settings = {"url": database.url, "pool_size": pool_size, "limits": {"scan_rows": LIMIT, **limits}}
            people = {name: {"role": "staff", "attributes": {"shop": 3}} for name in callers or ["ana"]}
            is_shared = role is not None or callers
            config = {"databases": {"shop": settings | ({"roles": {"staff": role or {}}} if is_shared else {})}}
            config |= {"callers": people if is_shared else {}, "health": health or {}}
            first = next(iter(config["callers"]), None)
            gateway = Gateway(config=Config.model_validate(config), caller=first, tools=(*BUILT_IN, *tools))
            return stack.enter_context(gateway)

        yield make
