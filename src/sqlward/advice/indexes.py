"""Index advice: from what has been slow or refused, or from one statement's plan. It is never applied."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sqlward.advice.indexes_sql import create_index, trial_query
from sqlward.catalog.model import Catalog, Table, TableKey
from sqlward.errors import Refusal
from sqlward.health.cost import steps_of
from sqlward.health.expense import rounded, shows_figures, whole_of
from sqlward.health.gate import SMALL_TABLE
from sqlward.health.history import Demand, demands
from sqlward.health.needs import Need, needs_of
from sqlward.policy.access import Access
from sqlward.policy.callers import LOCAL
from sqlward.results.plans import outline_plan
from sqlward.road import Database
from sqlward.stages import Statement
from sqlward.tools.model import Call

_MOST_ADVICE = 20
_SLOW_DESPITE_INDEX = 0.05  # seconds, below which an index that serves part of a need is enough
_LEAST_GAIN = 1.2
_MOST_EXAMPLES = 3


async def advise(database: Database) -> list[dict[str, Any]]:
    """For an administrator, since it covers every caller's statements. The most pressing comes first."""
    if database.engine.dialect.made_to_scan:
        return []
    access = await database.access(LOCAL)
    catalog, wanted = access.book.catalog, demands(database.admission)
    await _add_servers_own(wanted, database, access)
    wanted = _merged({need: demand for need, demand in wanted.items() if _is_open(need, demand, catalog)})
    rows = await _rows(database, catalog, {need.table for need in wanted})
    advice = []
    for need, demand in sorted(wanted.items(), key=lambda pair: (-pair[1].refused, -pair[1].seconds)):
        if not demand.refused and rows.get(need.table, SMALL_TABLE) < SMALL_TABLE:
            continue
        if (entry := await _entry(database, catalog, need, with_gain=True)) is None:
            continue
        if demand.refused or (entry["estimated_gain"] or _LEAST_GAIN) >= _LEAST_GAIN:
            advice.append(
                {"database": database.name, **entry, "calls": demand.calls, "refused": demand.refused}
                | {"total_ms": round(demand.seconds * 1000, 1), "fingerprints": list(demand.statements)}
                | {"examples": list(demand.statements.values())[:_MOST_EXAMPLES]}
            )
        if len(advice) == _MOST_ADVICE:
            break
    return advice


async def advise_from_plan(call: Call, sql: str, values: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """How a statement would run, and what would speed it up, in terms of only what its caller may see."""
    database = call.database
    prepared, verdict = await database.weigh(call.caller, Statement(sql, values or {}), call.trace)
    catalog, visible, is_open = (
        prepared.approved.catalog,
        prepared.access.visible,
        shows_figures(prepared, verdict.cost),
    )
    scanned: dict[TableKey, float] = {}
    for step in steps_of(verdict.plan):
        if step.full_scan and step.table:
            whole = whole_of(catalog, step.table)
            scanned[whole] = scanned.get(whole, 0) + verdict.cost.scans[step.table]
    advice = []
    for need in () if database.engine.dialect.made_to_scan else needs_of(prepared.plan.lineage, prepared.access.book):
        table = visible.tables.get(need.table)
        if not (table and need.table in scanned and _has_terms(table, need)):
            continue
        is_worth_it = need.served(catalog.tables[need.table]) < 1 and (
            not is_open or scanned[need.table] >= SMALL_TABLE
        )
        if is_worth_it and (entry := await _entry(database, catalog, need, with_gain=is_open)):
            advice.append(entry)
    return {
        "plan": [line for (line,) in outline_plan(verdict.plan, visible).rows],
        "estimated_rows_read": rounded(verdict.cost.scanned + verdict.cost.handled) if is_open else None,
        "too_expensive": verdict.refusal is not None and verdict.trial is None,
        "index_advice": advice,
    }


async def _add_servers_own(wanted: dict[Need, Demand], database: Database, access: Access) -> None:
    """The statements that the database itself has counted. Those that came through sqlward are among them."""
    theirs: dict[Need, Demand] = {}
    for heavy in await database.engine.heavy_statements():
        with suppress(Refusal):
            plan = access.approve(Statement(re.sub(r"\$\d+", "'1'", heavy.sql)), LOCAL).plan
            for need in needs_of(plan.lineage, access.book):
                name = database.admission.watch.fingerprints.id_of(plan.fingerprint)
                theirs.setdefault(need, Demand()).add(Demand(heavy.calls, 0, heavy.seconds, {name: plan.fingerprint}))
    for need, demand in theirs.items():
        ours = wanted.setdefault(need, Demand())
        ours.calls, ours.seconds = max(ours.calls, demand.calls + ours.refused), max(ours.seconds, demand.seconds)
        ours.statements |= demand.statements


def _is_open(need: Need, demand: Demand, catalog: Catalog) -> bool:
    """Whether the need still fits the schema, and no index has been made for it since."""
    table = catalog.tables.get(need.table)
    if table is None or not all(table.column(term.column) for term in need.terms) or not need.terms:
        return False
    served = need.served(table)
    return not served or (served < 1 and bool(demand.refused or demand.seconds > _SLOW_DESPITE_INDEX * demand.calls))


def _merged(wanted: dict[Need, Demand]) -> dict[Need, Demand]:
    """An index also serves whatever needs only its first terms."""
    kept: dict[Need, Demand] = {}
    for need in sorted(wanted, key=lambda need: -len(need.terms)):
        wider = next((other for other in kept if other.covers(need)), need)
        kept.setdefault(wider, Demand()).add(wanted[need])
    return kept


async def _rows(database: Database, catalog: Catalog, keys: set[TableKey]) -> dict[TableKey, float]:
    tables = [table for key in keys if (table := catalog.tables[key]).kind != "partitioned table"]
    return {key: size.rows for key, size in (await database.admission.gate.sizes.of(catalog, tables)).items()}


def _has_terms(table: Table, need: Need) -> bool:
    return all((column := table.column(term.column)) and not column.mask for term in need.terms)


async def _entry(database: Database, catalog: Catalog, need: Need, with_gain: bool) -> dict[str, Any] | None:
    dialect, label = database.engine.dialect, catalog.label(need.table)
    if (statement := create_index(need, catalog, dialect)) is None:
        return None
    costs = await database.engine.index_gain(statement, trial_query(need, dialect)) if with_gain else None
    uses = [f"looked up by {', '.join(map(str, need.equal))}"] if need.equal else []
    uses += [f"{'sorted by' if need.sorts else 'read by a range of'} {need.last}"] if need.last else []
    return {
        "table": label,
        "columns": [str(term) for term in need.terms],
        "statement": statement,
        "reason": f"{label} is {' and '.join(uses)}, which no index serves.",
        "estimated_gain": float(f"{costs[0] / max(costs[1], 0.01):.2g}") if costs else None,
    }
