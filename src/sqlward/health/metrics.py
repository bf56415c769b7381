"""The monitor's counts in Prometheus's text format. No label holds a caller, a statement or a value."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from sqlward.health.monitor import BUCKETS, Monitor

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_TARGET = ("database", "target")
_PER_TARGET = {
    "alerts": ("mcp_latency_alerts", "Rises of a fingerprint's latency over its baseline."),
    "fallbacks": ("mcp_fallback_answers", "Answers that came from a fallback."),
    "openings": ("mcp_circuit_openings", "Times that a circuit breaker opened."),
}
_PER_DATABASE = {
    "running": ("mcp_queries_running", "Statements that hold a connection."),
    "waiting": ("mcp_queries_waiting", "Statements in the queue."),
}

Totals = Counter[tuple[str, ...]]


async def exposition(monitor: Monitor) -> bytes:
    return generate_latest(_Scrape(await monitor.ask("counters"), await monitor.ask("load")))


class _Scrape(Collector):
    def __init__(self, counters: list[Any], load: list[Any]) -> None:
        self._tools = [row for answer in counters for row in answer["tools"]]
        self._targets = [((r["database"], r["target"]), r) for answer in counters for r in answer["targets"]]
        self._load = [record for answer in load for record in answer]
        self._workers = len(load)

    def collect(self) -> Iterator[Metric]:
        yield self._durations()
        yield from self._counters()
        yield from self._gauges()

    def _durations(self) -> Metric:
        about = "Time from a statement's approval to its rows or its refusal, the queue included."
        family = HistogramMetricFamily("mcp_query_duration_seconds", about, labels=_TARGET)
        groups = defaultdict(list)
        for labels, record in self._targets:
            groups[labels].append(record)
        for labels, group in groups.items():
            counts = accumulate(map(sum, zip(*(record["buckets"] for record in group), strict=True)))
            bounds = [*(str(float(bound)) for bound in BUCKETS), "+Inf"]
            family.add_metric(labels, list(zip(bounds, counts, strict=True)), sum(r["seconds"] for r in group))
        return family

    def _counters(self) -> Iterator[Metric]:
        calls, seconds, errors = Totals(), Totals(), Totals()
        for tool, code, count, spent in self._tools:
            calls[tool or "(unknown)", str(code or "ok")] += count
            seconds[(tool or "(unknown)",)] += spent
        for labels, record in self._targets:
            errors.update({(*labels, code): count for code, count in record["codes"].items()})
        counter = CounterMetricFamily
        yield _filled(counter("mcp_tool_calls", "Calls, by `ok` or error code.", labels=("tool", "outcome")), calls)
        yield _filled(counter("mcp_tool_seconds", "Time spent in calls.", labels=("tool",)), seconds)
        yield _filled(counter("mcp_query_errors", "Statements not answered.", labels=(*_TARGET, "code")), errors)
        for field, (name, about) in _PER_TARGET.items():
            totals = Totals()
            for labels, record in self._targets:
                totals[labels] += record[field]
            yield _filled(counter(name, about, labels=_TARGET), totals)

    def _gauges(self) -> Iterator[Metric]:
        gauge = GaugeMetricFamily
        for field, (name, about) in _PER_DATABASE.items():
            totals = Totals()
            for record in self._load:
                totals[(record["database"],)] += record[field]
            yield _filled(gauge(name, about, labels=("database",)), totals)
        alerting = Totals({(record["database"],): 0 for record in self._load})
        alerting.update((database,) for database, _ in {(r["database"], f) for r in self._load for f in r["alerting"]})
        about = "Fingerprints whose latency is now far above their baseline."
        yield _filled(gauge("mcp_fingerprints_alerting", about, labels=("database",)), alerting)
        opened = {(record["database"], target) for record in self._load for target in record["open"]}
        states = Totals({labels: int(labels in opened) for labels, _ in self._targets})
        yield _filled(gauge("mcp_circuit_open", "1 while a breaker is open for any caller.", labels=_TARGET), states)
        yield gauge("mcp_workers", "Worker processes that answered this scrape.", self._workers)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, totals: Totals) -> Metric:
    for labels, value in totals.items():
        family.add_metric(labels, value)
    return family
