"""What a statement's text says of stopping early and of narrow inputs, which not every engine's plan shows."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from math import inf
from typing import NamedTuple

from sqlglot import exp

from sqlward.catalog.model import TableKey
from sqlward.sql.lineage import Lineage, Origin, Query
from sqlward.sql.selects import conjuncts, rows_needed, takes_all_rows


class Stops(NamedTuple):
    wanted: float = inf  # rows of the whole statement
    tables: Mapping[TableKey, float] = {}  # rows of tables that are read only in subqueries with a limit
    narrowed: Collection[TableKey] = ()  # joined tables of which a column must equal a value
    has_summary: bool = False  # a subquery in FROM aggregates or is DISTINCT, and so may have very few rows
    has_limit: bool = False
    has_filter: bool = False


def stops_of(lineage: Lineage, wanted: float) -> Stops:
    tables: dict[TableKey, float] = defaultdict(float)
    narrowed: set[TableKey] = set()
    has_limit, has_filter, has_summary = bool(lineage.tree.args.get("limit")), False, False
    wanted = rows_needed(lineage.tree, wanted)
    for query in lineage.queries:
        select, waits = query.node, takes_all_rows(query.node)
        has_limit |= bool(select.args.get("limit")) or isinstance(select.parent, exp.Exists)
        has_filter |= bool(select.args.get("where"))
        place = select.find_ancestor(exp.From, exp.Join, exp.CTE, exp.Select)
        if waits and not isinstance(place, exp.Select):
            wanted = inf
        if place is not None and not isinstance(place, exp.Select):
            has_summary |= bool(select.args.get("distinct")) or (waits and not select.find(exp.Window))
        if len(query.sources) > 1:
            narrowed |= _narrowed(lineage, select)
        is_inner = select is not lineage.tree and len(query.sources) == 1
        stops = is_inner and not (waits or select.args.get("distinct")) and _is_in_index_order(lineage, query)
        for source in query.sources:
            if source.table:
                tables[source.table.key] += rows_needed(select) if stops else inf
    limited = {key: rows for key, rows in tables.items() if rows < inf}
    return Stops(wanted, limited, narrowed, has_summary, has_limit, has_filter)


def sort_key(lineage: Lineage, query: Query, item: exp.Expr) -> Origin | None:
    """The column that an item of ORDER BY is, by its own name or by an output's."""
    name = item.this.name.lower() if type(item.this) is exp.Column else ""
    named = (output.origin for output in query.outputs if output.name == name)
    return lineage.origin_of(item.this) or next(named, None)


def _narrowed(lineage: Lineage, select: exp.Select) -> set[TableKey]:
    tests = [test for test in conjuncts(select.args.get("where")) if isinstance(test, exp.EQ | exp.In)]
    origins = [lineage.origin_of(columns[0]) for test in tests if len(columns := [*test.find_all(exp.Column)]) == 1]
    return {origin.source.table.key for origin in origins if origin and origin.source.table}


def _is_in_index_order(lineage: Lineage, query: Query) -> bool:
    if not (order := query.node.args.get("order")):
        return True
    table = query.sources[0].table
    names = tuple(key.column.name if (key := sort_key(lineage, query, item)) else "" for item in order.expressions)
    orders = [table.primary_key, *(index.columns for index in table.indexes if not index.method)] if table else []
    return any(columns[: len(names)] == names for columns in orders)
