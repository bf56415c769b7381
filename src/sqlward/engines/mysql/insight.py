"""What the server can tell about its tables' sizes and its own state."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlward.catalog.model import Kind, Table, TableKey
from sqlward.engines.base import Size
from sqlward.engines.mysql.connection import Connection
from sqlward.engines.mysql.dialect import SYSTEM_SCHEMAS
from sqlward.engines.mysql.values import one_of
from sqlward.engines.mysql.wire import Result

_STATUS = ("Threads_connected", "Threads_running", "Innodb_buffer_pool_reads", "Innodb_buffer_pool_read_requests")
_LONG_TRANSACTIONS = """
SELECT p.id AS pid, p.user AS login, t.trx_state AS state, TIMESTAMPDIFF(SECOND, t.trx_started, NOW()) AS seconds
FROM information_schema.innodb_trx t JOIN information_schema.processlist p ON p.id = t.trx_mysql_thread_id
WHERE t.trx_started < NOW() - INTERVAL 1 MINUTE ORDER BY t.trx_started LIMIT 20"""
_UNUSED_INDEXES = """
SELECT u.index_name AS `index`, u.object_name AS `table` FROM performance_schema.table_io_waits_summary_by_index_usage u
JOIN information_schema.statistics s ON s.table_schema = u.object_schema
    AND s.table_name = u.object_name AND s.index_name = u.index_name
WHERE u.count_star = 0 AND s.non_unique AND s.seq_in_index = 1 AND {} ORDER BY 2, 1 LIMIT 20"""


async def statistics(
    connection: Connection, tables: Sequence[Table], deadline: float
) -> dict[TableKey, dict[str, int | str]]:
    dialect, names = connection.server.dialect, defaultdict(list)
    for table in tables:
        names[table.schema].append(table.name)
    statements = [
        "SELECT table_schema, table_name, table_rows, data_length + index_length FROM information_schema.tables "
        f"WHERE {one_of('table_schema', [schema], dialect)} AND {one_of('table_name', wanted, dialect)}"
        for schema, wanted in names.items()
    ]
    asked = {table.key for table in tables if table.kind != "view"}
    return {
        TableKey(schema, name): {"rows": int(count), "size_bytes": int(size or 0)}
        for rows in await connection.query(statements, deadline)
        for schema, name, count, size in rows
        if count is not None and (schema, name) in asked
    }


async def sizes(connection: Connection, tables: Sequence[Table], deadline: float) -> dict[TableKey, Size]:
    """InnoDB keeps its estimate of a table's rows up as they are written."""
    return {key: Size(int(found["rows"])) for key, found in (await statistics(connection, tables, deadline)).items()}


async def checkup(connection: Connection, schemas: Sequence[str], deadline: float) -> dict[str, Any]:
    """A topic that the login may not read is left out."""
    dialect = connection.server.dialect
    within = one_of("s.table_schema", schemas, dialect) if schemas else f"s.table_schema NOT IN {SYSTEM_SCHEMAS}"
    status, [(most,)] = await connection.query(
        [f"SHOW GLOBAL STATUS WHERE Variable_name IN {_STATUS}", "SELECT @@max_connections"], deadline
    )
    counts = {name: int(count) for name, count in status}
    connected, running, missed, asked = (counts.get(name, 0) for name in _STATUS)
    lists = await connection.attempt([_LONG_TRANSACTIONS, _UNUSED_INDEXES.format(within)], deadline)
    return {
        "connections": {"total": connected, "most": int(most), "active": running},
        "cache": {"hit_percent": round(100 * (1 - missed / asked), 2) if asked else None},
        **{
            topic: _objects(result)
            for topic, result in zip(("long_transactions", "unused_indexes"), lists, strict=True)
            if not result.error
        },
    }


def _objects(result: Result) -> list[dict[str, Any]]:
    columns = result.description.columns if result.description else ()
    return [
        {
            column.name: int(cell) if cell and column.kind == Kind.INTEGER else cell
            for column, cell in zip(columns, row, strict=True)
        }
        for row in result.rows
    ]
