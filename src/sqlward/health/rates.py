"""Each caller's rate and concurrency limits."""

import math
from collections import deque
from dataclasses import dataclass, field

from sqlward.errors import RATE_LIMITED, Refusal
from sqlward.policy.callers import Caller

_MINUTE = 60.0


@dataclass(slots=True)
class Usage:
    starts: deque[float] = field(default_factory=deque)  # of the calls admitted in the last minute
    running: int = 0


class RateLimiter:
    """An exact sliding minute. Idle callers are forgotten, so memory follows recent traffic alone."""

    def __init__(self) -> None:
        self.usage: dict[str, Usage] = {}
        self._next_sweep = 0.0

    def enter(self, caller: Caller, now: float) -> Usage:
        """Admit a call, or refuse it. Whoever is admitted lowers `running` when done."""
        if now >= self._next_sweep:
            self._sweep(now)
        usage = self.usage.get(caller.name) or self.usage.setdefault(caller.name, Usage())
        if caller.concurrent_calls is not None and usage.running >= caller.concurrent_calls:
            message = f"You have {usage.running} calls under way, which is your limit."
            raise Refusal(RATE_LIMITED, message, "Wait for one to finish, then call again.", retry_after=1)
        if (limit := caller.calls_per_minute) is not None:
            starts = usage.starts
            while starts and starts[0] <= now - _MINUTE:
                starts.popleft()
            if len(starts) >= limit:
                wait = math.ceil(starts[-limit] + _MINUTE - now)
                message = f"You have made {limit:,} calls in a minute, which is your limit."
                raise Refusal(RATE_LIMITED, message, f"Call again in {wait} s.", retry_after=wait)
            starts.append(now)
        usage.running += 1
        return usage

    def remaining(self, caller: Caller) -> int | None:
        if caller.calls_per_minute is None:
            return None
        usage = self.usage.get(caller.name)
        return max(0, caller.calls_per_minute - (len(usage.starts) if usage else 0))

    def _sweep(self, now: float) -> None:
        self._next_sweep = now + _MINUTE
        self.usage = {
            name: usage
            for name, usage in self.usage.items()
            if usage.running or (usage.starts and usage.starts[-1] > now - _MINUTE)
        }
