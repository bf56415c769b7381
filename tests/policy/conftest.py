import pytest

from sqlward import Gateway
from sqlward.config.models import Config


@pytest.fixture(scope="session")
def guarded():
    """`guarded(database, role, **attributes)` is a gateway whose caller has that role; None is the local caller."""
    opened = []

    def open_gateway(database, role, settings=None, **attributes):
        config = {"databases": {"db": {"url": database.url, **(settings or {})}}, "audit": {"enabled": False}}
        if role is not None:
            config["databases"]["db"]["roles"] = {"staff": role}
            config["callers"] = {"ana": {"role": "staff", "attributes": attributes, "calls_per_minute": 10**9}}
        config["hash_key"] = "a key that is long enough for a test"
        opened.append(Gateway(config=Config.model_validate(config), caller=None if role is None else "ana"))
        return opened[-1]

    yield open_gateway
    for gateway in opened:
        gateway.close()
