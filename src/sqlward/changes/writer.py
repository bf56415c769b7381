"""One caller's way to write to one database."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from sqlward.changes.codes import CONFLICT, CONSTRAINT_VIOLATED
from sqlward.changes.editor import outside_rules
from sqlward.changes.subject import Subject
from sqlward.engines.base import StaleCatalog
from sqlward.engines.writing import Constraint, Violation, Writable
from sqlward.errors import FORBIDDEN, PERMISSION_DENIED, Refusal
from sqlward.policy.callers import Caller
from sqlward.policy.censor import censor
from sqlward.results.sanitize import redact_string
from sqlward.road import Database
from sqlward.tools.model import Call

_ATTEMPTS = 4
_BROKEN: dict[Constraint, tuple[str, str]] = {
    "unique": ("Another row has the same value in a unique column.", "Use another value, or update that row."),
    "foreign key": (
        "The row refers to one that does not exist, or others still refer to it.",
        "Insert what is referred to first, and delete it last.",
    ),
    "not null": ("A required column would be empty.", "Give a value for each column that has no default."),
    "check": ("A check of the table refuses the row.", "get_table_schema lists the table's checks."),
    "value": ("A value does not fit its column.", "get_table_schema gives each column's type."),
}


class Overtaken(Exception):
    """Another transaction got in between, so this one starts again."""


def require_able(caller: Caller) -> None:
    if caller.read_only:
        raise Refusal(FORBIDDEN, "Nothing can be changed while viewing as another role.", "Act as yourself.")


def writing_as(call: Call, caller: Caller, database: Database) -> tuple[Call, Writable]:
    """The call as that caller's, on the primary. Every change, preview and rollback starts here."""
    engine = database.primary.engine
    require_able(call.caller)
    if not isinstance(engine, Writable):
        raise Refusal(FORBIDDEN, f"sqlward only reads {engine.dialect.title}.", "Change the data at its source.")
    call.target = database
    return replace(call, caller=caller, target=database.primary), engine


async def persistently[T](call: Call, attempt: Callable[[], Awaitable[T]]) -> T:
    for _ in range(_ATTEMPTS):
        try:
            return await attempt()
        except StaleCatalog, Overtaken:
            continue
        except Refusal as refusal:
            refusal.message = redact_string(refusal.message)
            if refusal.code == PERMISSION_DENIED and (prepared := call.trace.prepared):
                censor(refusal, prepared)
            raise
    raise Refusal(CONFLICT, "The rows keep changing, so nothing was done.", "Try again.", retry_after=1)


def refusal_for(violation: Violation, subject: Subject, adds_references: bool) -> Refusal:
    """The database's own words are passed on only where they can name or quote nothing hidden."""
    is_reference = violation.constraint == "foreign key"
    if is_reference and adds_references and subject.ward.limits_rows:
        return outside_rules(subject)
    message, hint = _BROKEN[violation.constraint]
    if not (subject.ward.marked or (is_reference and subject.access.book.confined)):
        message += f" ({violation.message[:300]})"
    return Refusal(CONSTRAINT_VIOLATED, message, hint, details={"constraint": violation.constraint})
