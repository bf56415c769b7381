"""`execute_sql`."""

import time
from collections.abc import Mapping
from typing import Any

from sqlward.advice.notes import add_notes, needs_review
from sqlward.errors import QUERY_FAILED, SYNTAX_ERROR, UNKNOWN_COLUMN, UNKNOWN_FUNCTION, UNKNOWN_TABLE, Refusal
from sqlward.results.model import Rows
from sqlward.tools.model import Call, Tool
from sqlward.tools.params import Param

SQL = Param("sql", required=True)
_REPAIRED = (UNKNOWN_COLUMN, UNKNOWN_FUNCTION, UNKNOWN_TABLE, QUERY_FAILED, SYNTAX_ERROR)


async def advised_query(
    call: Call,
    sql: str,
    values: Mapping[str, Any] | None = None,
    *,
    limit: int | None = None,
    offset: int = 0,
    timeout: float | None = None,
) -> Rows:
    """`call.query`, with notes on an answer that is probably wrong, and the fix in a refusal's hint."""
    started = time.perf_counter()
    try:
        rows = await call.query(sql, values, limit=limit, offset=offset, timeout=timeout)
    except Refusal as refusal:
        if refusal.code in _REPAIRED:
            from sqlward.advice.repair import repair

            await repair(refusal, sql, call.database, call.caller, call.trace.prepared)
        raise
    if (prepared := call.trace.prepared) and needs_review(prepared, rows):
        await add_notes(call.database, call.caller, prepared, rows, time.perf_counter() - started)
    return rows


async def execute_sql(call: Call, sql: str, limit: int | None, offset: int | None) -> Rows:
    return await advised_query(call, sql, limit=limit, offset=offset or 0)


EXECUTE_SQL = Tool(
    "execute_sql",
    "Run one read-only SQL statement ({dialect}). Returns tab-separated rows; a cut result says how to continue.",
    "query",
    execute_sql,
    (SQL, Param("limit", "integer", "Most rows", minimum=1), Param("offset", "integer", "Rows to skip", minimum=0)),
    takes_sql=True,
)
