"""Keeps what an engine says of a failure from naming what a rule or a view brought into the statement."""

from sqlward.errors import PERMISSION_DENIED, UNKNOWN_COLUMN, UNKNOWN_FUNCTION, UNKNOWN_TABLE, Refusal
from sqlward.policy.access import Prepared
from sqlward.results.sanitize import redact_string

_ABOUT_A_NAME = (UNKNOWN_TABLE, UNKNOWN_COLUMN, UNKNOWN_FUNCTION)
_HINT = "Ask an administrator to run `sqlward check`."


def censor(refusal: Refusal, prepared: Prepared) -> None:
    """Messages are never searched for hidden names: a caller could spell a guess into one, and watch it vanish."""
    refusal.message = redact_string(refusal.message)
    if not prepared.access.book.confined:
        return
    if refusal.code == PERMISSION_DENIED:
        refusal.message, refusal.hint = "The database login lacks a grant that this statement needs.", _HINT
    elif refusal.code in _ABOUT_A_NAME and not _is_own_name(refusal.details.get("name"), prepared):
        refusal.message, refusal.hint = "A view or a rule behind this statement no longer fits the database.", _HINT
        refusal.details = {}


def _is_own_name(name: str | None, prepared: Prepared) -> bool:
    return name is None or name.rpartition(".")[2].strip('"`').lower() in prepared.statement.sql.lower()
