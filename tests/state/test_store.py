import asyncio
import sqlite3
import subprocess
import sys
from contextlib import closing
from uuid import uuid4

import pytest

from sqlward.config.models import Config
from sqlward.errors import Refusal
from sqlward.state.store import Quota, open_store
from tests.support.redis import redis_server

pytestmark = pytest.mark.anyio

CONTENDER = """
import asyncio, sys
from sqlward.config.models import Config
from sqlward.state.store import open_store

async def main():
    store = open_store(Config.model_validate_json(sys.argv[1]))
    won = 0
    for number in range(150):
        await store.increment("count", 60)
        won += await store.add(f"lock:{number}", 1, 60)
        won += await store.take(f"prize:{number}") or 0
    await store.close()
    print(won)

asyncio.run(main())
"""


@pytest.fixture(params=["embedded", "redis"])
def settings(request, tmp_path):
    if request.param == "embedded":
        yield f'{{"state_dir": "{tmp_path}"}}'
    else:
        with redis_server() as url:
            yield f'{{"state": "{url}"}}'


@pytest.fixture
async def store(settings):
    store = open_store(Config.model_validate_json(settings))
    yield store
    await store.close()


async def test_values_come_back_as_they_were_put(store):
    for value in [{"华东": [1, 2.5, None]}, "123", 0, False, ""]:
        await store.put(key := f"a*[{uuid4()}", value, 60)
        assert await store.get(key) == value
    await store.put("ab", 1, 60)
    assert len(await store.items("a*[")) == 5
    assert (await store.take("ab"), await store.take("ab"), await store.get("ab")) == (1, None, None)


async def test_what_has_expired_is_gone(store):
    await store.put("value", 1, 0.01)
    await store.increment("count", 0.01, by=5)
    await asyncio.sleep(0.05)
    assert (await store.get("value"), await store.take("value"), await store.items("")) == (None, None, {})
    assert (await store.add("value", 2, 60), await store.add("value", 3, 60)) == (True, False)
    assert (await store.increment("count", 60), await store.increment("count", 60, by=2)) == (1, 3)
    assert await store.items("") == {"count": 3, "value": 2}


async def test_an_owner_keeps_only_their_newest_keys(store):
    await store.put("theirs", 1, 60, Quota("bo", 3))
    for number in [0, 1, 2, 0, 3]:
        await store.put(f"mine:{number}", number, 60, Quota("ana", 3))
    assert sorted(await store.items("")) == ["mine:0", "mine:2", "mine:3", "theirs"]


async def test_processes_take_each_value_once_and_lose_no_count(store, settings):
    for number in range(150):
        await store.put(f"prize:{number}", 1, 60)
    command = [sys.executable, "-c", CONTENDER, settings]
    processes = [await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE) for _ in range(3)]
    assert sum([int((await process.communicate())[0]) for process in processes]) == 300
    assert await store.get("count") == 450


async def test_a_later_or_damaged_file_is_refused_and_left_alone(tmp_path):
    store, path = open_store(Config(state_dir=tmp_path)), tmp_path / "state.sqlite"
    assert not path.exists()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(Refusal, match="later release"):
        await store.get("key")
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(Refusal, match="not a database"):
        await store.get("key")


async def test_a_redis_that_is_down_gives_a_refusal_without_its_password():
    with redis_server() as url:
        store = open_store(Config(state=url.replace("//", "//:hunter2@")))
    with pytest.raises(Refusal) as raised:
        await store.get("key")
    assert raised.value.code == "state_unavailable"
    assert "hunter2" not in raised.value.message + raised.value.hint
    await store.close()
