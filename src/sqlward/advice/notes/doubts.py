"""All that could be wrong with one shape of statement."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from sqlglot import exp

from sqlward.advice.lookups import LookUps
from sqlward.advice.notes.model import Case, Doubt
from sqlward.advice.reading import Output, Reading
from sqlward.policy.access import Prepared
from sqlward.policy.callers import Caller
from sqlward.results.model import Note, Rows
from sqlward.road import Database

_MOST_LOOK_UPS = 12
_LEAST_SECONDS, _MOST_SECONDS = 1.0, 3.0
_MOST_OF_A_KIND = 3
_NOTHING = (0, "0", None)


class Doubts:
    def __init__(self, prepared: Prepared) -> None:
        self._reading = reading = Reading(prepared.plan.lineage, prepared.plan.slots)
        self._always = [doubt for kind in _kinds(reading, prepared) for doubt in islice(kind, _MOST_LOOK_UPS)]
        self._tallies = _tallies(reading)

    @cached_property
    def _when_empty(self) -> list[Doubt]:
        from sqlward.advice.notes import missing_values

        return [*islice(missing_values.doubts(self._reading), _MOST_LOOK_UPS)]

    def concern(self, rows: Rows) -> bool:
        return bool(self._always) or self._found_nothing(rows)

    def _found_nothing(self, rows: Rows) -> bool:
        if not rows.rows:
            return not (rows.window and rows.window.offset)
        first = rows.rows[0]
        return any(first[at] in _NOTHING and all(row[at] in _NOTHING for row in rows.rows) for at in self._tallies)

    async def confirm(
        self, database: Database, caller: Caller, prepared: Prepared, rows: Rows, seconds: float
    ) -> list[Note]:
        doubts = [*self._always, *self._when_empty] if self._found_nothing(rows) else self._always
        if not doubts:
            return []
        allowed = min(max(2 * seconds, _LEAST_SECONDS), _MOST_SECONDS)
        case = Case(prepared, LookUps(database, caller, _MOST_LOOK_UPS, allowed))
        notes: list[Note] = []
        for doubt in doubts:
            note = await doubt(case)
            if note and note not in notes and sum(other.code == note.code for other in notes) < _MOST_OF_A_KIND:
                notes.append(note)
        return notes


def _kinds(reading: Reading, prepared: Prepared) -> Iterator[Iterator[Doubt]]:
    """Those for which the statement has the words. Each is imported then, so that a first answer waits for no other."""
    lineage, text = reading.lineage, prepared.plan.fingerprint
    names = lineage.text.names
    if any(len(query.sources) > 1 for query in lineage.queries):
        from sqlward.advice.notes import cross_joins, fan_out

        yield cross_joins.doubts(reading, prepared.access)
        if not names.isdisjoint(fan_out.FUNCTIONS):
            yield fan_out.doubts(reading)
    if "not" in names:
        from sqlward.advice.notes import not_in

        yield not_in.doubts(reading)
    if "between" in names or "<=" in text or "? >=" in text:
        from sqlward.advice.notes import date_bounds

        yield date_bounds.doubts(reading)
    if "/" in text:
        from sqlward.advice.notes import division

        yield division.doubts(reading)
    if lineage.unknown:
        from sqlward.advice.notes import quoted_names

        yield quoted_names.doubts(reading, prepared.access)


def _tallies(reading: Reading) -> list[int]:
    """The outputs that are zero or NULL when no row matched."""
    lineage = reading.lineage
    query = next((query for query in lineage.queries if query.node is lineage.tree), None)
    if not (query and lineage.complete) or lineage.text.names.isdisjoint(("count", "sum", "avg", "min", "max")):
        return []
    return [position for position, output in enumerate(reading.outputs(query)) if _is_tally(output, reading)]


def _is_tally(output: Output | None, reading: Reading) -> bool:
    for _ in reading.lineage.queries:  # through the subqueries that pass it on
        if output is None or (output.node and output.node.find(exp.Count, exp.Sum, exp.Avg, exp.Min, exp.Max)):
            break
        output = reading.output_behind(next(iter(output.inputs))) if len(output.inputs) == 1 else None
    return output is not None
