"""What one process has seen of its calls. It outlives reloads, and counts in plain Python until someone asks."""

from collections import Counter, deque
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from functools import cached_property
from time import monotonic
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from sqlward.config.models import Config
from sqlward.engines.base import Engine
from sqlward.errors import Refusal
from sqlward.health.audit import Entry
from sqlward.health.breaker import Breaker
from sqlward.health.fingerprints import Fingerprint, Fingerprints
from sqlward.health.queue import FairQueue

if TYPE_CHECKING:
    from sqlward.health.alerts import Alerts
    from sqlward.health.workers import Workers

BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
OTHER = "(other)"

_MOST_LABELS = 200
_RECENT_CALLS = 200
_MOST_STATEMENTS = 5
# Every other message can quote what the caller sent, or a cell.
_OWN_WORDS = frozenset(
    {"too_expensive", "circuit_open", "overloaded", "rate_limited", "timeout", "database_unavailable"}
    | {"write_not_allowed", "statement_not_allowed", "multiple_statements", "masked_column", "missing_attribute"}
)


class Series:
    """The statements under one `target` label."""

    __slots__ = ("alerts", "buckets", "codes", "fallbacks", "label", "seconds")

    def __init__(self, label: str) -> None:
        self.label = label
        self.buckets = [0] * (len(BUCKETS) + 1)
        self.seconds = 0.0
        self.codes: Counter[str] = Counter()
        self.alerts = self.fallbacks = 0


class Watch:
    """What is kept about one database."""

    def __init__(self, name: str, monitor: Monitor) -> None:
        self._monitor = monitor
        self.fingerprints = Fingerprints(name)
        self.targets: dict[str, tuple[Breaker, Series]] = {}
        self.series: dict[str, Series] = {}
        self.queues: WeakKeyDictionary[Engine, FairQueue] = WeakKeyDictionary()

    def target(self, name: str) -> tuple[Breaker, Series]:
        if name not in self.targets:
            label = name if len(self.series) < _MOST_LABELS else OTHER
            series = self.series.setdefault(label, Series(label))
            self.targets[name] = Breaker(name, self._monitor.settings.breaker), series
        return self.targets[name]


class Monitor:
    def __init__(self, config: Config) -> None:
        self.config, self.settings = config, config.health
        self.workers: Workers | None = None
        self._stop_spans: Callable[[], object] | None = None
        self._watches: dict[str, Watch] = {}
        self._tools: dict[tuple[str | None, str | None], list[float]] = {}  # calls and seconds, by tool and code
        self._calls: deque[tuple[Entry, str | None, str | None]] = deque(maxlen=_RECENT_CALLS)
        self._refusals = self._calls.copy()  # apart, so that a flood of good calls does not push them out

    def configure(self, config: Config) -> None:
        if config.health.breaker != self.settings.breaker:
            for watch in self._watches.values():
                for breaker, _ in watch.targets.values():
                    breaker.configure(config.health.breaker)
        self.config, self.settings = config, config.health

    async def start(self) -> None:
        """For a server: export spans, and join its other workers, if the environment asks for either."""
        from sqlward.health.spans import export_if_asked
        from sqlward.health.workers import Workers

        self._stop_spans = export_if_asked()
        self.workers = await Workers.join(self.answer)

    def close(self) -> None:
        if self.workers:
            self.workers.close()
        if self._stop_spans:
            self._stop_spans()
        if "_alerts" in vars(self):
            vars(self).pop("_alerts").close()

    def watch(self, database: str) -> Watch:
        return self._watches.get(database) or self._watches.setdefault(database, Watch(database, self))

    def record(self, entry: Entry, target: str | None, refusal: Refusal | None) -> None:
        key = entry.tool, entry.code
        totals = self._tools.get(key) or self._tools.setdefault(key, [0, 0.0])
        totals[0] += 1
        totals[1] += entry.seconds
        if refusal:
            reason = refusal.message if refusal.code in _OWN_WORDS else refusal.code.meaning
            self._refusals.append((entry, target, reason))
        else:
            self._calls.append((entry, target, None))

    def alert(self, fingerprint: Fingerprint) -> None:
        self._alerts.announce(fingerprint, self.settings.alerts)

    async def ask(self, topic: str, **arguments: Any) -> list[Any]:
        """The answer of every worker."""
        return await self.workers.ask(topic, arguments) if self.workers else [self.answer(topic, arguments)]

    def answer(self, topic: str, arguments: dict[str, Any]) -> Any:
        """This process's own figures on a topic, as plain JSON values."""
        return getattr(self, f"_tell_{topic}")(**arguments)

    @cached_property
    def _alerts(self) -> Alerts:
        from sqlward.health.alerts import Alerts

        return Alerts()

    def _tell_counters(self) -> dict[str, Any]:
        targets = []
        for database, watch in self._watches.items():
            openings: Counter[str] = Counter()
            for breaker, series in watch.targets.values():
                openings[series.label] += breaker.openings
            targets += [
                {"database": database, "target": label, "buckets": s.buckets, "seconds": s.seconds, "codes": s.codes}
                | {"alerts": s.alerts, "fallbacks": s.fallbacks, "openings": openings[label]}
                for label, s in watch.series.items()
                if any(s.buckets)
            ]
        return {"tools": [[*key, *totals] for key, totals in self._tools.items()], "targets": targets}

    def _tell_load(self) -> list[dict[str, Any]]:
        return [
            {
                "database": database,
                "running": sum(queue.running for queue in watch.queues.values()),
                "waiting": sum(queue.waiting for queue in watch.queues.values()),
                "alerting": [f.id for f in watch.fingerprints.by_text.values() if f.alerting],
                "open": [series.label for breaker, series in watch.targets.values() if breaker.is_open(monotonic())],
            }
            for database, watch in self._watches.items()
        ]

    def _tell_fingerprints(self) -> list[dict[str, Any]]:
        return [
            f.describe() for watch in self._watches.values() for f in watch.fingerprints.by_text.values() if f.calls
        ]

    def _tell_breakers(self) -> list[dict[str, Any]]:
        return [
            {"database": database, "target": target, **circuit}
            for database, watch in self._watches.items()
            for target, (breaker, series) in watch.targets.items()
            if any(series.buckets)
            for circuit in breaker.describe(monotonic())
        ]

    def _tell_reset(self, database: str | None, target: str | None) -> int:
        return sum(
            breaker.reset()
            for name, watch in self._watches.items()
            for own, (breaker, _) in watch.targets.items()
            if database in (None, name) and target in (None, own)
        )

    def _tell_calls(self, decisions: Collection[str]) -> list[dict[str, Any]]:
        calls = [_described(*call) for call in (*self._calls, *self._refusals)]
        return [call for call in calls if call["decision"] in decisions]


def _described(entry: Entry, target: str | None, reason: str | None) -> dict[str, Any]:
    return {
        "time": datetime.fromtimestamp(entry.ended, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z"),
        "caller": _plain(entry.caller.name),
        "tool": entry.tool,
        "database": entry.database,
        "target": target,
        "statements": [_plain(statement) for statement in entry.statements[:_MOST_STATEMENTS]],
        "decision": "allowed" if entry.code is None else "refused" if reason is not None else "cancelled",
        "code": entry.code and str(entry.code),
        "reason": reason and _plain(reason),
        "rows": entry.rows,
        "duration_ms": round(entry.seconds * 1000, 3),
    }


def _plain(text: str) -> str:
    return text[:2_000].encode(errors="replace").decode()
