import asyncio
import random

import pytest

from sqlward.errors import Refusal
from sqlward.health.queue import FairQueue
from tests.health.test_breaker import SLOW

pytestmark = pytest.mark.anyio


async def visit(queue, caller, order, size=100, seconds=60):
    try:
        if not queue.take(caller):
            await queue.wait(caller, seconds, size)
    except Refusal as refusal:
        order.append((caller, refusal.code, refusal.retry_after))
        return
    try:
        order.append(caller)
        await asyncio.sleep(0)
    finally:
        queue.leave(caller)


async def test_callers_take_turns():
    queue, order = FairQueue(1), []
    await asyncio.gather(*(visit(queue, caller, order) for caller in "aaaaabbc"))
    assert "".join(order) == "aabcabaa"


async def test_a_full_queue_drops_the_greediest_callers_newest_call():
    queue, order = FairQueue(1), []
    await asyncio.gather(*(visit(queue, caller, order, size=3) for caller in "aaaaab"))
    assert order.count(("a", "overloaded", 1)) == 2
    assert order.count("a") == 3
    assert "b" in order


async def test_a_wait_ends():
    queue, order = FairQueue(1), []
    queue.take("a")
    await visit(queue, "b", order, seconds=0.01)
    assert (order, queue.waiting) == ([("b", "overloaded", 1)], 0)


@pytest.mark.parametrize("seed", range(20))
async def test_no_seat_is_lost_to_cancelling(seed):
    chance, queue = random.Random(seed), FairQueue(3)
    queue.share(among_several=True)
    tasks = [asyncio.create_task(visit(queue, chance.choice("abc"), [], size=20)) for _ in range(60)]
    while not all(task.done() for task in tasks):
        assert queue.running <= 3
        chance.choice(tasks).cancel()
        await asyncio.sleep(0)
    assert all(task.cancelled() or not task.exception() for task in tasks)
    assert (queue.running, queue.waiting) == (0, 0)


@pytest.mark.needs("recursion")
async def test_one_callers_slow_statements_leave_a_connection_for_others(shop, watch):
    gateway = watch(shop, callers=["mal", "ana"], pool_size=3, scan_rows=10**15, health={"queue": {"size": 4}})

    def call(name, sql):
        return asyncio.ensure_future(gateway.invoke("execute_sql", {"sql": sql}, gateway.caller(name)))

    await gateway.validate()
    slow = [call("mal", SLOW) for _ in range(10)]
    while sum(task.done() for task in slow) < 4:
        await asyncio.wait([task for task in slow if not task.done()], return_when=asyncio.FIRST_COMPLETED)
    assert {task.result().refusal.code for task in slow if task.done()} == {"overloaded"}
    assert (await call("ana", "SELECT count(*) AS n FROM digits")).data == [{"n": 10}]
    assert sum(task.done() for task in slow) == 4
    for task in slow:
        task.cancel()
    await asyncio.wait(slow)
    await gateway.aclose()
