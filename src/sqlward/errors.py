"""The one exception that reaches callers, and the stable codes that the road itself gives it."""

from typing import Any, Literal, Self

Risk = Literal["low", "medium", "high", "critical"]


class Code(str):
    """A stable error code. A feature declares its own beside the code that raises them."""

    status: int
    meaning: str

    def __new__(cls, name: str, status: int = 400, meaning: str = "") -> Self:
        code = super().__new__(cls, name)
        code.status = status
        code.meaning = meaning
        return code


class Refusal(Exception):
    """A call that was not answered. Every field is safe to show to the caller."""

    def __init__(
        self,
        code: Code,
        message: str,
        hint: str,
        *,
        risk: Risk | None = None,
        retry_after: float | None = None,
        details: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.hint = hint
        self.risk = risk
        self.retry_after = retry_after
        self.details = details or {}


# The request
INVALID_ARGUMENT = Code("invalid_argument", 422, "An argument is missing, unknown or of the wrong form.")
INVALID_CONFIG = Code("invalid_config", 503, "The configuration cannot be read, or does not fit the database.")
UNKNOWN_TOOL = Code("unknown_tool", 404, "This caller has no tool of that name.")
UNKNOWN_DATABASE = Code("unknown_database", 400, "This caller has no database of that name.")
NOT_FOUND = Code("not_found", 404, "The thing asked for does not exist.")

# The guard
SYNTAX_ERROR = Code("syntax_error", 400, "The statement cannot be parsed.")
STATEMENT_TOO_LARGE = Code("statement_too_large", 400, "The statement is too long or too deeply nested.")
MULTIPLE_STATEMENTS = Code("multiple_statements", 400, "A call holds more than one statement.")
WRITE_NOT_ALLOWED = Code("write_not_allowed", 403, "The statement would change data or the schema.")
STATEMENT_NOT_ALLOWED = Code("statement_not_allowed", 403, "The statement locks, changes a setting or is not a read.")
FUNCTION_NOT_ALLOWED = Code("function_not_allowed", 403, "A function does more than compute.")

# The policy
UNAUTHENTICATED = Code("unauthenticated", 401, "The caller is not known.")
FORBIDDEN = Code("forbidden", 403, "The caller's role does not allow this.")
MISSING_ATTRIBUTE = Code("missing_attribute", 403, "A rule needs an attribute that the caller lacks.")
TABLE_NOT_ALLOWED = Code("table_not_allowed", 403, "A system table is closed, or a view would go round a rule.")
MASKED_COLUMN = Code("masked_column", 403, "The statement filters, joins, groups, orders or computes on a mask.")
ROW_SECURITY_BYPASSED = Code("row_security_bypassed", 403, "The role relies on row security, and the login skips it.")

# The database
UNKNOWN_TABLE = Code("unknown_table", 400, "There is no such table, or the caller may not see it.")
UNKNOWN_COLUMN = Code("unknown_column", 400, "There is no such column, or the caller may not see it.")
UNKNOWN_FUNCTION = Code("unknown_function", 400, "The engine has no such function for those arguments.")
QUERY_FAILED = Code("query_failed", 400, "The database rejected the statement or one of its values.")
PERMISSION_DENIED = Code("permission_denied", 403, "The database login lacks a grant.")
RESULT_TOO_LARGE = Code("result_too_large", 400, "The result cannot be returned within the limits.")
TIMEOUT = Code("timeout", 503, "The statement ran out of time, or waited too long for a lock.")
DATABASE_UNAVAILABLE = Code("database_unavailable", 503, "The database cannot be reached.")

# The server
RATE_LIMITED = Code("rate_limited", 429, "The caller made too many calls, or too many at once.")
MISSING_EXTRA = Code("missing_extra", 501, "The feature needs an optional package.")
INTERNAL_ERROR = Code("internal_error", 500, "sqlward failed; the server's log has the cause.")
