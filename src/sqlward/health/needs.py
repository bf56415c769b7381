"""The indexes that would serve a statement, told from its conditions and its order with no value."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from sqlward.catalog.model import Kind, Table, TableKey
from sqlward.errors import Refusal
from sqlward.guard.statements import check_read
from sqlward.health.stops import sort_key
from sqlward.policy.rulebook import Rulebook
from sqlward.policy.ward import columns_of
from sqlward.sql.lineage import Lineage, Origin, Query, Source
from sqlward.sql.parse import read
from sqlward.sql.selects import conjuncts, own_nodes, takes_all_rows

_MOST_EQUAL = 3
_UNORDERED = (Kind.JSON, Kind.ARRAY, Kind.BINARY)
_RANGES = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between)
_FOLDS: dict[type[exp.Expr], str] = {exp.Lower: "lower", exp.Upper: "upper"}


class Term(NamedTuple):
    column: str
    function: str | None = None

    def __str__(self) -> str:
        return f"{self.function}({self.column})" if self.function else self.column


class Need(NamedTuple):
    """An index on the terms that are tested for equality, then on one that is tested for a range or sorted by."""

    table: TableKey
    equal: tuple[Term, ...]
    last: Term | None = None
    sorts: bool = False

    @property
    def terms(self) -> tuple[Term, ...]:
        return (*self.equal, self.last) if self.last else self.equal

    def covers(self, other: Need) -> bool:
        first = self.terms[: len(other.terms)]
        return self.table == other.table and {*first} == {*other.terms} and other.last in (None, first[-1])

    def served(self, table: Table) -> float:
        """The share of its terms with which the best of the table's indexes starts."""
        equal, best = {str(term).lower() for term in self.equal}, 0
        indexes = [(index.columns, index.unique) for index in table.indexes if not index.predicate]
        for columns, unique in [(table.primary_key, True), *indexes]:
            names = [_bare(column) for column in columns]
            count = next((place for place, name in enumerate(names) if name not in equal), len(names))
            if unique and names and count == len(names):
                return 1
            best = max(best, count + (names[count : count + 1] == [str(self.last).lower()] and bool(self.last)))
        return best / len(self.terms)


@dataclass(slots=True)
class _Uses:
    equal: list[Term] = field(default_factory=list)
    ranged: list[Term] = field(default_factory=list)


def needs_of(lineage: Lineage, book: Rulebook) -> list[Need]:
    needs = [need for query in lineage.queries for need in _needs_of_query(lineage, query, book)]
    return list(dict.fromkeys(stored for need in needs for stored in _on_stored_table(need, book)))


def _needs_of_query(lineage: Lineage, query: Query, book: Rulebook) -> Iterator[Need]:
    uses: dict[Source, _Uses] = defaultdict(_Uses)
    joined: list[tuple[Source, Term, Source]] = []
    clauses = [query.node.args.get("where"), *(join.args.get("on") for join in query.node.args.get("joins") or ())]
    for test in (test for clause in clauses for test in conjuncts(clause)):
        if isinstance(test, exp.Or):  # each side needs an index of its own
            sides = [next(_tested(lineage, side.unnest()), None) for side in test.flatten()]
            for origin, term, _ in filter(None, sides) if all(sides) else ():
                yield Need(_key(origin.source), (term,))
        for origin, term, others in _tested(lineage, test):
            beside = [other for other in others if other in query.sources or not others.isdisjoint([origin.source])]
            if beside and isinstance(test, exp.EQ) and origin.source not in others:
                joined.append((origin.source, term, beside[0]))
            elif not beside and (origin.source in query.sources or not others):
                is_range = isinstance(test, _RANGES)
                (uses[origin.source].ranged if is_range else uses[origin.source].equal).append(term)
    for left, right in lineage.matched if query.node.args.get("joins") else ():  # USING
        if left.origin and right.origin and left.origin.source is not right.origin.source:
            for own, far in (left.origin, right.origin), (right.origin, left.origin):
                joined += [(own.source, Term(own.column.name), far.source)] if own.source in query.sources else []
    narrowed = set(uses)
    for _ in query.sources:  # a filter on one table narrows those joined to it
        for source, term, other in joined:
            if other in narrowed and source not in uses:
                narrowed.add(source)
                yield Need(_key(source), (term,))
    first = _sorted_by(lineage, query)
    for source in dict.fromkeys([*uses, *(source for source in query.sources if source.table)]):
        use = uses[source]
        if not (use.equal or use.ranged) and source not in narrowed:
            rules = book.ward(book.catalog.tables[_key(source)]).conditions
            use.equal += [Term(min(names)) for rule in rules if len(names := columns_of(rule)) == 1]
        equal = tuple(dict.fromkeys(use.equal))[:_MOST_EQUAL]
        order = [Term(first.column.name)] if first and first.source is source else []
        last = next((term for term in (*use.ranged, *order) if term not in equal), None)
        if equal or last:
            yield Need(_key(source), equal, last, sorts=last in order and last not in use.ranged)


def _tested(lineage: Lineage, test: exp.Expr) -> Iterator[tuple[Origin, Term, set[Source]]]:
    """Each column that the test compares in a way that an index can serve, and the tables on its other side."""
    if not isinstance(test, (exp.EQ, exp.In, exp.Is, *_RANGES)):
        return
    for side in (test.this, test.expression) if isinstance(test, exp.Binary) else (test.this,):
        function = _FOLDS.get(type(side))
        column = side.this if function else side
        origin = lineage.origin_of(column) if type(column) is exp.Column else None
        if origin and origin.column.kind not in _UNORDERED and origin.column.groupable:
            rest = [node for part in test.iter_expressions() if part is not side for node in own_nodes(part)]
            fields = [lineage.field_of(node) for node in rest if type(node) is exp.Column]
            others = {other.source for found in fields if found for other in found.origins}
            yield origin, Term(origin.column.name, function), others


def _sorted_by(lineage: Lineage, query: Query) -> Origin | None:
    """The column whose order picks the few rows that are wanted."""
    order = query.node.args.get("order")
    if not (order and query.node.args.get("limit")) or takes_all_rows(query.node):
        return None
    return sort_key(lineage, query, order.expressions[0])


def _on_stored_table(need: Need, book: Rulebook) -> Iterator[Need]:
    """The need itself or, for a view, that of the table whose columns it shows."""
    table = book.catalog.tables[need.table]
    if table.kind in ("table", "partitioned table", "materialized view"):
        if not table.system and all(table.column(term.column) for term in need.terms):
            yield need
    elif table.kind == "view" and table.definition:
        with suppress(Refusal):
            outputs = book.resolve_whole(check_read(read(table.definition, book.dialect)), marked=True).outputs
            origins = {column.name: output.origin for column, output in zip(table.columns, outputs, strict=False)}
            shown = [(o, term) for term in need.terms if (o := origins.get(term.column))]
            for source in dict.fromkeys(origin.source for origin, _ in shown):
                own = {term: term._replace(column=o.column.name) for o, term in shown if o.source is source}
                last = own.get(need.last) if need.last else None
                equal = tuple(own[term] for term in need.equal if term in own)
                yield from _on_stored_table(Need(_key(source), equal, last, need.sorts and bool(last)), book)


def _key(source: Source) -> TableKey:
    assert source.table
    return source.table.key


def _bare(term: str) -> str:
    """An index's term as `Term` spells it, whatever quotes and casts the engine shows."""
    for noise in ('"', "`", " ", "::text"):
        term = term.replace(noise, "") if "(" in term else term
    return term.replace("((", "(").replace("))", ")").lower()
