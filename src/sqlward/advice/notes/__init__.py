"""Notes on answers that ran but are probably wrong.

What could be wrong is worked out once for a statement's shape. Where the data decides, a look-up confirms it.
"""

import logging
import traceback
from typing import TYPE_CHECKING

from sqlward.policy.access import Prepared
from sqlward.policy.callers import Caller
from sqlward.results.model import Rows
from sqlward.road import Database

if TYPE_CHECKING:
    from sqlward.advice.notes.doubts import Doubts

_MEMO = "doubts"
_TELLING_WORDS = frozenset({"between", "not", "count", "sum", "avg", "min", "max"})
_LONGEST_STATEMENT = 5_000  # lexemes
_log = logging.getLogger("sqlward")


def needs_review(prepared: Prepared, rows: Rows) -> bool:
    """The quick test, which nearly every correct statement fails."""
    plan = prepared.plan
    doubts = plan.memo.get(_MEMO)
    if doubts is None:
        doubts = plan.memo[_MEMO] = (not _is_plain(prepared) and _doubts(prepared)) or False
    return not rows.rows or (doubts and doubts.concern(rows))


async def add_notes(database: Database, caller: Caller, prepared: Prepared, rows: Rows, seconds: float) -> None:
    """`seconds` is the time that the statement itself took."""
    memo = prepared.plan.memo
    doubts = memo[_MEMO] = memo.get(_MEMO) or _doubts(prepared)
    try:
        if doubts:
            rows.notes += await doubts.confirm(database, caller, prepared, rows, seconds)
    except Exception as error:
        log_failure(error)


def _is_plain(prepared: Prepared) -> bool:
    plan = prepared.plan
    lineage, text = plan.lineage, plan.fingerprint
    return (
        len(lineage.queries) == 1
        and len(lineage.queries[0].sources) < 2
        and not (lineage.unknown or "/" in text or "<=" in text or "? >=" in text)
        and _TELLING_WORDS.isdisjoint(lineage.text.names)
    )


def _doubts(prepared: Prepared) -> Doubts | None:
    from sqlward.advice.notes.doubts import Doubts

    plan = prepared.plan
    try:
        return None if plan.explain or len(plan.lineage.text.lexemes) > _LONGEST_STATEMENT else Doubts(prepared)
    except Exception as error:
        log_failure(error)
        return None


def log_failure(error: Exception) -> None:
    """Advice must never cost an answer. The message could quote a value, so only the place is logged."""
    _log.warning("Advice failed with %s:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
