from contextlib import ExitStack

import pytest

from sqlward import Gateway
from sqlward.config.models import Config
from tests.intent import shop as shop_data


@pytest.fixture(scope="session")
def shop(each_server):
    """On every engine. Shared, so not to be changed."""
    return shop_data.build(each_server)


@pytest.fixture(scope="session")
def small_shop(sqlite):
    """For tests in which the engine makes no difference."""
    return shop_data.build(sqlite)


@pytest.fixture
def searcher():
    """`searcher(database, ...)` is a function that calls search_data, with the gateway as its `.gateway`."""
    with ExitStack() as stack:

        def make(database, caller=None, top=None, **settings):
            config = Config.model_validate({"databases": {"shop": {"url": database.url, **settings}}, **(top or {})})
            gateway = stack.enter_context(Gateway(config=config, caller=caller))

            def search(target=None, **arguments):
                return gateway.call(
                    "search_data", **{"target": target, "format": "json", "timeout_ms": 10_000, **arguments}
                )

            search.gateway = gateway
            return search

        yield make
