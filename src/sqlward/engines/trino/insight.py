"""Trino's plans and table statistics."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from sqlward.catalog.model import Catalog, TableKey
from sqlward.engines.base import Flow, PlanStep

_WAITS = ("Aggregate", "Sort", "PartialSort", "TopN", "TopNPartial")
# A connector spells its own handle: `tpch:tiny:orders`, `hive:web:logs`, `pg:public.orders public.orders`.
_HANDLE = re.compile(r"([^:]+):(?:([^:.\s]+)[:.]([^:\s$]+))?")


def read_plan(explained: str, catalog: Catalog, names: frozenset[str]) -> PlanStep:
    def table_of(handle: str) -> TableKey | None:
        if not (found := _HANDLE.match(handle)):
            return None
        home = "" if found[1] == catalog.name else f"{found[1]}."
        if (key := TableKey(f"{home}{found[2]}", found[3])) in catalog.tables:
            return key
        # Some handles are only a number.
        read = [key for key, table in catalog.tables.items() if key.name in names and table.kind == "table"]
        read = [key for key in read if key.schema.startswith(home) and ("." in key.schema) == bool(home)]
        return read[0] if len(read) == 1 else None

    def step(node: Mapping[str, Any]) -> PlanStep:
        operation, details = node["name"], node.get("descriptor", {})
        estimates = node.get("estimates") or [{}]
        rows = float(estimates[-1].get("outputRowCount", "NaN"))
        return PlanStep(
            operation,
            table_of(details["table"]) if "table" in details else None,
            full_scan="table" in details,
            rows=rows if math.isfinite(rows) else None,
            children=tuple(map(step, node.get("children", ()))),
            flow=_flow(operation, details),
            filtered="table" in details and bool(details.get("filterPredicate")),
        )

    return step(json.loads(explained))


def _flow(operation: str, details: Mapping[str, str]) -> Flow:
    if operation.endswith("Join"):
        return "joins" if details.get("criteria") or operation in ("SemiJoin", "SpatialJoin") else "loops"
    return "waits" if operation in _WAITS else "streams"


def read_figures(shown: Sequence[Sequence[Any]]) -> dict[str, int | str]:
    """From SHOW STATS, which has a row for each column and one for the table."""
    rows = next((count for name, _, _, _, count, *_ in shown if name is None), None)
    return {} if rows is None else {"rows": int(rows)}
