import pytest

from tests.support.bare_engine import BareEngine
from tests.support.samples import FRUIT


@pytest.fixture
async def connect(anyio_backend):
    opened = []

    def open_bare(url, **config):
        opened.append(BareEngine(str(url), **config))
        return opened[-1]

    yield open_bare
    for bare in opened:
        await bare.engine.close()


@pytest.fixture
def database(make_database):
    return make_database(FRUIT)


@pytest.fixture
def bare(database, connect):
    """With one connection, so that whatever a call leaves behind meets the next."""
    return connect(database.url, pool_size=1)


@pytest.fixture
def pg(postgres):
    database = postgres.create_database(FRUIT)
    yield database
    postgres.drop_database(database)
