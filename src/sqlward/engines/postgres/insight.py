"""What the server can tell about a statement's plan, its tables' upkeep and the login's powers."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from sqlward.catalog.model import Table, TableKey
from sqlward.engines.base import Finding, PlanStep
from sqlward.engines.postgres.connection import Connection, typed_rows
from sqlward.engines.postgres.values import array_text
from sqlward.engines.postgres.version import FIRST_USER_OID
from sqlward.engines.postgres.wire import Command

_FIGURES = ("rows", "size_bytes", "dead_rows", "last_vacuum", "last_analyze")
_UTC = """to_char(max(greatest({})) AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"')"""
_STATISTICS = f"""
SELECT n.nspname, c.relname,
    sum(CASE WHEN pg_stat_get_live_tuples(p.oid) > 0 THEN pg_stat_get_live_tuples(p.oid)
        WHEN p.reltuples >= 0 THEN p.reltuples::int8 END)::int8,
    sum(pg_total_relation_size(p.oid::regclass))::int8, sum(pg_stat_get_dead_tuples(p.oid))::int8,
    {_UTC.format("pg_stat_get_last_vacuum_time(p.oid), pg_stat_get_last_autovacuum_time(p.oid)")},
    {_UTC.format("pg_stat_get_last_analyze_time(p.oid), pg_stat_get_last_autoanalyze_time(p.oid)")}
FROM unnest($1::name[], $2::name[]) wanted(schema, name)
JOIN pg_namespace n ON n.nspname = wanted.schema JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = wanted.name
CROSS JOIN LATERAL (SELECT c.oid UNION SELECT relid::oid FROM pg_partition_tree(c.oid::regclass)) parts
JOIN pg_class p ON p.oid = parts.oid AND p.relkind IN ('r', 'm') GROUP BY 1, 2""".encode()

_LOGIN = f"""
SELECT rolsuper, rolbypassrls, rolcreaterole, rolcreatedb, rolreplication,
    ARRAY(SELECT g.rolname FROM pg_roles g WHERE pg_has_role(g.oid, 'MEMBER') AND g.oid <> r.oid AND (g.rolsuper OR
        g.rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program',
        'pg_signal_backend')) ORDER BY 1),
    ARRAY(SELECT c.oid::regclass::text FROM pg_class c WHERE c.oid >= {FIRST_USER_OID} AND c.relkind IN ('r', 'p')
        AND (has_table_privilege(c.oid, 'DELETE, TRUNCATE') OR has_any_column_privilege(c.oid, 'INSERT, UPDATE'))
        ORDER BY 1),
    ARRAY(SELECT nspname FROM pg_namespace WHERE nspname !~ '^pg_' AND has_schema_privilege(oid, 'CREATE') ORDER BY 1)
FROM pg_roles r WHERE rolname = current_user""".encode()


def read_plan(explained: str) -> PlanStep:
    return _step(json.loads(explained)[0]["Plan"])


def _step(node: Mapping[str, Any]) -> PlanStep:
    return PlanStep(
        node["Node Type"],
        table=TableKey(node["Schema"], node["Relation Name"]) if "Relation Name" in node else None,
        index=node.get("Index Name"),
        full_scan=node["Node Type"] == "Seq Scan",
        rows=node.get("Plan Rows"),
        children=tuple(map(_step, node.get("Plans", ()))),
    )


async def statistics(
    connection: Connection, tables: Sequence[Table], deadline: float
) -> dict[TableKey, dict[str, int | str]]:
    wanted = [array_text(table.schema for table in tables), array_text(table.name for table in tables)]
    (result,) = await connection.query([Command(_STATISTICS, [text.encode() for text in wanted])], deadline)
    return {
        TableKey(schema, name): {k: figure for k, figure in zip(_FIGURES, figures, strict=True) if figure is not None}
        for schema, name, *figures in typed_rows(result)
    }


async def review_login(connection: Connection, _: object, deadline: float) -> list[Finding]:
    (result,) = await connection.query([Command(_LOGIN)], deadline)
    ((superuser, *attributes, groups, tables, schemas),) = typed_rows(result)
    if superuser:
        return [Finding("error", "The login is a superuser.", "Use a login that has only SELECT grants.")]
    findings = [
        Finding("warning", f"The login has {attribute}.", f"ALTER ROLE ... NO{attribute}.")
        for attribute, held in zip(("BYPASSRLS", "CREATEROLE", "CREATEDB", "REPLICATION"), attributes, strict=True)
        if held
    ]
    if groups:
        findings.append(Finding("error", f"The login is a member of {_some(groups)}.", "Revoke that membership."))
    if tables:
        findings.append(Finding("warning", f"The login can write to {_some(tables)}.", "Revoke all but SELECT."))
    if schemas:
        findings.append(Finding("warning", f"The login can create objects in {_some(schemas)}.", "Revoke CREATE."))
    return findings


def _some(names: Sequence[str], shown: int = 3) -> str:
    return ", ".join(names[:shown]) + (f" and {len(names) - shown} more" if len(names) > shown else "")
