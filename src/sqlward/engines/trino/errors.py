"""Turns Trino's errors into refusals."""

import re
import ssl
from collections.abc import Mapping
from typing import Any

import httpx2

from sqlward import errors
from sqlward.engines.failures import out_of_time, rejected, unavailable
from sqlward.engines.messages import without_subqueries
from sqlward.errors import Refusal

_CODES = {
    "SYNTAX_ERROR": errors.SYNTAX_ERROR,
    "COLUMN_NOT_FOUND": errors.UNKNOWN_COLUMN,
    "FUNCTION_NOT_FOUND": errors.UNKNOWN_FUNCTION,
    "TABLE_NOT_FOUND": errors.UNKNOWN_TABLE,
    "PERMISSION_DENIED": errors.PERMISSION_DENIED,
    "READ_ONLY_VIOLATION": errors.WRITE_NOT_ALLOWED,
    **dict.fromkeys(["QUERY_TEXT_TOO_LARGE", "QUERY_HAS_TOO_MANY_STAGES"], errors.STATEMENT_TOO_LARGE),
    **dict.fromkeys(
        ["EXCEEDED_GLOBAL_MEMORY_LIMIT", "EXCEEDED_LOCAL_MEMORY_LIMIT", "EXCEEDED_SCAN_LIMIT", "PAGE_TOO_LARGE"],
        errors.RESULT_TOO_LARGE,
    ),
}
_NAMES = {
    errors.UNKNOWN_COLUMN: re.compile(r"Column '(?:.*\.)?(.+?)' "),
    errors.UNKNOWN_TABLE: re.compile(r"Table '(?:.*\.)?(.+)' does not exist"),
    errors.UNKNOWN_FUNCTION: re.compile(r"Function '(.+)' not registered|.* for function (\w+)"),
}
_OUT_OF_TIME = ("EXCEEDED_TIME_LIMIT", "EXCEEDED_CPU_LIMIT", "USER_CANCELED", "ADMINISTRATIVELY_KILLED")
_STATEMENTS_OWN = ("GENERIC_INTERNAL_ERROR", "COMPILER_ERROR")  # no sign that the cluster is unwell
_CHECK_ADDRESS = "Check the host and port, and that the coordinator is running."


def refusal_for(database: str, error: Mapping[str, Any]) -> Refusal:
    name = error.get("errorName", "")
    if name in _OUT_OF_TIME:
        return out_of_time()
    if name not in _CODES and error.get("errorType") != "USER_ERROR":
        # A connector's own message can quote its address, its files or any row.
        if name in _STATEMENTS_OWN:
            return rejected(errors.QUERY_FAILED, f"Trino failed on this statement ({name}).")
        return unavailable(database, f"Trino reports {name}")
    # Its place is in the text as sent, and would tell how long the rules are.
    message = without_subqueries(re.sub(r"^line \d+:\d+: ", "", error.get("message") or name))
    code = _CODES.get(name, errors.QUERY_FAILED)
    named = _NAMES[code].match(message) if code in _NAMES else None
    return rejected(code, message, named[named.lastindex or 0].strip('"') if named else None)


def connection_refusal(database: str, error: Exception) -> Refusal:
    if isinstance(error, ssl.SSLError) or "SSL" in str(error):
        hint = "Check `tls` and `ca` in the URL. With a password, TLS is the default."
        return unavailable(database, "the TLS handshake or certificate check failed", hint)
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
        return unavailable(database, "its coordinator cannot be reached", _CHECK_ADDRESS)
    return unavailable(database, "the connection to its coordinator was lost")


def status_refusal(database: str, status: int) -> Refusal:
    if status in (401, 403):
        return unavailable(
            database, "the coordinator rejected the user or password", "Check them, and `tls` in the URL."
        )
    return unavailable(database, f"its address answers with HTTP {status}, not as Trino does", _CHECK_ADDRESS)
