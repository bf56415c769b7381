"""A bounded queue for a database's connections, in which callers take turns."""

import asyncio
from collections import deque

from sqlward.errors import Code, Refusal

OVERLOADED = Code("overloaded", 503, "Every connection is busy, and the queue is full or the wait too long.")


class FairQueue:
    def __init__(self, seats: int) -> None:
        self._seats = self._seats_each = seats
        self._held: dict[str, int] = {}
        self._lines: dict[str, deque[asyncio.Future[bool]]] = {}  # in the order of their turns
        self.running = 0
        self.waiting = 0

    def share(self, among_several: bool) -> None:
        """Where there are several callers none gets every seat, so that slow statements of one cannot stop the rest."""
        self._seats_each = max(1, self._seats - among_several)

    def take(self, caller: str) -> bool:
        """A seat at once, if one is free. Whoever gets one calls `leave`."""
        held = self._held.get(caller, 0)
        if self.running >= self._seats or held >= self._seats_each:
            return False
        self._held[caller] = held + 1
        self.running += 1
        return True

    async def wait(self, caller: str, seconds: float, size: int) -> None:
        """A seat in turn, after `take` has given none."""
        if self.waiting >= size:
            self._make_room(caller)
        loop = asyncio.get_running_loop()
        turn: asyncio.Future[bool] = loop.create_future()
        self._lines.setdefault(caller, deque()).append(turn)
        self.waiting += 1
        timer = loop.call_later(seconds, self._dismiss, caller, turn)
        try:
            seated = await turn
        except BaseException:
            if turn.done() and not turn.cancelled() and turn.result():  # the seat came at the same moment
                self.leave(caller)
            self._dismiss(caller, turn)
            raise
        finally:
            timer.cancel()
        if not seated:
            raise _overloaded()

    def leave(self, caller: str) -> None:
        self.running -= 1
        if held := self._held.pop(caller) - 1:
            self._held[caller] = held
        while self._lines and self.running < self._seats and self._seat_next():
            pass

    def _seat_next(self) -> bool:
        # A caller who holds no seat goes first: turns alone would let slow statements collect nearly all of them.
        caller = next((name for name in self._lines if name not in self._held), None)
        if caller is None:
            caller = min(self._lines, key=self._held.__getitem__)
            if self._held[caller] >= self._seats_each:
                return False
        line = self._lines.pop(caller)
        turn = line.popleft()
        self.waiting -= 1
        if line:
            self._lines[caller] = line
        if not turn.done():
            turn.set_result(self.take(caller))
        return True

    def _make_room(self, caller: str) -> None:
        """The newest call of whoever has most waiting gives way."""
        greediest = max(self._lines, key=lambda name: len(self._lines[name]))
        if len(self._lines[greediest]) <= len(self._lines.get(caller, ())) + 1:
            raise _overloaded()
        self._dismiss(greediest, self._lines[greediest][-1])

    def _dismiss(self, caller: str, turn: asyncio.Future[bool]) -> None:
        if (line := self._lines.get(caller)) and turn in line:
            line.remove(turn)
            self.waiting -= 1
            if not line:
                del self._lines[caller]
        if not turn.done():
            turn.set_result(False)


def _overloaded() -> Refusal:
    hint = "Call again in 1 s, with fewer calls at once. An administrator can raise `pool_size`."
    return Refusal(OVERLOADED, "The database is busy, so the statement was not run.", hint, retry_after=1)
