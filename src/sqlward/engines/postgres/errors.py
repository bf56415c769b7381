"""Turns the server's and libpq's errors into refusals."""

import re

import psycopg
from psycopg.pq import DiagnosticField
from psycopg.pq.abc import PGresult

from sqlward import errors
from sqlward.engines.failures import locked, out_of_time, rejected, unavailable
from sqlward.errors import Refusal

# By SQLSTATE, or by its class.
_CODES = {
    "08": errors.DATABASE_UNAVAILABLE,
    "08P01": errors.QUERY_FAILED,  # a placeholder without a value
    "25": errors.STATEMENT_NOT_ALLOWED,
    "25006": errors.WRITE_NOT_ALLOWED,
    "2D": errors.STATEMENT_NOT_ALLOWED,
    "40": errors.DATABASE_UNAVAILABLE,  # a deadlock, or a conflict with recovery on a standby
    "42501": errors.PERMISSION_DENIED,
    "42601": errors.SYNTAX_ERROR,
    "42703": errors.UNKNOWN_COLUMN,
    "42883": errors.UNKNOWN_FUNCTION,
    "42P01": errors.UNKNOWN_TABLE,
    "53": errors.DATABASE_UNAVAILABLE,
    "53200": errors.RESULT_TOO_LARGE,
    "53400": errors.RESULT_TOO_LARGE,
    "54": errors.STATEMENT_TOO_LARGE,
    "54000": errors.RESULT_TOO_LARGE,
    "57": errors.DATABASE_UNAVAILABLE,
    "58": errors.DATABASE_UNAVAILABLE,
}
# The function that reported an error tells apart those that share a SQLSTATE, in any language.
_CODES_BY_SOURCE = {
    ("42601", "exec_parse_message"): errors.MULTIPLE_STATEMENTS,
    ("42883", "op_error"): errors.QUERY_FAILED,
    ("42P01", "errorMissingRTE"): errors.QUERY_FAILED,
}
_NAMES = {
    errors.UNKNOWN_COLUMN: re.compile(r'column (?:"(.+?)"|[^.]+\.(.+?)) (?:does not|not found|specified|of)'),
    errors.UNKNOWN_TABLE: re.compile(r'relation "(.+)" does not exist'),
    errors.UNKNOWN_FUNCTION: re.compile(r"function (.+?)\("),
}

# libpq's own text can quote any part of a mistyped URL, the password too, so only its gist is passed on.
_CHECK_ADDRESS = "Check the host and port, and that the server is running."
_CHECK_LOGIN = "Check the user and password. In a URL, escape @ / # % or use the `password` setting."
_CONNECTION_FAILURES = (
    ("no password supplied", "the server asks for a password", _CHECK_LOGIN),
    ("authentication failed", "the server rejected the user or password", _CHECK_LOGIN),
    (r"role .* does not exist|not permitted to log in", "the server has no such login", _CHECK_LOGIN),
    (r"database .* does not exist|no such database", "the server has no database of that name", "Check the URL."),
    ("permission denied for database", "the login may not connect to it", "Grant CONNECT to the login."),
    ("pg_hba.conf", "pg_hba.conf does not admit this host, login or sslmode", "Add a rule for it, or set sslmode."),
    ("too many|slots are reserved|no more conn", "the server has no free connection", "Try again shortly."),
    ("the database system is", "the server is starting or stopping", "Try again shortly."),
    ("resolve host|translate host", "its host name is not known", f"Check the host. {_CHECK_LOGIN}"),
    ("invalid .*value|invalid port", "an option in its URL has an invalid value", f"Check the URL. {_CHECK_LOGIN}"),
    ("does not support SSL", "the server does not offer TLS", "Turn on ssl in the server, or change sslmode."),
    ("certificate|SSL", "the TLS handshake or certificate check failed", "Check sslmode and the certificate files."),
    ("timeout|timed out", "the server did not answer in time", _CHECK_ADDRESS),
    ("refused|No such file", "the connection was refused", _CHECK_ADDRESS),
    ("service", "its service is not defined", "Check the service's name and PGSERVICEFILE."),
)


def _field(result: PGresult, field: DiagnosticField) -> str:
    return (result.error_field(field) or b"").decode(errors="replace")


def sqlstate(result: PGresult) -> str:
    return _field(result, DiagnosticField.SQLSTATE)


def refusal_for(result: PGresult) -> Refusal:
    """Only the primary message is kept: the detail, hint and context can name what the caller may not see."""
    state, message = sqlstate(result), _field(result, DiagnosticField.MESSAGE_PRIMARY)
    if state == "55P03":
        return locked()
    if state == "57014":
        return rejected(errors.TIMEOUT, "The statement was cancelled.") if "user request" in message else out_of_time()
    code = (
        _CODES_BY_SOURCE.get((state, _field(result, DiagnosticField.SOURCE_FUNCTION)))
        or _CODES.get(state)
        or _CODES.get(state[:2], errors.QUERY_FAILED)
    )
    named = _NAMES[code].match(message) if code in _NAMES else None
    return rejected(code, message or "The statement failed.", named[named.lastindex or 0] if named else None)


def connection_refusal(database: str, error: Exception) -> Refusal:
    if not isinstance(error, psycopg.OperationalError):
        return unavailable(database, "its URL cannot be read", f"Check its form and options. {_CHECK_LOGIN}")
    for pattern, reason, hint in _CONNECTION_FAILURES:
        if re.search(pattern, str(error)):
            return unavailable(database, reason, hint)
    return unavailable(database, "the connection failed", f"{_CHECK_ADDRESS} psql shows the full reason.")
