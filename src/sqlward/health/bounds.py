"""The most work that a statement can take, told from its shape and its tables' sizes with no plan."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from math import inf, prod
from typing import NamedTuple

from sqlglot import exp

from sqlward.catalog.model import Kind, Table, TableKey
from sqlward.policy.access import Prepared
from sqlward.sql.lineage import Lineage, Origin, Query, Source
from sqlward.sql.selects import conjuncts, own_nodes, rows_needed, takes_all_rows

_ROWS_PER_LOOKUP = 50  # a planner scans instead only where that is cheaper than its look-ups
_LONGEST_INTEGER = 18  # digits; a longer one is compared as a decimal, which no index of integers serves
_MOST_SOURCES = 12
_COMPARED_AS_TEXT = (Kind.TEXT, Kind.UUID)


class Key(NamedTuple):
    """A value that differs from call to call, and finds its row by an index only while it has the column's type."""

    place: int | str  # a literal's slot, or a bound value's name
    kind: Kind

    def fits(self, prepared: Prepared) -> bool:
        if isinstance(self.place, int):
            return _fits(prepared.literals[self.place], self.kind)
        value = prepared.statement.values[self.place]
        return type(value) is str or (self.kind is Kind.INTEGER and type(value) is int and abs(value) < 2**63)


def _fits(literal: str, kind: Kind) -> bool:
    return literal[0] == "'" or (kind is Kind.INTEGER and literal.isdecimal() and len(literal) <= _LONGEST_INTEGER)


def crude_bound(lineage: Lineage, rows: Mapping[TableKey, float]) -> float:
    """Every row of each table with every row of the others."""
    bound, reused = 1.0, 0
    for query in lineage.queries:
        for source in query.sources:
            if source.table:
                bound *= rows.get(source.table.key, inf) or 1
            elif type(source.node) is not exp.Subquery:
                if not isinstance(source.node.this, exp.Identifier):
                    return inf  # a function, which can give any number of rows
                reused += 1  # a CTE
    for _ in range(reused - 1):
        bound *= bound
    return inf if lineage.recursive else bound


def refined_bound(prepared: Prepared, rows: Mapping[TableKey, float], wanted: float) -> tuple[float, list[Key]]:
    """With look-ups by key, joins on keys and plain looks at the first rows counted as such."""
    lineage, keys = prepared.plan.lineage, list[Key]()
    sources = [source for query in lineage.queries for source in query.sources]
    if len(sources) > _MOST_SOURCES or any(not s.table and type(s.node) is not exp.Subquery for s in sources):
        return inf, keys
    return prod(_work(prepared, query, rows, wanted, keys) for query in lineage.queries), keys


def _work(prepared: Prepared, query: Query, sizes: Mapping[TableKey, float], wanted: float, keys: list[Key]) -> float:
    left = {source: sizes.get(source.table.key, inf) or 1 for source in query.sources if source.table}
    if not left:
        return 1
    if len(query.sources) == 1 and _is_plain_look(prepared, query):
        needed = rows_needed(query.node, wanted if query.node is prepared.plan.lineage.tree else inf)
        return max(1, min(needed, *left.values()))
    equal = _equalities(prepared, query)
    placed: set[Source] = set()
    rows, work = 1.0, 0.0
    while left:
        for source, size in left.items():
            if (found := _unique_match(source, equal[source], placed)) is not None:
                keys += found
                work += min(size, rows * _ROWS_PER_LOOKUP)
                break
        else:
            source = max(left, key=left.__getitem__)
            rows *= left[source]
            work += rows
        placed.add(source)
        del left[source]
    return work


def _is_plain_look(prepared: Prepared, query: Query) -> bool:
    select, table, book = query.node, query.sources[0].table, prepared.access.book
    if any(select.args.get(clause) for clause in ("where", "order", "distinct", "qualify")) or takes_all_rows(select):
        return False
    assert table
    if table.kind == "view" or table.row_security or book.ward(book.catalog.tables[table.key]).limits_rows:
        return False
    # A function that the parser does not know may be an aggregate.
    return not any(type(node) is exp.Anonymous for item in select.expressions for node in own_nodes(item))


Partner = Source | Key | None  # what a column equals: another table's column, a varying value or a fixed one


def _equalities(prepared: Prepared, query: Query) -> dict[Source, list[tuple[str, Partner]]]:
    lineage, found = prepared.plan.lineage, defaultdict[Source, list[tuple[str, Partner]]](list)
    joins = query.node.args.get("joins") or ()
    if any(join.side not in ("", "LEFT") for join in joins):
        return found
    # The condition of a left join narrows only the table that it brings in.
    clauses = [(query.node.args.get("where"), None), *[(j.args.get("on"), j.this if j.side else None) for j in joins]]
    for clause, only in clauses:
        for test in conjuncts(clause):
            for column, other in ((test.left, test.right), (test.right, test.left)) if type(test) is exp.EQ else ():
                origin = lineage.origin_of(column) if type(column) is exp.Column else None
                if origin and (only is None or origin.source.node is only):
                    found[origin.source] += [(origin.column.name, p) for p in _partner(prepared, origin, other)]
    return found


def _partner(prepared: Prepared, origin: Origin, other: exp.Expr) -> Iterator[Partner]:
    lineage, kind = prepared.plan.lineage, origin.column.kind
    if origin.column.mask or (kind is not Kind.INTEGER and kind not in _COMPARED_AS_TEXT):
        return
    if type(other) is exp.Column:
        theirs = lineage.origin_of(other)
        if theirs and theirs.column.kind is kind and (kind is Kind.INTEGER or theirs.column.type == origin.column.type):
            yield theirs.source
    elif type(other) is exp.Placeholder and other.name in prepared.statement.values:
        yield Key(other.name, kind)
    elif type(other) is exp.Literal and (index := lineage.text.index_of(other)) is not None:
        lexeme = lineage.text.lexemes[index]
        if (slot := prepared.plan.slots.get(lexeme.start)) is not None:
            yield Key(slot, kind)
        elif _fits(lexeme.text, kind):
            yield None


def _unique_match(source: Source, equal: list[tuple[str, Partner]], placed: Collection[Source]) -> list[Key] | None:
    """If at most one of its rows goes with each row so far: the varying values on which that rests."""
    known = {name: partner for name, partner in equal if not isinstance(partner, Source) or partner in placed}
    assert source.table
    for columns in _unique_keys(source.table) if known else ():
        if all(name in known for name in columns):
            return [partner for name in columns if isinstance(partner := known[name], Key)]
    return None


def _unique_keys(table: Table) -> Iterator[tuple[str, ...]]:
    if table.primary_key:
        yield table.primary_key
    yield from (index.columns for index in table.indexes if index.unique and not index.predicate)
