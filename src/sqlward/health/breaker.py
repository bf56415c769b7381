"""One target's circuit breakers: one for each caller, and one for everybody that no single caller can open."""

import math
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import Any

from sqlward.config.health import BreakerConfig
from sqlward.errors import Code, Refusal

CIRCUIT_OPEN = Code("circuit_open", 503, "Recent calls on this target timed out or failed, so it is being spared.")

_REMEMBERED_PER_MIN_CALL = 3

Outcome = tuple[float, str, bool]  # when, whose, and whether it failed


class Circuit:
    __slots__ = ("outcomes", "retry_at")

    def __init__(self, config: BreakerConfig) -> None:
        self.outcomes: deque[Outcome] = deque(maxlen=config.min_calls * _REMEMBERED_PER_MIN_CALL)
        self.retry_at = 0.0  # 0 while closed

    def close(self) -> None:
        self.outcomes.clear()
        self.retry_at = 0.0


class Breaker:
    """Times are on the clock of `time.monotonic`."""

    __slots__ = ("_callers", "_config", "_next_sweep", "_shared", "_target", "openings", "tripped")

    def __init__(self, target: str, config: BreakerConfig) -> None:
        self._target = target
        self._next_sweep = 0.0
        self.openings = 0
        self.configure(config)

    def configure(self, config: BreakerConfig) -> None:
        self._config = config
        self._shared = Circuit(config)
        self._callers: dict[str, Circuit] = {}
        self.tripped = False  # whether any circuit is open, so that a healthy target costs one test

    def enter(self, caller: str, now: float, may_probe: bool = True) -> list[Circuit]:
        """Refuse the call, or give the open circuits for which it is the probe."""
        opened = [circuit for circuit in (self._shared, self._callers.get(caller)) if circuit and circuit.retry_at]
        wait = max((circuit.retry_at - now for circuit in opened), default=0)
        if opened and (wait > 0 or not may_probe):
            whose = "Recent calls" if self._shared.retry_at else "Your recent calls"
            seconds = max(1, math.ceil(wait))
            message = f"{whose} on {self._target} timed out or failed, so this one was not sent to the database."
            raise Refusal(CIRCUIT_OPEN, message, f"Call again in {seconds} s.", retry_after=seconds)
        for circuit in opened:  # a probe that hangs holds back the next for no longer than one that fails
            circuit.retry_at = now + self._config.retry_seconds
        return opened

    def record(self, caller: str, failed: bool, now: float) -> None:
        if (own := self._callers.get(caller)) is None:
            if now > self._next_sweep:
                self._sweep(now)
            own = self._callers[caller] = Circuit(self._config)
        outcome = now, caller, failed
        own.outcomes.append(outcome)
        self._shared.outcomes.append(outcome)
        if failed:
            self._judge(own, self._recent(own, now), now)
            everyone = self._recent(self._shared, now)
            ((worst, _),) = Counter(name for _, name, has_failed in everyone if has_failed).most_common(1)
            self._judge(self._shared, [outcome for outcome in everyone if outcome[1] != worst], now)

    def end_probe(self, probed: Sequence[Circuit], caller: str, failed: bool | None, now: float) -> None:
        """`failed` is None for a call that proved nothing, such as one with a typo: the next call probes again."""
        pause = self._config.retry_seconds
        for circuit in probed:
            if failed is False:
                circuit.close()
            elif circuit.retry_at:
                circuit.retry_at = now + pause if failed else now
        if failed and self._shared.retry_at and len(self._callers) > 1:
            # The next probe is another caller's, so one whose every call fails cannot keep it open for all.
            self._callers.setdefault(caller, Circuit(self._config)).retry_at = now + pause * 1.5
        elif failed is False and self._shared in probed:
            for circuit in self._callers.values():  # what failed for everybody was no caller's own fault
                if circuit.retry_at:
                    circuit.retry_at = now
                else:
                    circuit.close()
        self._note_state()

    def is_open(self, now: float) -> bool:
        """For anybody. One that has been due a probe for a whole window is merely unused."""
        since = now - self._config.window_seconds
        circuits = (self._shared, *self._callers.values()) if self.tripped else ()
        return any(circuit.retry_at > max(since, 0) for circuit in circuits)

    def reset(self) -> int:
        opened = sum(bool(circuit.retry_at) for circuit in (self._shared, *self._callers.values()))
        self.configure(self._config)
        return opened

    def describe(self, now: float) -> Iterator[dict[str, Any]]:
        """The circuit for everybody, then those of the callers for whom it is open."""
        opened = [(name, circuit) for name, circuit in self._callers.items() if circuit.retry_at]
        for name, circuit in [(None, self._shared), *opened]:
            recent, wait = self._recent(circuit, now), circuit.retry_at - now
            yield {
                "caller": name,
                "state": "closed" if not circuit.retry_at else "open" if wait > 0 else "half_open",
                "calls": len(recent),
                "failures": sum(failed for *_, failed in recent),
                "retry_after": math.ceil(wait) if circuit.retry_at and wait > 0 else None,
            }

    def _recent(self, circuit: Circuit, now: float) -> list[Outcome]:
        return [outcome for outcome in circuit.outcomes if outcome[0] > now - self._config.window_seconds]

    def _judge(self, circuit: Circuit, outcomes: list[Outcome], now: float) -> None:
        config, failures = self._config, sum(failed for *_, failed in outcomes)
        is_failing = len(outcomes) >= config.min_calls and failures * 100 >= config.failure_percent * len(outcomes)
        if is_failing and not circuit.retry_at:
            circuit.retry_at = now + config.retry_seconds
            self.openings += 1
            self.tripped = True

    def _sweep(self, now: float) -> None:
        self._next_sweep = now + self._config.window_seconds
        self._callers = {name: c for name, c in self._callers.items() if c.retry_at > now or self._recent(c, now)}
        self._note_state()

    def _note_state(self) -> None:
        self.tripped = any(circuit.retry_at for circuit in (self._shared, *self._callers.values()))
