"""The store in Redis or Valkey, shared by several machines."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import orjson
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError

from sqlward.errors import INVALID_CONFIG, Refusal
from sqlward.state.store import FORMAT_VERSION, STATE_UNAVAILABLE, Quota, Store

_KEYS = f"sqlward:{FORMAT_VERSION}:key:"
_OWNERS = f"sqlward:{FORMAT_VERSION}:owner:"
_WAIT_SECONDS = 2
# An owner's keys stand in a sorted set, by expiry on the server's own clock. Taken keys leave it once it is full.
_PUT_WITHIN_QUOTA = """
local time = redis.call('TIME')
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
redis.call('ZREM', KEYS[2], KEYS[1])
local excess = redis.call('ZCARD', KEYS[2]) + 1 - ARGV[3]
if excess > 0 then
    for _, key in ipairs(redis.call('ZRANGE', KEYS[2], 0, -1)) do
        if redis.call('EXISTS', key) == 0 then excess = excess - redis.call('ZREM', KEYS[2], key) end
    end
end
for _ = 1, excess do redis.call('DEL', redis.call('ZPOPMIN', KEYS[2])[1]) end
redis.call('ZADD', KEYS[2], time[1] * 1000 + time[2] / 1000 + ARGV[2], KEYS[1])
if redis.call('PTTL', KEYS[2]) < tonumber(ARGV[2]) then redis.call('PEXPIRE', KEYS[2], ARGV[2]) end
"""
_INCREMENT = """
local count = redis.call('INCRBY', KEYS[1], ARGV[1])
if redis.call('PTTL', KEYS[1]) < 0 then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
return count
"""


class RedisStore(Store):
    def __init__(self, url: str) -> None:
        try:
            pool = BlockingConnectionPool.from_url(
                re.sub("^valkey", "redis", url),
                timeout=_WAIT_SECONDS,
                socket_timeout=_WAIT_SECONDS,
                socket_connect_timeout=_WAIT_SECONDS,
                retry=Retry(NoBackoff(), 0),  # a command that is sent again could take or count twice
                decode_responses=True,
            )
        except ValueError:
            hint = "Write it as redis://HOST:PORT/0, or rediss:// for TLS."
            raise Refusal(INVALID_CONFIG, "`state` is not the URL of a Redis server.", hint) from None
        self._redis = Redis.from_pool(pool)
        self._put_within_quota = self._redis.register_script(_PUT_WITHIN_QUOTA)
        self._increment = self._redis.register_script(_INCREMENT)

    async def get(self, key: str) -> Any:
        with _refusals():
            return _decoded(await self._redis.get(_KEYS + key))

    async def put(self, key: str, value: Any, seconds: float, quota: Quota | None = None) -> None:
        text, lifetime = orjson.dumps(value), _milliseconds(seconds)
        with _refusals():
            if quota:
                await self._put_within_quota([_KEYS + key, _OWNERS + quota.owner], [text, lifetime, quota.most])
            else:
                await self._redis.set(_KEYS + key, text, px=lifetime)

    async def add(self, key: str, value: Any, seconds: float) -> bool:
        with _refusals():
            return bool(await self._redis.set(_KEYS + key, orjson.dumps(value), px=_milliseconds(seconds), nx=True))

    async def take(self, key: str) -> Any:
        with _refusals():
            return _decoded(await self._redis.getdel(_KEYS + key))

    async def increment(self, key: str, seconds: float, by: int = 1) -> int:
        with _refusals():
            return int(await self._increment([_KEYS + key], [by, _milliseconds(seconds)]))

    async def items(self, prefix: str) -> dict[str, Any]:
        pattern = _KEYS + re.sub(r"[\\*?\[\]]", r"\\\g<0>", prefix) + "*"
        with _refusals():
            keys = sorted({key async for key in self._redis.scan_iter(pattern, count=1_000)})
            texts = await self._redis.mget(keys) if keys else []
        return {key.removeprefix(_KEYS): _decoded(text) for key, text in zip(keys, texts, strict=True) if text}

    async def close(self) -> None:
        await self._redis.aclose()


def _milliseconds(seconds: float) -> int:
    return max(1, math.ceil(seconds * 1000))


def _decoded(text: str | bytes | None) -> Any:
    return None if text is None else orjson.loads(text)


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except (RedisError, OSError) as error:
        message = f"The state store did not answer ({type(error).__name__})."
        hint = "Retry; if it lasts, check the server that `state` names."
        raise Refusal(STATE_UNAVAILABLE, message, hint, retry_after=1) from None
