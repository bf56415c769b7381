"""How much work a plan stands for, in rows, on any engine."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from enum import IntEnum
from math import inf, prod, sqrt

from sqlward.catalog.model import TableKey
from sqlward.engines.base import PlanStep, Size
from sqlward.health.stops import Stops

_NO_STOPS = Stops()
_COMMON = 0.01  # planners guess less than this for a filter about which they know nothing
_BLOWN_UP = 10  # a join gives this many times the rows of its largest input
_TESTED_PER_KEPT = 10  # a subquery in a filter also runs for rows that are then dropped


class Hope(IntEnum):
    """How far a statement is trusted to stop early."""

    NONE = 0  # only where the plan has a limit right over unfiltered rows
    FAIR = 1  # also at the end of the caller's window, through joins and through filters that many rows pass
    BLIND = 2  # also through filters that few rows pass, or of which nothing is known


class Cost:
    def __init__(
        self,
        plan: PlanStep,
        sizes: Mapping[TableKey, Size],
        hope: Hope = Hope.NONE,
        stops: Stops = _NO_STOPS,
    ) -> None:
        self.scans: dict[TableKey, float] = defaultdict(float)  # rows read without an index, repeats apart
        self.handled = 0.0  # rows read again and again, read through an index, or made by joins
        self.blown = 0.0  # rows of the largest join that multiplies its inputs
        self.heaviest = plan  # the step that adds most to `handled`
        self._most = 0.0
        self._sizes, self._hope, self._stops = sizes, hope, stops
        self._known_rows: dict[int, float] = {}
        self._add(plan, 1, self._share(plan, stops.wanted))

    @property
    def scanned(self) -> float:
        return sum(self.scans.values())

    def _rows(self, step: PlanStep) -> float:
        if (rows := self._known_rows.get(id(step))) is None:
            if step.table and step.full_scan:
                rows = self._kept(step, step.table)
            elif step.flow == "keeps" and self._stops.has_summary and not any(s.analysed for s in self._sizes.values()):
                rows = 1
            elif step.rows is not None:
                rows = step.rows
            elif step.table:
                rows = 1
            else:
                inputs = [self._rows(child) for child in step.children if not child.correlated]
                rows = prod(inputs) if step.flow == "loops" else max(inputs, default=1)
            self._known_rows[id(step)] = rows
        return rows

    def _kept(self, scan: PlanStep, table: TableKey) -> float:
        """The rows that a scan would give if run to its end. Some plans cut that figure down to a LIMIT."""
        size = self._size(scan)
        if not scan.filtered:
            return min(size.rows, self._stops.tables.get(table, inf))
        rows = (
            size.rows
            if scan.rows is None or (scan.index and self._hope is Hope.BLIND and not size.analysed)
            else scan.rows
        )
        return min(rows, sqrt(size.rows)) if table in self._stops.narrowed and not size.analysed else rows

    def _size(self, step: PlanStep) -> Size:
        return (step.table and self._sizes.get(step.table)) or Size(step.rows or 0)

    def _share(self, step: PlanStep, wanted: float) -> float:
        return min(1, wanted / max(self._rows(step), 1))

    def _add(self, step: PlanStep, runs: float, share: float) -> None:
        """The step is run `runs` times, and each time `share` of its rows is taken."""
        rows = self._rows(step)
        if step.table and step.full_scan:
            reads = self._scanned(step, step.table, share)
            self.scans[step.table] += reads * min(runs, 1)
            self._handle(step, reads * max(runs - 1, 0))
        elif step.table or step.flow in ("loops", "joins") or (step.flow == "keeps" and runs > 1):
            self._handle(step, rows * share * runs)
        inputs = [child for child in step.children if not child.correlated]
        for child, child_runs, child_share in self._demands(step, inputs, runs, share):
            self._add(child, child_runs, child_share)
        if step.flow in ("loops", "joins") and inputs:
            sizes = [self._rows(child) for child in inputs]
            pairs = max(rows, prod(sizes)) if step.flow == "loops" else rows
            if pairs > _BLOWN_UP * max(sizes):
                self.blown = max(self.blown, pairs * (share if self._hope else 1))
        if step.filtered and step.full_scan:
            rows = min(rows * _TESTED_PER_KEPT, max(rows, self._size(step).rows))
        for child in step.children:
            if child.correlated:
                self._add(child, max(1, rows * share * runs), 1)

    def _demands(
        self, step: PlanStep, inputs: list[PlanStep], runs: float, share: float
    ) -> Iterator[tuple[PlanStep, float, float]]:
        if step.flow == "waits" or (not self._hope and (step.filtered or step.flow in ("loops", "joins"))):
            share = 1
        if step.flow == "loops":
            for position, child in enumerate(inputs):
                yield (child, max(runs, 1), min(runs, 1)) if position else (child, runs, share)
                runs *= self._rows(child) * (1 if position else share)
            return
        for child in inputs:
            if step.flow == "keeps":
                yield child, min(runs, 1), 1
            elif step.flow == "limits":
                yield child, runs, self._share(child, self._rows(step) * share)
            else:
                yield child, runs, share

    def _scanned(self, step: PlanStep, table: TableKey, share: float) -> float:
        size = self._size(step)
        kept = size.rows if step.rows is None else step.rows
        is_common = size.analysed and kept >= size.rows * _COMMON
        if step.filtered and self._hope < (Hope.FAIR if is_common else Hope.BLIND):
            return size.rows
        taken = min(self._rows(step) * share if share < 1 else inf, self._stops.tables.get(table, inf))
        # A filter of which nothing is known is hoped to pass every row.
        return min(size.rows, taken * size.rows / max(kept, 1) if size.analysed and step.filtered else taken)

    def _handle(self, step: PlanStep, rows: float) -> None:
        self.handled += rows
        if rows > self._most:
            self._most, self.heaviest = rows, step


def steps_of(plan: PlanStep) -> Iterator[PlanStep]:
    yield plan
    for child in plan.children:
        yield from steps_of(child)
