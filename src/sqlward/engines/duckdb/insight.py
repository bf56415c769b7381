"""What DuckDB can tell about a statement's plan and its tables' sizes."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from sqlward.catalog.model import Table, TableKey
from sqlward.engines.base import Flow, PlanStep
from sqlward.engines.duckdb.connection import explain
from sqlward.engines.duckdb.dialect import DUCKDB
from sqlward.engines.duckdb.instance import Cursor
from sqlward.sql.dialect import text_literal
from sqlward.stages import Approved

_LOOPS = ("CROSS_PRODUCT", "NESTED_LOOP_JOIN", "BLOCKWISE_NL_JOIN", "PIECEWISE_MERGE_JOIN")
_WAITS = ("GROUP_BY", "AGGREGATE", "ORDER_BY", "TOP_N")
_BLOCKS = """
SELECT count(DISTINCT block_id) *
    (SELECT block_size FROM pragma_database_size() WHERE database_name = current_database())
FROM pragma_storage_info({}) WHERE block_id >= 0"""


def read_plan(cursor: Cursor, statement: Approved) -> PlanStep:
    tables = {".".join(key).replace('"', ""): key for key in statement.catalog.tables if key.name in statement.names}

    def step(node: Mapping[str, Any]) -> PlanStep:
        operation, details = node["name"].strip(), node.get("extra_info") or {}
        scanned = str(details.get("Table", "")).replace('"', "").removeprefix(f"{statement.catalog.name}.")
        if operation.endswith(("PARQUET", "PARQUET_SCAN", "CSV")) and len(tables) == 1:  # a plan names no file
            [scanned] = tables
        rows = details.get("Estimated Cardinality")
        children = tuple(map(step, node["children"]))
        return PlanStep(
            operation,
            tables.get(scanned),
            full_scan=scanned in tables,
            rows=float(rows) if rows and float(rows) else None,
            children=children,
            flow=_flow(operation),
            filtered="Filters" in details,
        )

    return step(json.loads(explain(cursor, "EXPLAIN (FORMAT json)", statement.sql, statement.values))[0])


def _flow(operation: str) -> Flow:
    if operation in _LOOPS:
        return "loops"
    if operation.endswith("_JOIN"):
        return "joins"
    return "waits" if operation.endswith(_WAITS) else "streams"


def statistics(cursor: Cursor, tables: Sequence[Table]) -> dict[TableKey, dict[str, int | str]]:
    found: dict[TableKey, dict[str, int | str]] = {}
    for table in tables:
        if table.kind == "table":
            name = DUCKDB.quoted(*table.key)
            size = table.size_bytes if table.size_bytes is not None else f"({_BLOCKS.format(text_literal(name))})"
            [(rows, size_bytes)] = cursor.execute(f"SELECT count(*), {size} FROM {name}").fetchall()
            found[table.key] = {"rows": rows, "size_bytes": size_bytes}
    return found
