"""The administrative tools. Each imports its report when it is first run."""

from typing import Any

from sqlward.catalog.model import Kind
from sqlward.results.answer import Answer
from sqlward.results.model import Note, ResultColumn, Rows
from sqlward.tools.model import Call, Tool
from sqlward.tools.params import Param

_THIS_SERVER = Note("this_server", "Only this process's own calls are counted. Ask the running server for its figures.")


def _table(records: list[dict[str, Any]], names: str) -> Rows:
    columns = [ResultColumn(name, "", Kind.OTHER) for name in names.split()]
    rows = [[record[column.name] for column in columns] for record in records]
    return Rows(columns, rows, notes=[] if rows else [_THIS_SERVER])


async def get_tool_statistics(call: Call) -> Rows:
    from sqlward.health.reports import tools

    return _table(await tools(call.deployment.monitor), "tool calls errors total_ms mean_ms")


async def get_query_fingerprints(call: Call, limit: int) -> Rows:
    from sqlward.health.reports import fingerprints

    names = "id database target calls errors refused total_ms mean_ms max_ms baseline_ms recent_ms alerting statement"
    return _table(await fingerprints(call.deployment.monitor, limit), names)


async def get_index_advice(call: Call) -> Answer:
    from sqlward.advice.indexes_sql import as_script
    from sqlward.health.reports import advice

    found = await advice([call.database])
    return Answer(found, as_script(found))


async def get_database_health(call: Call) -> Answer:
    from sqlward.health.reports import health

    return Answer((await health(call.deployment.monitor, [call.database]))[0])


async def get_circuit_breakers(call: Call) -> Rows:
    from sqlward.health.reports import breakers

    return _table(await breakers(call.deployment.monitor), "database target caller state calls failures retry_after")


async def reset_circuit_breaker(call: Call, target: str | None) -> Answer:
    from sqlward.health.reports import reset_breakers

    return Answer({"reset": await reset_breakers(call.deployment.monitor, call.database.name, target)})


ADMIN_TOOLS = (
    Tool(
        "get_tool_statistics",
        "Calls, errors, and total and mean time of each tool since the server started.",
        "administrative",
        get_tool_statistics,
        uses_database=False,
    ),
    Tool(
        "get_query_fingerprints",
        "Statements grouped by shape, with calls, errors and latency; the worst first.",
        "administrative",
        get_query_fingerprints,
        (Param("limit", "integer", default=20, minimum=1, maximum=100),),
        uses_database=False,
    ),
    Tool(
        "get_index_advice",
        "CREATE INDEX statements for what has been slow or refused, with their gain. Nothing is applied.",
        "administrative",
        get_index_advice,
    ),
    Tool(
        "get_database_health",
        "Connections, long transactions, cache hits, and unused and invalid indexes.",
        "administrative",
        get_database_health,
    ),
    Tool(
        "get_circuit_breakers",
        "The state of each target's circuit breaker.",
        "administrative",
        get_circuit_breakers,
        uses_database=False,
    ),
    Tool(
        "reset_circuit_breaker",
        "Close a target's circuit breaker, or all of them.",
        "administrative",
        reset_circuit_breaker,
        (Param("target"),),
        read_only=False,
    ),
)
