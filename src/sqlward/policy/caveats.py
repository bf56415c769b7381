"""What must be said of how a file was read, for the tables and columns that a statement uses."""

from collections import defaultdict
from collections.abc import Sequence

from sqlward.policy.plan import Plan
from sqlward.results.model import Note

_MOST_NOTES = 5


def caveats_of(plan: Plan) -> Sequence[Note]:
    notes: Sequence[Note] | None = plan.memo.get(caveats_of)
    if notes is None:
        notes = plan.memo[caveats_of] = _notes(plan)
    return notes


def _notes(plan: Plan) -> list[Note]:
    lineage = plan.lineage
    subjects: dict[str, set[str]] = defaultdict(set)
    for source in lineage.references:
        if source.table and source.table.caveat:
            subjects[source.table.caveat].add(source.table.name)
    for field in (*lineage.outputs, *[field for _, field in lineage.values.values()]):
        for origin in field.origins:
            if origin.column.caveat and not origin.column.mask:
                subjects[origin.column.caveat].add(origin.column.name)
    said = sorted(f"{', '.join(sorted(names))}: {caveat}" for caveat, names in subjects.items())
    return [Note("file_reading", message) for message in said[:_MOST_NOTES]]
