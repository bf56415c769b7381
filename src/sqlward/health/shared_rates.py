"""A caller's rate limit, held across the processes that share a store."""

import asyncio
import logging
import math
import time
from dataclasses import dataclass, field

from sqlward.errors import Refusal
from sqlward.state.store import Store

_SLICE_SECONDS = 5
_SLICES = 60 // _SLICE_SECONDS  # so many before the present one always cover the last minute
_KEPT_SECONDS = 60 + 3 * _SLICE_SECONDS
_LARGEST_SHARE = 1_000
_PAUSE_SECONDS = 10  # before a store that failed is asked again

log = logging.getLogger("sqlward")


@dataclass(slots=True)
class Share:
    """This process's part of one caller's minute. Calls are counted in the store ahead of time, a few at once."""

    name: str
    ends: float = 0  # when the slice that they were counted in is over
    unused: int = 0
    used: int = 0  # in that slice
    spare: int | None = None  # what was left for all processes, when the store last answered
    _alone_until: float = 0
    _past: dict[int, int] = field(default_factory=dict)
    _renewing: asyncio.Lock = field(default_factory=asyncio.Lock)

    def take(self) -> bool:
        if self.unused and time.time() < self.ends:
            self.unused -= 1
            self.used += 1
            return True
        return self.spare is None and time.monotonic() < self._alone_until

    async def renew_and_take(self, store: Store, limit: int) -> int:
        """The seconds until a call would be admitted, or 0 if this one is."""
        async with self._renewing:
            if self.take():
                return 0
            try:
                return await self._renew(store, limit)
            except Refusal as refusal:
                # Reads need nothing else from the store, and each process still holds the limit by itself.
                log.error("A rate limit holds for each process alone until the store is back. %s", refusal.message)
                self.spare, self._alone_until = None, time.monotonic() + _PAUSE_SECONDS
                return 0

    async def _renew(self, store: Store, limit: int) -> int:
        now = time.time()
        present = int(now // _SLICE_SECONDS)
        if now >= self.ends:
            self.ends, self.unused, self.used = (present + 1) * _SLICE_SECONDS, 0, 0
        counts = await self._counts_before(present, store, now)
        # What a process takes and does not use is lost to the others, so it takes little unless it is busy.
        wanted = 1 + min(self.used // 8, (self.spare or 0) // 100, _LARGEST_SHARE)
        over = sum(counts) + await store.increment(self._key(present), _KEPT_SECONDS, wanted) - limit
        if over > 0:
            await store.increment(self._key(present), _KEPT_SECONDS, -min(over, wanted))
        self.spare = max(0, -over)
        if over < wanted:
            self.unused, self.used = wanted - max(0, over) - 1, self.used + 1
            return 0
        slices = next((n for n in range(len(counts)) if sum(counts[: n + 1]) > over - wanted), len(counts))
        return max(1, math.ceil(self.ends + slices * _SLICE_SECONDS - now))

    async def _counts_before(self, present: int, store: Store, now: float) -> list[int]:
        numbers = range(present - _SLICES, present)
        missing = [number for number in numbers if number not in self._past]
        read = await asyncio.gather(*(store.get(self._key(number)) for number in missing))
        counts = self._past | {number: int(count or 0) for number, count in zip(missing, read, strict=True)}
        # For a second after its end, another process may still be adding to a slice.
        self._past = {number: counts[number] for number in numbers if (number + 1) * _SLICE_SECONDS + 1 < now}
        return [counts[number] for number in numbers]

    def _key(self, number: int) -> str:
        return f"rate:1:{number}:{self.name}"
