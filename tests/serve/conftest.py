import pytest

from tests.support.samples import FRUIT
from tests.support.serving import ERAS


@pytest.fixture(scope="session")
def fruit(sqlite):
    return sqlite.create_database(FRUIT).url


@pytest.fixture(params=ERAS)
def era(request):
    return request.param


@pytest.fixture(params=["stdio", "http"])
def transport(request):
    return request.param


@pytest.fixture
def config(fruit):
    """Ana and Ben see one fruit each."""
    return {
        "databases": {"shop": {"url": fruit, "roles": {"picker": {"rows": {"fruit": "id = :fruit"}}}}},
        "callers": {
            "ana": {"role": "picker", "attributes": {"fruit": 1}, "token": "ana-0123456789abcdef"},
            "ben": {"role": "picker", "attributes": {"fruit": 2}, "token": "ben-0123456789abcdef"},
        },
    }
