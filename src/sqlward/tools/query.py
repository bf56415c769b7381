"""`execute_sql`."""

from sqlward.results.model import Rows
from sqlward.tools.model import Call, Tool
from sqlward.tools.params import Param

SQL = Param("sql", required=True)


async def execute_sql(call: Call, sql: str, limit: int | None, offset: int | None) -> Rows:
    return await call.query(sql, limit=limit, offset=offset or 0)


EXECUTE_SQL = Tool(
    "execute_sql",
    "Run one read-only SQL statement ({dialect}). Returns tab-separated rows; a cut result says how to continue.",
    "query",
    execute_sql,
    (SQL, Param("limit", "integer", "Most rows", minimum=1), Param("offset", "integer", "Rows to skip", minimum=0)),
    takes_sql=True,
)
