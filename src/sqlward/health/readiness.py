"""Whether databases answer. Anyone may ask, so however many do, each database is tried about once a second."""

import asyncio
from collections.abc import Iterable
from time import monotonic

from sqlward.errors import Refusal
from sqlward.health.queue import OVERLOADED
from sqlward.policy.callers import Caller
from sqlward.road import Database, Trace
from sqlward.stages import Statement

_PROBE = Caller("(probe)", None)  # with a turn of its own in the queue
_PATIENCE_SECONDS = 2
_FRESH_SECONDS = 1


async def ping(database: Database) -> None:
    await database.query(
        _PROBE, Statement("SELECT 1"), Trace(look_up=True, target="(probe)"), timeout=_PATIENCE_SECONDS
    )


class Readiness:
    def __init__(self) -> None:
        self._up: dict[str, bool] = {}
        self._until = 0.0
        self._checking = asyncio.Lock()

    async def check(self, databases: Iterable[Database]) -> list[bool]:
        async with self._checking:
            if monotonic() >= self._until:
                self._up = dict(await asyncio.gather(*map(self._try, databases)))
                self._until = monotonic() + _FRESH_SECONDS
        return list(self._up.values())

    async def _try(self, database: Database) -> tuple[str, bool]:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await ping(database)
        except Refusal as refusal:  # to turn traffic away from a server that is only busy would overload the next
            return database.name, refusal.code == OVERLOADED and self._up.get(database.name, True)
        except TimeoutError:
            return database.name, False
        return database.name, True
