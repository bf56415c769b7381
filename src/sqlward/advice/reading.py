"""A resolved statement, read for advice: which source a column is of, and where each clause stands in the text.

Look-ups are cut from the caller's own text, since the tree is only close enough to judge it by.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp

from sqlward.sql.lexer import at, closing
from sqlward.sql.lineage import Lineage, Query, Source
from sqlward.sql.selects import conjuncts, own_nodes

Span = tuple[int, int]  # lexemes, without the last
Excerpt = list[str | int]  # text, and the slots of literals that differ from call to call
Attribute = tuple[Source, str]  # one column of one thing in FROM

_CLAUSES = frozenset({"from", "where", "group", "having", "window", "qualify", "order", "limit", "offset", "fetch"})
_SET_OPERATORS = frozenset({"union", "intersect", "except"})


class Output(NamedTuple):
    node: exp.Expr | None  # None for a column that a star stands for
    inputs: frozenset[Attribute]


def bare(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.Paren | exp.Alias):
        node = node.this
    return node


def is_aggregate(node: exp.Expr) -> bool:
    holder = node.parent.parent if isinstance(node.parent, exp.Filter) else node.parent
    return isinstance(node, exp.AggFunc) and not (isinstance(holder, exp.Window) and node.arg_key == "this")


def aggregates(select: exp.Select) -> bool:
    return bool(select.args.get("group")) or any(map(is_aggregate, own_nodes(select)))


def filled(excerpt: Excerpt, literals: Sequence[str]) -> str:
    return "".join([part if isinstance(part, str) else literals[part] for part in excerpt])


class Reading:
    def __init__(self, lineage: Lineage, slots: Mapping[int, int] = {}) -> None:
        self.lineage = lineage
        self.dialect = lineage.text.dialect
        self.lexemes = lineage.text.lexemes
        self.slots = slots
        self._queries = {id(query.node): query for query in lineage.queries}
        self._attributes: dict[int, Attribute | None] = {}
        self._outputs: dict[Query, list[Output]] = {}
        self._clauses: dict[Query, dict[str, Span]] = {}

    # The tree

    def name(self, node: exp.Expr) -> str:
        index = self.lineage.text.index_of(node)
        return (self.lexemes[index].name if index is not None else "") or self.dialect.fold(node.name, quoted=False)

    def query_of(self, node: exp.Expr) -> Query | None:
        return self._queries.get(id(node.find_ancestor(exp.Select)))

    def outwards(self, node: exp.Expr) -> Iterator[Query]:
        while query := self.query_of(node):
            yield query
            node = query.node

    def attribute(self, column: exp.Expr) -> Attribute | None:
        column = bare(column)
        if not isinstance(column, exp.Column) or column.is_star:
            return None
        if id(column) not in self._attributes:
            self._attributes[id(column)] = self._find_attribute(column)
        return self._attributes[id(column)]

    def _find_attribute(self, column: exp.Column) -> Attribute | None:
        name, qualifier = self.name(column.this), column.table and self.name(column.args["table"])
        for query in self.outwards(column):
            for source in query.sources:
                if source.name == qualifier if qualifier else source.called(name):
                    return source, name
        return None

    def unknown_columns(self) -> list[exp.Column]:
        """Also `t.typo`, which an engine with structs could take for a field of the whole row."""
        found = list(self.lineage.unknown)
        for column in self.lineage.tree.find_all(exp.Column) if self.dialect.has_structs else ():
            source, name = self.attribute(column) or (None, "")
            if source and not (source.rest or source.called(name)):
                found.append(column)
        return found

    def attributes(self, root: exp.Expr, query: Query) -> frozenset[Attribute]:
        """The columns of this query's sources that an expression reads."""
        found = map(self.attribute, root.find_all(exp.Column))
        return frozenset(attribute for attribute in found if attribute and attribute[0] in query.sources)

    def behind(self, source: Source) -> Query | None:
        """The SELECT that a subquery or CTE in FROM is."""
        node: exp.Expr | None = source.node
        if isinstance(node, exp.Table) and not source.table:
            node = self._ctes.get(self.name(node.this)) if isinstance(node.this, exp.Identifier) else None
        while isinstance(node, exp.Subquery | exp.Lateral | exp.CTE):
            node = node.this
        return self._queries.get(id(node))

    @cached_property
    def _ctes(self) -> dict[str, exp.CTE]:
        return {self.name(cte.args["alias"].this): cte for cte in self.lineage.tree.find_all(exp.CTE)}

    def outputs(self, query: Query) -> list[Output]:
        if query not in self._outputs:
            stars = {id(node): covered for node, covered in query.stars}
            outputs = self._outputs[query] = []
            for item in query.node.expressions:
                if id(item) in stars:
                    outputs += [Output(None, frozenset([(source, f.name or "")])) for source, f in stars[id(item)]]
                else:
                    outputs.append(Output(bare(item), self.attributes(item, query)))
        return self._outputs[query]

    def output_behind(self, attribute: Attribute) -> Output | None:
        source, name = attribute
        outputs = self.outputs(query) if (query := self.behind(source)) else []
        return next((out for field, out in zip(source.fields, outputs, strict=False) if field.name == name), None)

    def joins(self, query: Query) -> list[exp.Join]:
        found = list(query.node.args.get("joins") or ())
        if len(found) == len(query.sources) - 1:
            return found
        return [node for node in own_nodes(query.node) if isinstance(node, exp.Join)]  # some are in parentheses

    def conditions(self, query: Query) -> list[exp.Expr]:
        where = query.node.args.get("where")
        clauses = [*(join.args.get("on") for join in self.joins(query)), where and where.this]
        return [part for clause in clauses for part in conjuncts(clause)]

    def shared_columns(self, query: Query) -> Iterator[list[Attribute]]:
        """Those that USING or NATURAL makes equal."""
        for join in self.joins(query):
            names = [self.name(n.this if isinstance(n, exp.Column) else n) for n in join.args.get("using") or ()]
            if join.method == "NATURAL":
                names = [field.name for s in query.sources if s.node is join.this for field in s.fields if field.name]
            for name in names:
                yield [(source, name) for source in query.sources if source.called(name)]

    # The text

    def spelled(self, node: exp.Expr) -> str:
        """A name or column as the caller wrote it."""
        first, last = self.lineage.text.span_of(node)
        return "".join(lexeme.text for lexeme in self.lexemes[first : last + 1])

    def alias(self, source: Source) -> str | None:
        """What stands before the dot of its columns."""
        alias = source.node.args.get("alias")
        name = alias.this if alias and alias.this else source.node.this
        return self.spelled(name) if isinstance(name, exp.Identifier) else None

    def label(self, source: Source) -> str:
        return source.table.name if source.table else source.name or "a subquery"

    def level(self, first: int, end: int | None = None) -> Iterator[int]:
        """From here to the end of the enclosing parentheses, without what is inside others."""
        depth = 0
        for index in range(first, len(self.lexemes) if end is None else end):
            word = self.lexemes[index].word
            depth -= word in (")", "]")
            if depth < 0:
                return
            if not depth:
                yield index
            depth += word in ("(", "[")

    def split(self, span: Span, separator: str) -> list[Span]:
        """The items of a list, or the parts of a condition that AND joins."""
        cuts, in_between, in_case = [span[0] - 1], False, 0
        for index in self.level(*span):
            word = self.lexemes[index].word
            in_case += (word == "case") - (word == "end" and in_case > 0)
            if in_case:
                continue
            if word == "or" and separator == "and":
                return [span]
            if word == separator and not (in_between and word == "and"):
                cuts.append(index)
            in_between = word == "between" or (in_between and word != "and")
        return [(cut + 1, end) for cut, end in zip(cuts, [*cuts[1:], span[1]], strict=True)]

    def clauses(self, query: Query) -> dict[str, Span]:
        """Where each clause stands, after its first word."""
        if query not in self._clauses:
            self._clauses[query] = self._find_clauses(query)
        return self._clauses[query]

    def _find_clauses(self, query: Query) -> dict[str, Span]:
        parts = [part for part in query.node.iter_expressions() if not isinstance(part, exp.With)]
        starts = (self.lineage.text.index_of(node) for part in parts for node in own_nodes(part))
        index, depth = next((start for start in starts if start is not None), -1), 0
        while index >= 0 and (depth or self.lexemes[index].word != "select"):
            word = self.lexemes[index].word
            index, depth = index - 1, max(0, depth + (word == ")") - (word == "("))
        found: dict[str, Span] = {}
        clause, first = "select", index + 1
        for position in self.level(first) if index >= 0 else ():
            word, before = self.lexemes[position].word, self.lexemes[position - 1].word
            if word in _SET_OPERATORS:
                break
            if word in _CLAUSES and before not in ("distinct", "within"):
                clause, first = word, position + 1
            found[clause] = (first, position + 1)
        return found

    def items(self, query: Query) -> list[Span]:
        """Each select item, without its alias."""
        first, end = self.clauses(query)["select"]
        first += self.lexemes[first].word in ("distinct", "all")
        if self.lexemes[first].word == "on":
            first = closing(self.lexemes, first + 1) + 1
        return [
            (start, stop - 1 - (at(self.lexemes, stop - 2).word == "as") if isinstance(item, exp.Alias) else stop)
            for (start, stop), item in zip(self.split((first, end), ","), query.node.expressions, strict=False)
        ]

    def excerpt(self, span: Span, inserts: Mapping[int, Excerpt] = {}) -> Excerpt:
        """This part of the text, with `inserts` before the lexemes that they name."""
        parts: Excerpt = []
        for index in range(*span):
            lexeme = self.lexemes[index]
            parts += inserts.get(index, ())
            if index > span[0] and lexeme.start > self.lexemes[index - 1].end:
                parts.append(" ")
            parts.append(self.slots.get(lexeme.start, lexeme.text))
        return parts

    def ctes(self, inserts: Mapping[int, Excerpt] = {}) -> Excerpt:
        """The statement's WITH clause, which any part of it may need."""
        if self.lexemes[0].word != "with":
            return []
        level = list(self.level(0))
        ends = (
            index + 1
            for index in level
            if self.lexemes[index].word == ")" and at(self.lexemes, index + 1).word not in (",", "as")
        )
        return [*self.excerpt((0, next(ends, 0)), inserts), " "]

    def rows_of(self, query: Query, inserts: Mapping[int, Excerpt] = {}) -> Excerpt:
        """Its FROM and WHERE, without the conditions that tie it to an outer query."""
        clauses = self.clauses(query)
        parts: Excerpt = [" FROM ", *self.excerpt(clauses["from"], inserts)]
        outer = [self.lineage.text.index_of(column.this) or -1 for column in self.outer_columns(query)]
        spans = self.split(clauses["where"], "and") if "where" in clauses else []
        for number, span in enumerate(span for span in spans if not any(span[0] <= i < span[1] for i in outer)):
            parts += [" AND (" if number else " WHERE (", *self.excerpt(span, inserts), ")"]
        return parts

    def outer_columns(self, query: Query) -> list[exp.Column]:
        outside = {source for outer in self.outwards(query.node) for source in outer.sources}
        columns = query.node.find_all(exp.Column) if outside else ()
        return [column for column in columns if (found := self.attribute(column)) and found[0] in outside]
