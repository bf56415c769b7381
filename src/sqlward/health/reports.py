"""What administrators are shown, summed over every worker. The admin tools and routes both give these."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from sqlward.errors import Refusal
from sqlward.health.monitor import Monitor
from sqlward.health.readiness import ping
from sqlward.road import Database

Record = dict[str, Any]

DECISIONS = ("allowed", "refused", "cancelled")
_STATES = ("open", "half_open", "closed")


async def calls(monitor: Monitor, decision: str | None, limit: int) -> list[Record]:
    found = _all(await monitor.ask("calls", decisions=[decision] if decision else DECISIONS))
    return sorted(found, key=lambda call: call["time"], reverse=True)[:limit]


async def tools(monitor: Monitor) -> list[Record]:
    totals: dict[str, list[float]] = defaultdict(lambda: [0, 0, 0.0])
    for tool, code, count, seconds in _all(answer["tools"] for answer in await monitor.ask("counters")):
        own = totals[tool or "(unknown)"]
        own[:] = own[0] + count, own[1] + (count if code not in (None, "cancelled") else 0), own[2] + seconds * 1000
    return [
        {"tool": tool, "calls": count, "errors": errors, "total_ms": round(ms, 3), "mean_ms": round(ms / count, 3)}
        for tool, (count, errors, ms) in sorted(totals.items(), key=lambda pair: -pair[1][2])
    ]


async def fingerprints(monitor: Monitor, limit: int) -> list[Record]:
    """Those that are alerting or were refused come first, then those that have taken most time."""
    merged = []
    for group in _grouped(await monitor.ask("fingerprints"), lambda record: record["id"]):
        record = dict(max(group, key=lambda own: (own["alerting"], own["calls"])))
        record |= {name: sum(own[name] for own in group) for name in ("calls", "errors", "refused", "total_ms")}
        record |= {"max_ms": max(own["max_ms"] for own in group), "mean_ms": record["total_ms"] / record["calls"]}
        merged.append({name: round(value, 3) if type(value) is float else value for name, value in record.items()})
    merged.sort(key=lambda record: (record["alerting"], record["refused"] > 0, record["total_ms"]), reverse=True)
    return merged[:limit]


async def breakers(monitor: Monitor) -> list[Record]:
    """Each worker has its own, so one is shown as open if it is so in any."""
    merged = []
    for group in _grouped(await monitor.ask("breakers"), lambda own: (own["database"], own["target"], own["caller"])):
        worst = min(group, key=lambda own: _STATES.index(own["state"]))
        merged.append(worst | {name: sum(own[name] for own in group) for name in ("calls", "failures")})
    return sorted(merged, key=lambda own: (_STATES.index(own["state"]), own["database"], own["target"]))


async def reset_breakers(monitor: Monitor, database: str | None, target: str | None) -> int:
    """The number that were open."""
    return sum(await monitor.ask("reset", database=database, target=target))


async def health(monitor: Monitor, databases: Iterable[Database]) -> list[Record]:
    load = _all(await monitor.ask("load"))

    async def of(database: Database) -> Record:
        own = [record for record in load if record["database"] == database.name]
        queue = {name: sum(record[name] for record in own) for name in ("running", "waiting")}
        about = {"database": database.name, "queue": queue | {"pool_size": database.config.pool_size}}
        try:
            if not (topics := await database.engine.checkup()):
                await ping(database)
            return about | {"reachable": True, **topics}
        except Refusal as refusal:
            return about | {"reachable": False, "error": refusal.message}

    return await asyncio.gather(*map(of, databases))


async def advice(databases: Iterable[Database]) -> list[Record]:
    from sqlward.advice.indexes import advise

    return _all(await asyncio.gather(*map(advise, databases)))


async def with_advice(records: list[Record], databases: Mapping[str, Database]) -> list[Record]:
    """Fingerprints, each with the indexes that would serve it. They are shown even while their database is down."""
    concerned = [databases[name] for name in {record["database"] for record in records} if name in databases]
    try:
        async with asyncio.timeout(5):
            found = await advice(concerned)
    except Refusal, TimeoutError:
        found = []
    return [r | {"advice": [own["statement"] for own in found if r["id"] in own["fingerprints"]]} for r in records]


def _all(answers: Iterable[Iterable[Any]]) -> list[Any]:
    return [record for answer in answers for record in answer]


def _grouped(answers: Iterable[Iterable[Record]], key: Callable[[Record], object]) -> Iterable[list[Record]]:
    groups = defaultdict(list)
    for record in _all(answers):
        groups[key(record)].append(record)
    return groups.values()
