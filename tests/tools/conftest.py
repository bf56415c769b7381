import json
from contextlib import ExitStack

import pytest

from sqlward import Gateway
from sqlward.config.models import Config
from sqlward.tools.builtin import BUILT_IN
from tests.support.samples import FRUIT


@pytest.fixture
def fruit(make_database):
    return make_database(FRUIT)


@pytest.fixture(scope="session")
def fruit_url(sqlite):
    """For tests of the wrapper, in which the engine makes no difference."""
    return sqlite.create_database(FRUIT).url


@pytest.fixture
def configure(tmp_path):
    """`configure(url, role)` is a config with that role for the caller ana; `configure(url)` has no callers."""

    def make(url, role=None, caller=None, **sections):
        settings = {"databases": {"shop": {"url": url}}, "audit": {"path": tmp_path / "audit.jsonl"}}
        if role is not None:
            settings["databases"]["shop"]["roles"] = {"staff": role}
            settings["callers"] = {"ana": {"role": "staff", **(caller or {})}}
        return Config.model_validate(settings | sections)

    return make


@pytest.fixture
def open_gateway(configure):
    with ExitStack() as stack:

        def make(*arguments, tools=(), **sections):
            config = configure(*arguments, **sections)
            caller = next(iter(config.callers), None)
            return stack.enter_context(Gateway(config=config, caller=caller, tools=(*BUILT_IN, *tools)))

        yield make


@pytest.fixture
def audited(tmp_path):
    return lambda: [json.loads(line) for line in (tmp_path / "audit.jsonl").read_text().splitlines()]
