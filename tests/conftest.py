"""Fixtures for every test. A server starts when a test first needs it."""

import functools
import signal
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from tests.support import samples
from tests.support.needs import missing
from tests.support.servers import ENGINES, FEATURES, LARGE_ENGINES, server_class


def pytest_configure(config):
    # A shell ignores SIGINT in a background job, and the programs that the tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "needs(*features): run only on the engines that have these features")


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not _applies(item)])
    items[:] = filter(_applies, items)


def _applies(item):
    """Not on an engine that lacks what the test needs, nor on a large one that nobody asked for."""
    needs = {feature for marker in item.iter_markers("needs") for feature in marker.args}
    if unknown := needs - FEATURES:
        raise pytest.UsageError(f"{item.nodeid} needs {sorted(unknown)}; the features are {sorted(FEATURES)}")
    if LARGE_ENGINES.difference(ENGINES).intersection(getattr(item, "fixturenames", ())):
        return False
    engine = item.callspec.params.get("each_server") if hasattr(item, "callspec") else None
    return not (needs and engine) or needs <= server_class(engine).features


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session", autouse=True)
def _shared_state_folder(tmp_path_factory):
    """For fixtures that outlive one test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def _own_state_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture(scope="session")
def server_for():
    """`server_for(engine_name)` is that engine's throwaway server."""
    with ExitStack() as stack:

        @functools.cache
        def start(engine):
            return stack.enter_context(closing(server_class(engine)()))

        yield start


@pytest.fixture(scope="session")
def postgres(server_for):
    return server_for("postgresql")


@pytest.fixture(scope="session")
def sqlite(server_for):
    return server_for("sqlite")


@pytest.fixture(scope="session")
def pgbouncer(postgres):
    from tests.support.pgbouncer import PgBouncer

    with closing(PgBouncer(postgres)) as bouncer:
        yield bouncer


@pytest.fixture(scope="session", params=ENGINES)
def each_server(request, server_for):
    """Runs a test on every engine; a module's own fixture can use it to make one database for all its tests."""
    return server_for(request.param)


@pytest.fixture
def make_database(each_server):
    """Runs a test on every engine: `make_database(script)` is a new database, dropped after the test."""
    with ExitStack() as stack:

        def make(script=""):
            database = each_server.create_database(script)
            stack.callback(each_server.drop_database, database)
            return database

        yield make


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    return folder if folder.is_dir() else missing("The public test data in ../shared/data")


@pytest.fixture(scope="session")
def chinook(shared_data, sqlite):
    """On SQLite. Shared by all tests, so not to be changed."""
    return samples.chinook_sqlite(shared_data, sqlite)


@pytest.fixture(scope="session")
def pagila(shared_data, postgres):
    """On PostgreSQL. Shared by all tests, so not to be changed."""
    return samples.pagila(shared_data, postgres)


@pytest.fixture(scope="session", params=[engine for engine in ("mysql", "mariadb") if engine in ENGINES])
def family(request, server_for):
    """Runs a test on MySQL and on MariaDB."""
    return server_for(request.param)


@pytest.fixture(scope="session")
def trino(server_for):
    return server_for("trino")
