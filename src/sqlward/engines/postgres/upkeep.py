"""What the server can tell an administrator: its health, its heaviest statements, and what an index would gain."""

import json
from typing import Any

from sqlward.engines.base import HeavyStatement
from sqlward.engines.postgres.connection import Connection, typed_rows
from sqlward.engines.postgres.values import encode_text
from sqlward.engines.postgres.wire import Command
from sqlward.errors import QUERY_FAILED, Refusal

# No topic shows a statement's text, which would hold other clients' values.
_TOPICS = {
    "connections": """
        SELECT count(*) AS total, current_setting('max_connections')::int AS most,
            count(*) FILTER (WHERE state = 'active') AS active,
            count(*) FILTER (WHERE state LIKE 'idle in%') AS idle_in_transaction,
            count(*) FILTER (WHERE wait_event_type = 'Lock') AS waiting_for_locks,
            count(*) FILTER (WHERE state IS NULL) AS not_visible_to_this_login
        FROM pg_stat_activity WHERE datid IS NOT NULL AND usesysid IS NOT NULL""",
    "cache": """
        SELECT round(100.0 * blks_hit / nullif(blks_hit + blks_read, 0), 2) AS hit_percent, stats_reset AS since
        FROM pg_stat_database WHERE datname = current_database()""",
    "long_transactions": """
        SELECT pid, usename AS login, application_name AS application, state,
            extract(epoch FROM now() - xact_start)::int AS seconds, pg_blocking_pids(pid) AS blocked_by
        FROM pg_stat_activity WHERE xact_start < now() - interval '1 minute' AND backend_type = 'client backend'
        ORDER BY xact_start LIMIT 20""",
    "unused_indexes": """
        SELECT s.indexrelid::regclass::text AS index, s.relid::regclass::text AS table,
            c.relpages::int8 * current_setting('block_size')::int AS size_bytes
        FROM pg_stat_user_indexes s JOIN pg_index i USING (indexrelid) JOIN pg_class c ON c.oid = s.indexrelid
        WHERE s.idx_scan = 0 AND i.indisvalid AND NOT (i.indisunique OR i.indisexclusion)
        ORDER BY 3 DESC, 1 LIMIT 20""",
    "invalid_indexes": """
        SELECT indexrelid::regclass::text AS index, indrelid::regclass::text AS table
        FROM pg_index WHERE NOT indisvalid ORDER BY 1 LIMIT 20""",
}
_SINGLE = ("connections", "cache")
_SCHEMA_OF = b"SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = $1"
_HEAVIEST = r"""
    SELECT query, sum(calls)::int8, sum(total_exec_time) / 1000 FROM {}.pg_stat_statements
    WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
        AND query ~* '^\s*(select|with)\M' AND mean_exec_time > 2 GROUP BY 1 ORDER BY 3 DESC LIMIT 100"""


async def checkup(connection: Connection, _: object, deadline: float) -> dict[str, Any]:
    commands = [
        Command(f"SELECT coalesce(json_agg(t), '[]')::text FROM ({sql}) t".encode()) for sql in _TOPICS.values()
    ]
    results = await connection.query(commands, deadline)
    found = {topic: json.loads(typed_rows(result)[0][0]) for topic, result in zip(_TOPICS, results, strict=True)}
    return found | {topic: found[topic][0] for topic in _SINGLE}


async def heavy_statements(connection: Connection, _: object, deadline: float) -> list[HeavyStatement]:
    if not (schema := await _schema_of(connection, b"pg_stat_statements", deadline)):
        return []
    try:
        (result,) = await connection.query([Command(encode_text(_HEAVIEST.format(schema)))], deadline)
    except Refusal as refusal:
        if refusal.code == QUERY_FAILED:  # the extension was created, but its library is not loaded
            return []
        raise
    return [HeavyStatement(*row) for row in typed_rows(result)]


async def index_gain(connection: Connection, trial: tuple[str, str], deadline: float) -> tuple[float, float] | None:
    if not (schema := await _schema_of(connection, b"hypopg", deadline)):
        return None
    create_index, query = trial
    explain = Command(encode_text(f"EXPLAIN (FORMAT JSON) {query}"))
    imagine = Command(encode_text(f"SELECT {schema}.hypopg_create_index($1)"), [encode_text(create_index)])
    forget = Command(encode_text(f"SELECT {schema}.hypopg_reset()"))
    try:
        before, _, after, _ = await connection.query([explain, imagine, explain, forget], deadline)
    except Refusal:
        connection.close()  # an imagined index outlives its transaction, and would fool the cost gate
        return None
    except BaseException:
        connection.close()
        raise
    without, with_index = (float(typed_rows(result)[0][0][0]["Plan"]["Total Cost"]) for result in (before, after))
    return without, with_index


async def _schema_of(connection: Connection, extension: bytes, deadline: float) -> str | None:
    (result,) = await connection.query([Command(_SCHEMA_OF, [extension])], deadline)
    return next((schema for (schema,) in typed_rows(result)), None)
