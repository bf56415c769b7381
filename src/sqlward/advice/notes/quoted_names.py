"""`unknown_column`, as a note: an engine that reads a misspelt name in double quotes as text raises no error."""

from collections.abc import Iterator

from sqlglot import exp

from sqlward.advice.columns import ColumnAdvice
from sqlward.advice.notes.model import Doubt, certain, is_quoted_text
from sqlward.advice.reading import Reading
from sqlward.policy.access import Access


def doubts(reading: Reading, access: Access) -> Iterator[Doubt]:
    for column in reading.lineage.unknown[:20]:
        holder = column.parent
        is_subject = isinstance(holder, exp.Predicate) and column.arg_key == "this"
        stands_alone = isinstance(holder, exp.Select | exp.AggFunc | exp.Group | exp.Ordered)
        if not ((is_subject or stands_alone) and is_quoted_text(column, reading)):
            continue
        if near := ColumnAdvice(reading, access.visible).nearest_here(column):
            message = f"{reading.spelled(column)} is no column, so it was read as text. Did you mean {near[0]}?"
            yield certain("unknown_column", message)
