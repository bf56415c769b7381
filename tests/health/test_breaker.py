import pytest

from sqlward.config.health import BreakerConfig
from sqlward.errors import Refusal
from sqlward.health.breaker import Breaker
from tests.health.shop import outcome
from tests.support.serving import wait_until

SLOW = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT count(*) FROM digits, r"


class Calls:
    """A breaker under calls that each take no time, on a clock of the test's own."""

    def __init__(self):
        self.breaker, self.now = Breaker("sales", BreakerConfig()), 1_000.0

    def make(self, caller, failed, times=1):
        """How many were let through."""
        passed = 0
        for _ in range(times):
            try:
                probed = self.breaker.enter(caller, self.now)
            except Refusal:
                continue
            passed += 1
            if probed:
                self.breaker.end_probe(probed, caller, failed, self.now)
            if failed is not None:
                self.breaker.record(caller, failed, self.now)
        return passed


@pytest.mark.parametrize(("good", "bad", "opens"), [(6, 4, True), (7, 4, False), (0, 9, False), (15, 10, True)])
def test_it_opens_at_forty_percent_of_enough_calls(good, bad, opens):
    calls = Calls()
    assert calls.make("ana", False, good) + calls.make("ana", True, bad) == good + bad
    assert calls.make("ana", False) == (not opens)


def test_old_failures_are_forgotten():
    calls = Calls()
    calls.make("ana", True, 9)
    calls.now += 301
    assert calls.make("ana", True, 9) == 9


def test_one_probe_at_a_time_closes_it_or_keeps_it_open():
    calls = Calls()
    calls.make("ana", True, 10)
    calls.now += 5
    assert calls.make("ana", True, 5) == 1
    calls.now += 5
    assert calls.make("ana", None, 3) == 3  # typos use up no probe
    assert calls.make("ana", False, 20) == 20
    assert not calls.breaker.tripped


def test_one_caller_cannot_open_it_for_another():
    calls = Calls()
    for _ in range(100):
        calls.now += 5
        calls.make("mal", True, 50)
        assert calls.make("ana", False) == 1


def test_many_failing_callers_open_it_for_all_and_one_cannot_keep_it_open():
    calls = Calls()
    for number in range(11):
        calls.make(f"caller {number}", True)
    assert calls.make("ana", False) == 0
    for _ in range(2):
        calls.now += 5
        calls.make("mal", True, 50)
        answered = calls.make("ana", False, 5)
    assert answered == 5


@pytest.mark.needs("recursion")
def test_timeouts_open_it_and_typos_do_not(shop, watch):
    health = {"breaker": {"min_calls": 3, "retry_seconds": 600}}
    gateway = watch(shop, health=health, timeout_seconds=1, scan_rows=10**15)
    for sql in ("SELECT nothing FROM digits", "SELECT FROM digits WHERE", "DELETE FROM digits") * 4:
        assert outcome(gateway, sql) not in ("answered", "circuit_open")
    assert [outcome(gateway, SLOW) for _ in range(4)] == ["timeout"] * 3 + ["circuit_open"]
    refusal = gateway.call("execute_sql", sql="SELECT * FROM digits").refusal
    assert (refusal.code, round(refusal.retry_after, -2)) == ("circuit_open", 600)
    assert outcome(gateway, "SELECT * FROM customers") == "answered"

    first = gateway.call("get_circuit_breakers").data[0]
    assert (first["target"], first["caller"], first["state"], first["failures"]) == ("digits", "local", "open", 3)
    assert gateway.call("reset_circuit_breaker", target="digits").data == {"reset": 1}
    assert outcome(gateway, "SELECT * FROM digits") == "answered"


def test_it_closes_by_itself(sqlite, shop_on, watch):
    health = {"breaker": {"min_calls": 2, "retry_seconds": 1}}
    gateway = watch(shop_on(sqlite), health=health, timeout_seconds=0.2)
    wait_until(lambda: outcome(gateway, SLOW) == "circuit_open")
    wait_until(lambda: outcome(gateway, "SELECT * FROM digits") == "answered")
    assert {row["state"] for row in gateway.call("get_circuit_breakers").data} == {"closed"}
