"""The shared rate limit over minutes, on a clock that the test moves."""

import random
import time
from bisect import bisect_right

import pytest

from sqlward.config.models import Config
from sqlward.health.shared_rates import Share
from sqlward.state.store import open_store


@pytest.mark.anyio
@pytest.mark.parametrize(("limit", "offered", "least_share"), [(600, 2_000, 0.85), (600, 450, 1), (5, 30, 0.8)])
async def test_no_minute_admits_more_than_the_limit(monkeypatch, limit, offered, least_share):
    chance, now, admitted = random.Random(1), 1e9, []
    monkeypatch.setattr(time, "time", lambda: now)
    store, shares = open_store(Config()), [Share("ana") for _ in range(4)]
    for _ in range(3 * offered):
        now += 60 / offered
        share = chance.choice(shares)
        if share.take() or not await share.renew_and_take(store, limit):
            admitted.append(now)
    assert max(bisect_right(admitted, start + 59.999) - at for at, start in enumerate(admitted)) <= limit
    assert len(admitted) >= least_share * 3 * min(limit, offered)
    while not (wait := await shares[0].renew_and_take(store, limit)):
        pass
    now += wait
    assert not await shares[1].renew_and_take(store, limit)
    await store.close()
