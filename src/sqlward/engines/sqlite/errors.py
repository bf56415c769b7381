"""Turns SQLite's errors into refusals."""

import re
import sqlite3

from sqlward import errors
from sqlward.engines.failures import bad_text, locked, out_of_time, rejected, too_large, unavailable
from sqlward.errors import Refusal

FAILURES = (sqlite3.Error, MemoryError, ValueError)

_BY_MESSAGE = (
    (r"no such column: (?:.*\.)?(.+)", errors.UNKNOWN_COLUMN),
    (r"cannot join using column (.+) - column not present", errors.UNKNOWN_COLUMN),
    (r"no such table: (.+)", errors.UNKNOWN_TABLE),
    (r"no such function: (.+)", errors.UNKNOWN_FUNCTION),
    (r"wrong number of arguments to function (.+)\(\)", errors.UNKNOWN_FUNCTION),
    (r"not authorized to use function", errors.FUNCTION_NOT_ALLOWED),
    (r"You can only execute one statement", errors.MULTIPLE_STATEMENTS),
    (r".*syntax error$|incomplete input|unrecognized token", errors.SYNTAX_ERROR),
    (r"parser stack overflow|Expression tree is too large|too many (?:terms|columns)", errors.STATEMENT_TOO_LARGE),
    (r"table .* may not be modified|cannot modify", errors.WRITE_NOT_ALLOWED),
    (r"not authorized|authorization denied", errors.STATEMENT_NOT_ALLOWED),
)
_CHECK_FILE = "Check that the path names a SQLite file that this user can read."
_UNREADABLE = {
    sqlite3.SQLITE_NOTADB: "its file is not a SQLite database, or is encrypted",
    sqlite3.SQLITE_CORRUPT: "its file is damaged",
    sqlite3.SQLITE_CANTOPEN: "its file cannot be opened",
    sqlite3.SQLITE_IOERR: "its file cannot be read",
}


def refusal_for(database: str, error: Exception) -> Refusal:
    message = str(error)
    if isinstance(error, ValueError) or "null character" in message:
        return bad_text()
    extended = getattr(error, "sqlite_errorcode", 0)
    status = extended & 0xFF
    if isinstance(error, MemoryError) or status in (sqlite3.SQLITE_TOOBIG, sqlite3.SQLITE_FULL):
        return too_large()
    if status == sqlite3.SQLITE_INTERRUPT:
        return out_of_time()
    if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return locked()
    if status in _UNREADABLE:
        return unavailable(database, _UNREADABLE[status], _CHECK_FILE)
    if extended == sqlite3.SQLITE_READONLY:
        return rejected(errors.WRITE_NOT_ALLOWED, message)
    if status == sqlite3.SQLITE_READONLY:
        return unavailable(database, "its journal needs recovery", "Open it once with a program that may write to it.")
    if status == sqlite3.SQLITE_AUTH:
        return rejected(errors.STATEMENT_NOT_ALLOWED, "The statement does something other than read rows.")
    for pattern, code in _BY_MESSAGE:
        if match := re.match(pattern, message, re.DOTALL):
            return rejected(code, message, _name(match[1]) if match.groups() else None)
    return rejected(errors.QUERY_FAILED, message)


def _name(text: str) -> str:
    """Newer releases quote the name, and add a question."""
    return text.split(" - should this be", 1)[0].strip('"')


def missing_file(database: str) -> Refusal:
    return unavailable(database, "its file does not exist", _CHECK_FILE)
