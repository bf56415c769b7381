"""The cost gate: refuses a statement whose plan would read or join far too much."""

from collections.abc import Sequence
from math import inf
from time import monotonic
from typing import NamedTuple

from sqlward.engines.base import Engine, PlanStep
from sqlward.errors import Refusal
from sqlward.health.bounds import Key, crude_bound, refined_bound
from sqlward.health.cost import Cost, Hope, steps_of
from sqlward.health.expense import Allowance, too_expensive
from sqlward.health.sizes import Scene, Sizes
from sqlward.health.stops import stops_of
from sqlward.policy.access import Prepared

SMALL_TABLE = 1_000  # rows, which are read about as fast as an index is

# A statement that is cheap only if it stops early is given this long to do so.
_FAIR_TRIAL_SECONDS = 3.0
_BLIND_TRIAL_SECONDS = 0.02
_BLIND_TRIAL_ROWS = 200_000  # about what is read in that time


class _Clearance(NamedTuple):
    """Why a shape needs no plan, whatever its values."""

    until: float
    rows: float
    wanted: float
    keys: Sequence[Key]


class Verdict(NamedTuple):
    plan: PlanStep
    cost: Cost  # if nothing stops it early
    refusal: Refusal | None = None
    trial: float | None = None  # seconds: it may run, but is refused if it has not finished by then

    @property
    def is_likely_to_stop(self) -> bool:
        return self.trial == _FAIR_TRIAL_SECONDS


class Gate:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.sizes = Sizes(engine)

    def clears(self, prepared: Prepared, allowance: Allowance, wanted: float, now: float) -> bool:
        """Whether the statement is plainly cheap, by what is known without asking the database."""
        plan = prepared.plan
        held: _Clearance | None = plan.memo.get(_Clearance)
        if held is None or now >= held.until or wanted > held.wanted or held.rows > allowance.plain:
            if not plan.tables:
                return True
            if (scene := self.sizes.held(prepared, now)) is None:
                return False
            held = plan.memo[_Clearance] = self._clearance(prepared, scene, allowance, wanted)
            if held.rows > allowance.plain:
                return False
        for key in held.keys:  # noqa: SIM110  (a generator would cost more than the test)
            if not key.fits(prepared):
                return False
        return True

    async def judge(self, prepared: Prepared, allowance: Allowance, wanted: float, limited: bool) -> Verdict | None:
        """None for a statement that is plainly cheap once the sizes are known."""
        if prepared.plan.tables and self.sizes.held(prepared, monotonic()) is None:
            await self.sizes.scene(prepared)
        if self.clears(prepared, allowance, wanted, monotonic()):
            return None
        return await self.weigh(prepared, allowance, wanted, limited)

    async def weigh(self, prepared: Prepared, allowance: Allowance, wanted: float, limited: bool) -> Verdict:
        """Plan this very statement. No verdict is kept, since other values or a new index can change it."""
        started, catalog = monotonic(), prepared.approved.catalog
        plan = await self._engine.plan(prepared.approved)
        round_trip = monotonic() - started
        scanned = [step.table for step in steps_of(plan) if step.full_scan and step.table]
        sizes = await self.sizes.of(catalog, [catalog.tables[key] for key in scanned if key in catalog.tables])
        cost = Cost(plan, sizes)
        if allowance.covers(cost):
            return Verdict(plan, cost)
        refusal = too_expensive(prepared, cost, allowance)
        stops = stops_of(prepared.plan.lineage, wanted)
        limited |= stops.has_limit
        # A join that blows up is a mistake, even where its first rows would come quickly.
        if not limited and Cost(plan, sizes, Hope.FAIR, stops._replace(wanted=inf)).blown >= allowance.joined:
            return Verdict(plan, cost, refusal)
        if allowance.covers(Cost(plan, sizes, Hope.FAIR, stops)):
            return Verdict(plan, cost, refusal, _FAIR_TRIAL_SECONDS)
        if allowance.covers(Cost(plan, sizes, Hope.BLIND, stops)):
            if not stops.has_filter:  # a plain look, through a rule or a view
                return Verdict(plan, cost, refusal, _FAIR_TRIAL_SECONDS)
            if limited and allowance.scanned >= _BLIND_TRIAL_ROWS:
                return Verdict(plan, cost, refusal, _BLIND_TRIAL_SECONDS + 2 * min(round_trip, 1))
        return Verdict(plan, cost, refusal)

    def _clearance(self, prepared: Prepared, scene: Scene, allowance: Allowance, wanted: float) -> _Clearance:
        lineage = prepared.plan.lineage
        rows = crude_bound(lineage, scene.rows) + scene.behind
        if rows <= allowance.plain:
            return _Clearance(scene.until, rows, inf, ())
        if allowance.scanned == inf and _reads_one_table(prepared):
            return _Clearance(scene.until, allowance.plain, inf, ())
        rows, keys = refined_bound(prepared, scene.rows, wanted)
        return _Clearance(scene.until, rows + scene.behind, wanted, keys)


def is_slight(prepared: Prepared) -> bool:
    """Whether the statement is known to read so few rows that no index would help it."""
    held: _Clearance | None = prepared.plan.memo.get(_Clearance)
    return not prepared.plan.tables or (held is not None and held.rows < SMALL_TABLE)


def _reads_one_table(prepared: Prepared) -> bool:
    sources = [source for query in prepared.plan.lineage.queries for source in query.sources]
    return len(sources) == 1 and sources[0].table is not None and sources[0].table.kind != "view"
