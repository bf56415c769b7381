"""The refusals that read alike on every engine."""

from sqlward import errors
from sqlward.errors import Code, Refusal

LOCK_WAIT_SECONDS = 5.0
_MESSAGE_CHARACTERS = 500  # a database's message can quote a value of any size

_HINTS = {
    errors.SYNTAX_ERROR: "Correct the statement for this database's dialect.",
    errors.STATEMENT_TOO_LARGE: "Split the statement into simpler ones.",
    errors.MULTIPLE_STATEMENTS: "Send one statement in each call.",
    errors.WRITE_NOT_ALLOWED: "Send a statement that only reads.",
    errors.STATEMENT_NOT_ALLOWED: "Send a statement that only reads.",
    errors.FUNCTION_NOT_ALLOWED: "Use only functions that compute a value.",
    errors.UNKNOWN_TABLE: "List the tables with get_table_schema.",
    errors.UNKNOWN_COLUMN: "List the table's columns with get_table_schema.",
    errors.UNKNOWN_FUNCTION: "Check the function's name, and the number and types of its arguments.",
    errors.QUERY_FAILED: "Correct the statement; get_table_schema gives each column's type.",
    errors.PERMISSION_DENIED: "Use other tables, or ask the database's administrator for the grant.",
    errors.RESULT_TOO_LARGE: "Select fewer columns, or only a part of each long value.",
    errors.TIMEOUT: "Filter on an indexed column or ask for less, and try again.",
    errors.DATABASE_UNAVAILABLE: "Try again shortly. If it lasts, tell the database's administrator.",
}


def rejected(code: Code, message: str, name: str | None = None) -> Refusal:
    """The database's own message, with our hint. `name` is that of an unknown table, column or function."""
    if len(message) > _MESSAGE_CHARACTERS:
        message = message[:_MESSAGE_CHARACTERS] + "…"
    return Refusal(code, message, _HINTS[code], details={"name": name} if name else None)


def unavailable(database: str, reason: str, hint: str = _HINTS[errors.DATABASE_UNAVAILABLE]) -> Refusal:
    return Refusal(errors.DATABASE_UNAVAILABLE, f"Database '{database}' is unavailable: {reason}.", hint)


def out_of_time() -> Refusal:
    return rejected(errors.TIMEOUT, "The statement ran out of time and was stopped.")


def locked() -> Refusal:
    return Refusal(errors.TIMEOUT, "The statement waited too long for another session's lock.", "Try again shortly.")


def too_large() -> Refusal:
    return rejected(errors.RESULT_TOO_LARGE, "A value or a row is too large to read.")


def not_a_read() -> Refusal:
    return rejected(errors.STATEMENT_NOT_ALLOWED, "The statement does something other than read rows.")


def bad_text() -> Refusal:
    return Refusal(
        errors.INVALID_ARGUMENT,
        "The statement or one of its values holds a NUL character or half of a surrogate pair.",
        "Remove that character.",
    )
