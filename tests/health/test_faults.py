"""The quick cases of the fault suite. benchmarks/faults.py runs them for longer, and times them."""

from contextlib import closing
from urllib.parse import urlsplit

import pytest

from tests.support.faults import CLEAR_ERRORS, FAULTS, drill


@pytest.fixture(scope="module")
def own_server(each_server):
    """One that no other test uses."""
    if not urlsplit(each_server.create_database().url).port or not hasattr(each_server, "stop"):
        pytest.skip("There is no server to stop.")
    with closing(type(each_server)()) as server:
        yield server


@pytest.mark.parametrize("fault", FAULTS)
def test_every_call_gets_a_right_answer_or_a_clear_error_and_service_returns(own_server, fault, tmp_path):
    result = drill(own_server, FAULTS[fault], tmp_path, seconds=1.5, clients=6, timeout=1, retry=0.3)
    errors = {outcome.code for outcome in result.outcomes} - {"right"}
    assert errors <= CLEAR_ERRORS
    assert errors or fault == "cut"  # a statement that was never answered is sent again
    assert "Traceback" not in result.log
