from contextlib import ExitStack

import pytest

from sqlward import Gateway
from sqlward.config.models import Config
from tests.support.writing import MANAGER, SHOP, make_journal, settings


@pytest.fixture
def shop(make_database):
    database = make_database().define(SHOP)
    make_journal(database.url)
    return database


@pytest.fixture
def connect():
    """`connect(database, role)` is Ana's gateway. Unless the role says otherwise, nobody has to confirm."""
    with ExitStack() as stack:

        def make(database, role=MANAGER, caller="ana", **options):
            config = Config.model_validate(settings(database.url, {"confirm_writes": False} | role, **options))
            return stack.enter_context(Gateway(config=config, caller=caller))

        yield make
