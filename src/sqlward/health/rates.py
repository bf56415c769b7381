"""Each caller's rate and concurrency limits."""

import math
import os
from collections import deque
from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sqlward.errors import RATE_LIMITED, Refusal
from sqlward.health.shared_rates import Share
from sqlward.policy.callers import Caller
from sqlward.state.store import Store

if TYPE_CHECKING:
    from sqlward.tools.deployment import Deployment

WORKERS_VARIABLE = "SQLWARD_WORKERS_DIR"
_MINUTE = 60.0


@dataclass(slots=True)
class Usage:
    starts: deque[float] = field(default_factory=deque)  # of the calls admitted in the last minute
    running: int = 0
    share: Share | None = None


class RateLimiter:
    """An exact sliding minute. Idle callers are forgotten, so memory follows recent traffic alone."""

    def __init__(self) -> None:
        self.usage: dict[str, Usage] = {}
        self._next_sweep = 0.0
        self._is_worker = WORKERS_VARIABLE in os.environ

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
                raise _too_many(limit, math.ceil(starts[-limit] + _MINUTE - now))
            starts.append(now)
        usage.running += 1
        return usage

    def among_processes(self, caller: Caller, usage: Usage, deployment: Deployment) -> Awaitable[None] | None:
        """After `enter`: what must be awaited, if anything, to hold the limit across workers and replicas."""
        if caller.calls_per_minute is None or not (self._is_worker or deployment.config.state):
            return None
        share = usage.share = usage.share or Share(caller.name)
        if share.take():
            return None
        return self._ask_store(deployment.store, usage, share, caller.calls_per_minute)

    async def _ask_store(self, store: Store, usage: Usage, share: Share, limit: int) -> None:
        if wait := await share.renew_and_take(store, limit):
            if usage.starts:
                usage.starts.pop()
            raise _too_many(limit, wait)

    def remaining(self, caller: Caller) -> int | None:
        if caller.calls_per_minute is None:
            return None
        usage = self.usage.get(caller.name)
        if usage and usage.share and usage.share.spare is not None:
            return usage.share.spare + usage.share.unused
        return max(0, caller.calls_per_minute - (len(usage.starts) if usage else 0))

    def _sweep(self, now: float) -> None:
        self._next_sweep = now + _MINUTE
        self.usage = {
            name: usage
            for name, usage in self.usage.items()
            if usage.running or (usage.starts and usage.starts[-1] > now - _MINUTE)
        }


def _too_many(limit: int, wait: int) -> Refusal:
    message = f"You have made {limit:,} calls in a minute, which is your limit."
    return Refusal(RATE_LIMITED, message, f"Call again in {wait} s.", retry_after=wait)
