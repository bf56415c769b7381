"""Loading a demo into a schema of an empty PostgreSQL database."""

from collections.abc import Iterable, Mapping
from typing import Any

import psycopg
from psycopg import sql
from psycopg.types.json import Jsonb

from sqlward.config.models import DatabaseConfig
from sqlward.demos.model import Batch, Demo
from sqlward.engines.postgres.connect import connection_options
from sqlward.errors import DATABASE_UNAVAILABLE, INVALID_ARGUMENT, PERMISSION_DENIED, Refusal

_MARK = "Made-up data of `sqlward demo`."
_OTHERS_TABLES = """
SELECT c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^(pg_|information_schema$|sqlward_search$)'
  AND NOT (n.nspname = %s AND obj_description(c.oid, 'pg_class') IS NOT DISTINCT FROM %s)
  AND NOT EXISTS (SELECT FROM pg_depend d WHERE d.objid = c.oid AND d.deptype = 'e')
"""
_TABLES = "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND relnamespace = %s::regnamespace"
_FOREIGN_KEYS = """
SELECT conrelid::regclass::text, quote_ident(conname), pg_get_constraintdef(oid)
FROM pg_constraint WHERE contype = 'f' AND connamespace = %s::regnamespace
"""


def load(demo: Demo, schema: str, url: str, password: str | None, batches: Iterable[Batch]) -> dict[str, int]:
    """All or nothing, and count each table's rows. Only an earlier run's own tables are replaced."""
    config = DatabaseConfig.model_validate({"url": url, "password": password})
    try:
        connection = psycopg.connect(**connection_options(config))
    except psycopg.Error:  # its text can quote the URL
        hint = "Check the URL; `sqlward check URL` says what is wrong."
        raise Refusal(DATABASE_UNAVAILABLE, "Cannot connect to the database.", hint) from None
    try:
        with connection:
            counts = _fill(connection, demo, schema, batches)
            connection.commit()
            connection.autocommit = True
            connection.execute(f"VACUUM ANALYZE {', '.join(counts)}".encode())
    except psycopg.Error as error:
        message = f"The demo could not be loaded: {error.diag.message_primary or 'the connection was lost'}."
        raise Refusal(PERMISSION_DENIED, message, "Use a login that owns the database.") from None
    return counts


def _fill(connection: psycopg.Connection[Any], demo: Demo, schema: str, batches: Iterable[Batch]) -> dict[str, int]:
    def run(script: str) -> None:
        connection.execute(script.encode())

    if found := connection.execute(_OTHERS_TABLES, [schema, _MARK]).fetchone():
        message = f"The database is not empty (it has {found[0]}), so it is left as it is."
        raise Refusal(INVALID_ARGUMENT, message, "Give --db the URL of a new database.")
    run(f"CREATE SCHEMA IF NOT EXISTS {schema}; SET search_path = {schema}, public; SET statement_timeout = 0")
    for (table,) in connection.execute(_TABLES, [schema]).fetchall():
        run(f"DROP TABLE {table} CASCADE")
    run(demo.schema)
    keys = connection.execute(_FOREIGN_KEYS, [schema]).fetchall()  # far quicker checked once than row by row
    for table, name, _ in keys:
        run(f"ALTER TABLE {table} DROP CONSTRAINT {name}")
    counts: dict[str, int] = {}
    for table, rows in batches:
        with connection.cursor().copy(f"COPY {table} ({', '.join(rows[0])}) FROM STDIN".encode()) as copy:
            has_documents = any(isinstance(value, dict) for value in rows[0].values())
            for row in rows:
                copy.write_row(_with_documents(row) if has_documents else tuple(row.values()))
        counts[table] = counts.get(table, 0) + len(rows)
    for table, name, definition in keys:
        run(f"ALTER TABLE {table} ADD CONSTRAINT {name} {definition}")
    run(f"ANALYZE {', '.join(counts)}; {demo.finish} {demo.for_postgres}")
    for (table,) in connection.execute(_TABLES, [schema]).fetchall():
        run(f"COMMENT ON TABLE {table} IS '{_MARK}'")
    database = sql.Identifier(connection.info.dbname).as_string(connection)
    run(f"ALTER DATABASE {database} SET search_path = {schema}, public")
    # The default is for spinning disks, and makes the planner read a large demo's sales through for one month of them.
    run(f"ALTER DATABASE {database} SET random_page_cost = 1.1")
    return counts


def _with_documents(row: Mapping[str, Any]) -> list[Any]:
    return [Jsonb(value) if isinstance(value, dict) else value for value in row.values()]
