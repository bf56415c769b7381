"""Turns DuckDB's errors into refusals."""

import re

import duckdb

from sqlward import errors
from sqlward.engines.failures import out_of_time, rejected, unavailable
from sqlward.engines.messages import without_subqueries
from sqlward.errors import Code, Refusal

UNREADABLE_FILE = Code("unreadable_file", 400, "A data file, or one of its columns, can be read only with a setting.")
UNREADABLE = "sqlward cannot read: "  # starts the error that a file's own view raises; then message, tab and hint

_BY_MESSAGE = (
    (r'Referenced column "?(.+?)"? (?:was )?not found', errors.UNKNOWN_COLUMN),
    (r'.* does not have a column named "(.+)"', errors.UNKNOWN_COLUMN),
    (r'Column "(.+)" (?:does not exist on|in \w+ list not found)', errors.UNKNOWN_COLUMN),
    (r'Table with name "?(.+?)"? does not exist', errors.UNKNOWN_TABLE),
    (r"(?:\w+ )?Function with name (.+) does not exist", errors.UNKNOWN_FUNCTION),
    (r'\w+ Function with name "(.+?)" is not in the catalog', errors.UNKNOWN_FUNCTION),
    (r"No function matches the given name and argument types '\"?([^(\"]+)", errors.UNKNOWN_FUNCTION),
    (r"Max expression depth|.*stack (?:depth|overflow)", errors.STATEMENT_TOO_LARGE),
    (r"WITH clause containing|Cannot execute statement of type", errors.WRITE_NOT_ALLOWED),
    (r"Cannot change configuration option", errors.STATEMENT_NOT_ALLOWED),
)
_CHECK_FILE = "Check that the path names a DuckDB file that this user can read."


def gist(error: duckdb.Error) -> str:
    """Only the first line is kept: the others quote the statement with its rules, and suggest hidden names."""
    return str(error).partition("\n")[0].partition(" Error: ")[2].strip() or "The statement failed."


def refusal_for(database: str, error: duckdb.Error) -> Refusal:
    message = without_subqueries(gist(error))
    if isinstance(error, duckdb.InterruptException):
        return out_of_time()
    if isinstance(error, duckdb.OutOfMemoryException):
        hint = "Ask for less, or raise `files.memory_mb`."
        return Refusal(errors.RESULT_TOO_LARGE, "The statement needs more memory than DuckDB may use.", hint)
    if isinstance(error, duckdb.PermissionException):
        return rejected(errors.FUNCTION_NOT_ALLOWED, "SQL cannot reach files, URLs or extensions.")
    if isinstance(error, duckdb.IOException | duckdb.FatalException | duckdb.InternalException):
        return unavailable(database, "DuckDB failed to read its files")
    if message.startswith(UNREADABLE):
        problem, _, hint = message.removeprefix(UNREADABLE).partition("\t")
        return Refusal(UNREADABLE_FILE, problem, hint)
    for pattern, code in _BY_MESSAGE:
        if match := re.match(pattern, message):
            return rejected(code, message, match[1] if match.groups() else None)
    return rejected(errors.SYNTAX_ERROR if isinstance(error, duckdb.ParserException) else errors.QUERY_FAILED, message)


def is_locked(error: duckdb.Error) -> bool:
    return "Could not set lock" in str(error) or "file handle conflict" in str(error)


def unopened(database: str, error: duckdb.Error) -> Refusal:
    if is_locked(error):
        hint = "Close it there, or open it read-only: DuckDB admits no reader beside a writer."
        return unavailable(database, "another program has its file open for writing", hint)
    if "version" in gist(error):
        return unavailable(database, "its file is from another release of DuckDB", "Upgrade the duckdb package.")
    return unavailable(database, "its file is not a DuckDB database, or is encrypted or damaged", _CHECK_FILE)


def missing_file(database: str) -> Refusal:
    return unavailable(database, "its file does not exist", _CHECK_FILE)
