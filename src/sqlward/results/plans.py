"""A plan for a caller under rules: how each visible table is read, with no condition, estimate or hidden name."""

from collections.abc import Iterator

from sqlward.catalog.model import Catalog, Kind
from sqlward.engines.base import PlanStep
from sqlward.results.model import Note, ResultColumn, Rows


def outline_plan(plan: PlanStep, visible: Catalog) -> Rows:
    note = Note("plan_outline", "Under your role's rules, a plan shows only how each table is read, and is not run.")
    lines = [(line,) for line in _scans(plan, visible)]
    return Rows([ResultColumn("QUERY PLAN", "text", Kind.TEXT)], lines, notes=[note])


def _scans(step: PlanStep, visible: Catalog) -> Iterator[str]:
    if step.table and (table := visible.tables.get(step.table)):
        used = [name for name in _indexes(step) if any(index.name == name for index in table.indexes)]
        yield f"{step.operation} on {visible.label(table.key)}" + (f" using index {', '.join(used)}" if used else "")
    for child in step.children:
        yield from _scans(child, visible)


def _indexes(step: PlanStep) -> Iterator[str]:
    yield from filter(None, [step.index])
    for child in step.children:
        yield from _indexes(child) if child.table is None else ()
