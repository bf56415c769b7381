"""Turns the server's and the driver's errors into refusals."""

import re
import socket
import ssl
from typing import NamedTuple

from sqlward import errors
from sqlward.engines.failures import locked, out_of_time, rejected, unavailable
from sqlward.engines.writing import Constraint
from sqlward.errors import Refusal

_NUMBERS = {
    errors.SYNTAX_ERROR: (1064, 1149),
    errors.UNKNOWN_COLUMN: (1054,),
    errors.UNKNOWN_TABLE: (1049, 1146, 1932),
    errors.UNKNOWN_FUNCTION: (1305, 1318, 1582, 1583, 1630),
    errors.PERMISSION_DENIED: (1044, 1045, 1142, 1143, 1227, 1345, 1356, 1370, 1449),
    errors.WRITE_NOT_ALLOWED: (1290, 1792, 1836),
    errors.STATEMENT_TOO_LARGE: (1116, 1117, 1153, 1436, 1473),
    errors.RESULT_TOO_LARGE: (1038, 1104, 1114, 1301, 3170),
    errors.DATABASE_UNAVAILABLE: (1021, 1037, 1040, 1041, 1047, 1053, 1213, 1226, 1412, 1927, 4031),
}
_CODES = {number: code for code, numbers in _NUMBERS.items() for number in numbers}
_OUT_OF_TIME, _LOCK_WAIT, _INTERRUPTED, _OUT_OF_RANGE = (1969, 3024), 1205, 1317, 1690
_NAMES = {
    errors.UNKNOWN_COLUMN: re.compile(r"Unknown column '(?:[^.]+\.)*(.+)' in"),
    errors.UNKNOWN_TABLE: re.compile(r"Table '[^.]+\.(.+)' doesn't exist"),
    errors.UNKNOWN_FUNCTION: re.compile(r"FUNCTION (?:[^.]+\.)?(.+?) does not exist"),
}
_NEAR = re.compile(r"near '(.*)' at line \d+$", re.DOTALL)

_VIOLATED: dict[Constraint, tuple[int, ...]] = {
    "unique": (1022, 1062, 1586, 1761),
    "foreign key": (1216, 1217, 1451, 1452),
    "not null": (1048, 1263, 1364),
    "check": (1369, 3819, 4025),
    "value": (1264, 1265, 1292, 1366, 1367, 1406, 1416, 1526, 1906, 3105, 3140, 3643, 3854),
}
CONSTRAINTS = {number: constraint for constraint, numbers in _VIOLATED.items() for number in numbers}

_CHECK_ADDRESS = "Check the host and port, and that the server is running."
CHECK_LOGIN = "Check the user and password. In a URL, escape @ / # % or use the `password` setting."
REJECTED_LOGIN = (1045, 1698)
_CONNECTION_FAILURES = {
    **dict.fromkeys(REJECTED_LOGIN, ("the server rejected the user or password", CHECK_LOGIN)),
    **dict.fromkeys((1040, 1203, 1226), ("the server has no free connection", "Try again shortly.")),
    **dict.fromkeys((1129, 1130), ("the server does not admit this host", "Check the login's host, or FLUSH HOSTS.")),
    **dict.fromkeys((1820, 1862, 3118, 4151), ("the login is locked or expired", "Ask the database's administrator.")),
    **dict.fromkeys((2059, 2061, 3159), ("this login needs TLS", "Turn on TLS in the server, and set ssl-mode.")),
    1044: ("the login may not use that database, or there is none of that name", "Check the URL and the grants."),
    1049: ("the server has no database of that name", "Check the URL."),
}


class ServerError(NamedTuple):
    number: int
    message: str


def refusal_for(error: ServerError, sql: bytes = b"") -> Refusal:
    """The server quotes the statement as it was sent, rules and keys included, so no such quote is passed on."""
    number, message = error
    if number in _OUT_OF_TIME:
        return out_of_time()
    if number == _LOCK_WAIT:
        return locked()
    if number == _INTERRUPTED:
        return rejected(errors.TIMEOUT, "The statement was cancelled.")
    code = _CODES.get(number, errors.QUERY_FAILED)
    if code == errors.SYNTAX_ERROR:
        near = found[1] if (found := _NEAR.search(message)) else ""
        if near and re.search(rb";\s*" + re.escape(near[:20].encode()), sql):
            return rejected(errors.MULTIPLE_STATEMENTS, "There is more than one statement.")
        word = re.match(r"\w{1,40}|.", near)
        return rejected(code, f"The server cannot parse the statement {f'near {word[0]!r}' if word else 'at its end'}.")
    if number == _OUT_OF_RANGE or "`" in message:
        message = re.split("['`]", message)[0].removesuffix(" in ").strip(" (:") + "."
    named = _NAMES[code].match(message) if code in _NAMES else None
    return rejected(code, message, named[1] if named else None)


def connection_refusal(database: str, error: BaseException) -> Refusal:
    """The driver's own text can quote any part of a mistyped URL, so only its gist is passed on."""
    cause = error.__cause__ or error
    if isinstance(cause, ssl.SSLError):
        return unavailable(database, "the TLS handshake or certificate check failed", "Check ssl-mode and ssl-ca.")
    if isinstance(cause, socket.gaierror | UnicodeError):
        return unavailable(database, "its host name is not known", f"Check the host. {CHECK_LOGIN}")
    if isinstance(cause, TimeoutError):
        return unavailable(database, "the server did not answer in time", _CHECK_ADDRESS)
    if isinstance(cause, ConnectionRefusedError | FileNotFoundError):
        return unavailable(database, "the connection was refused", _CHECK_ADDRESS)
    number = error.args[0] if error.args else 0
    return unavailable(database, *_CONNECTION_FAILURES.get(number, ("the connection failed", _CHECK_ADDRESS)))
