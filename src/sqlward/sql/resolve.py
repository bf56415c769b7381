"""Finds the table behind each name in FROM, and the columns behind each value."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from sqlglot import exp

from sqlward.catalog.model import Column, Kind, Table
from sqlward.errors import STATEMENT_TOO_LARGE, Refusal
from sqlward.sql.lexer import unquoted
from sqlward.sql.lineage import Field, Lineage, Origin, Query, Source, blend
from sqlward.sql.parse import Text, too_deep, unreadable
from sqlward.sql.scope import Scope, Shape, whole_row
from sqlward.sql.unnamed import UnnamedColumns, chain_of

# Given the folded parts of a name, and whether it is called with arguments. None: it is a function, or like one.
FindTable = Callable[[tuple[str, ...], bool], Table | None]
Star = list[tuple[Source, Field]]  # what `*` stands for

_MOST_FIELDS = 200_000  # stars over CTEs can double the columns at each step
_QUERIES = (exp.Select, exp.SetOperation, exp.Subquery, exp.Values, exp.Describe, exp.Summarize)
_OWN_CLAUSES = frozenset({"with_", "from_", "joins", "expressions", "order", "group", "distinct"})


def resolve(text: Text, tree: exp.Expr, find_table: FindTable) -> Lineage:
    lineage = Lineage(text, tree)
    try:
        shape = _Resolver(lineage, find_table).query(tree, Scope(text.dialect, {}))
    except RecursionError:
        raise too_deep() from None
    if not text.outline.tables <= lineage.resolved:
        raise unreadable()  # the parser passed over a table that the engine would read
    lineage.outputs, lineage.complete = shape.fields, shape.rest is None
    return lineage


class _Resolver:
    def __init__(self, lineage: Lineage, find_table: FindTable) -> None:
        self.lineage = lineage
        self.dialect = lineage.text.dialect
        self.find_table = find_table
        self.unfinished: set[int] = set()  # shapes of the CTEs being read
        self.fields_left = _MOST_FIELDS
        self.unnamed = UnnamedColumns(self) if self.dialect.unnamed_columns else None

    def spend(self, fields: int) -> None:
        self.fields_left -= fields
        if self.fields_left < 0:
            hint = "Name the columns that you need, or split the statement."
            raise Refusal(STATEMENT_TOO_LARGE, "The statement takes in too many columns.", hint, risk="medium")

    def name(self, node: exp.Expr) -> str:
        index = self.lineage.text.index_of(node)
        spelled = self.lineage.text.lexemes[index].name if index is not None else ""
        return spelled or self.dialect.fold(node.name, bool(node.args.get("quoted")))

    def spelled(self, node: exp.Expr) -> str:
        lexeme = self.lineage.text.lexemes[self.lineage.text.span_of(node)[0]]
        return unquoted(lexeme.text) if lexeme.kind == "quoted" else lexeme.text

    def found(self, parts: Iterable[exp.Expr]) -> None:
        self.lineage.resolved.update([part.meta.get("start", -1) for part in parts])

    # Queries

    def query(self, node: exp.Expr, outer: Scope, first_branch: Callable[[Shape], None] | None = None) -> Shape:
        if with_ := node.args.get("with_"):
            outer = self.ctes(with_, outer)
        if isinstance(node, exp.Select):
            return self.select(node, outer)
        if isinstance(node, exp.Values):
            rows = [[self.value(cell, outer) for cell in row.expressions or [row]] for row in node.expressions]
            shape = Shape([blend(f"column{n}", cells) for n, cells in enumerate(zip(*rows, strict=False), 1)])
        elif isinstance(node, exp.Subquery):
            shape = self.query(node.this, outer, first_branch)
        elif isinstance(node, exp.SetOperation):
            shape = self.set_operation(node, outer, first_branch)
        elif self.unnamed:
            shape = self.unnamed.prefixed(node, outer)
        else:
            raise unreadable()
        self.modifiers(node, shape, outer)
        return shape

    def modifiers(self, node: exp.Expr, shape: Shape, outer: Scope) -> None:
        scope = Scope(self.dialect, outer.ctes, outer, aliases={f.name: f for f in shape.fields if f.name})
        self.order(node, shape.fields, scope)
        for key in ("limit", "offset"):
            if clause := node.args.get(key):
                self.value(clause, scope)

    def ctes(self, with_: exp.With, outer: Scope) -> Scope:
        all_at_once = self.dialect.ctes_see_later_ones or bool(with_.args.get("recursive"))
        named = [(self.name(cte.args["alias"].this), cte, Shape([], Field(None))) for cte in with_.expressions]
        self.unfinished.update([id(shape) for _, _, shape in named])
        visible = {**outer.ctes, **{name: shape for name, _, shape in named if all_at_once}}
        for name, cte, shape in named:

            def fill(found: Shape, cte: exp.Expr = cte, shape: Shape = shape) -> None:
                shape.fields, shape.rest = self.renamed(found.fields, cte), found.rest

            self.found([cte.args["alias"].this])
            fill(self.query(cte.this, replace(outer, ctes=visible), fill))
            self.unfinished.discard(id(shape))
            visible[name] = shape
        return replace(outer, ctes=visible)

    def set_operation(self, node: exp.SetOperation, outer: Scope, first: Callable[[Shape], None] | None) -> Shape:
        chain = [node]  # a loop, since generated SQL unites hundreds of branches
        while isinstance(left := chain[-1].this, exp.SetOperation) and not left.args.get("with_"):
            chain.append(left)
        shape = self.query(chain[-1].this, outer)
        if first:
            first(shape)
        for step in reversed(chain):
            right = self.query(step.expression, outer)
            pairs = list(zip(shape.fields, right.fields, strict=False))
            if step.args.get("distinct") or not isinstance(step, exp.Union):
                self.lineage.matched += pairs
            if shape.rest or right.rest or step.args.get("by_name"):
                rest = blend(None, [*shape.fields, *right.fields, *filter(None, [shape.rest, right.rest])])
                shape = Shape([rest._replace(name=field.name) for field in shape.fields], rest)
            else:
                shape = Shape([blend(pair[0].name, pair, plain=True) for pair in pairs])
            if step is not node:
                self.modifiers(step, shape, outer)
        return shape

    def select(self, node: exp.Select, outer: Scope) -> Shape:
        scope = Scope(self.dialect, outer.ctes, outer)
        conditions: list[exp.Expr] = []
        star: Star = []
        if from_ := node.args.get("from_"):
            star = self.joined(self.from_item(from_.this, scope, conditions), node, scope, conditions)
        query = Query(node, scope.sources, [], [], [])
        rests: list[Field] = []
        for item in node.expressions:
            rests += self.project(item, query, star, scope)
            if self.dialect.aliases_reach_select and type(item) is exp.Alias and query.outputs:
                scope.aliases = {**scope.aliases, self.name(item.args["alias"]): query.outputs[-1]}
        if self.unnamed:
            rests += self.unnamed.finish(query)
        aliases = {field.name: field for field in query.outputs if field.name}
        if self.dialect.aliases_reach_where:
            scope.aliases = aliases
        conditions += [clause for clause in node.iter_expressions() if clause.arg_key not in _OWN_CLAUSES]
        for condition in conditions:
            self.value(condition, scope)
        scope.aliases = aliases
        for item in group.iter_expressions() if (group := node.args.get("group")) else ():
            output = None if isinstance(item, exp.Column) else self.output(item, query.outputs)
            query.grouped.append((item, output or self.value(item, scope)))
            self.lineage.matched += [(output, output)] if output else []
        if distinct := node.args.get("distinct"):
            on = distinct.args.get("on")
            keys = [self.output(e, query.outputs) or self.value(e, scope) for e in on.expressions or [on]] if on else []
            self.lineage.matched += [(key, key) for key in keys or _unkeyed(query.outputs)]
        self.order(node, query.outputs, scope)
        self.lineage.queries.append(query)
        return Shape(query.outputs, blend(None, rests) if rests else None)

    def project(self, item: exp.Expr, query: Query, star: Star, scope: Scope) -> list[Field]:
        """Add one select item to the outputs, and return what stands for any columns that are not known."""
        if isinstance(item, exp.Star):
            if any(item.args.values()) and not self.unnamed:
                raise unreadable()
            covered, sources = star, scope.sources
        elif isinstance(item, exp.Column) and item.is_star and (source := scope.source(self.name(item.args["table"]))):
            covered, sources = _starred(source), [source]
            self.found(item.parts)
        else:
            value = self.value(item, scope)
            if item.is_star and not isinstance(item, exp.Subquery):
                return [value]
            query.outputs.append(
                value._replace(name=self.name(item.args["alias"])) if type(item) is exp.Alias else value
            )
            return []
        if self.unnamed:
            covered = self.unnamed.modified(item, covered, scope)
        query.stars.append((item, covered))
        query.outputs += [field for _, field in covered]
        self.spend(len(covered))
        return [source.rest for source in sources if source.rest]

    def output(self, node: exp.Expr, outputs: list[Field]) -> Field | None:
        """The output that an item of ORDER BY or GROUP BY names or numbers."""
        while isinstance(node, exp.Paren | exp.Collate):
            node = node.this
        if isinstance(node, exp.Literal) and node.is_int:
            return outputs[int(node.name) - 1] if 0 < int(node.name) <= len(outputs) else None
        if isinstance(node, exp.Column) and not node.table:
            name = self.name(node.this)
            return next((field for field in outputs if field.name == name), None)
        return None

    def order(self, node: exp.Expr, outputs: list[Field], scope: Scope) -> None:
        for item in order.expressions if (order := node.args.get("order")) else ():
            if type(item.this) is exp.Var:  # ORDER BY ALL
                self.lineage.sorted += outputs
            elif output := self.output(item.this, outputs):
                self.lineage.sorted.append(output)
                self.lineage.sort_keys[id(item.this)] = output
            else:
                self.value(item, scope)

    # FROM

    def joined(self, left: Star, node: exp.Expr, scope: Scope, conditions: list[exp.Expr]) -> Star:
        for join in node.args.get("joins") or ():
            right = self.from_item(join.this, scope, conditions)
            conditions += filter(None, [join.args.get("on")])
            shared = {
                self.name(name.this if isinstance(name, exp.Column) else name) for name in join.args.get("using") or ()
            }
            if join.method == "NATURAL":
                shared = {field.name for _, field in left if field.name} & {field.name for _, field in right}
            if shared:
                scope.merged |= shared
                others = {field.name: field for _, field in right if field.name in shared}
                self.lineage.matched += [(field, others[field.name]) for _, field in left if field.name in others]
                left = [(s, blend(f.name, [f, others[f.name]], plain=True) if f.name in others else f) for s, f in left]
                if self.dialect.joined_columns_lead:
                    left.sort(key=lambda pair: pair[1].name not in shared)
                self.spend(len(left))
            if not (self.unnamed and join.kind in ("SEMI", "ANTI")):
                left += [pair for pair in right if pair[1].name not in shared]
            if self.unnamed and join.args.get("pivots"):
                left = self.unnamed.pivoted(join, scope)
        return left

    def from_item(self, node: exp.Expr, scope: Scope, conditions: list[exp.Expr]) -> Star:
        alias = node.args.get("alias")
        inner = node.this if isinstance(node, exp.Lateral) else node
        if isinstance(inner, exp.Subquery) and _is_from_list(inner.this):
            star = self.from_item(inner.this, scope, conditions)
            if not alias:
                return self.joined(star, node, scope, conditions)
            source = Source(None, node, [field for _, field in star])
        elif isinstance(inner, _QUERIES):
            is_lateral = inner is not node or self.dialect.always_lateral
            beside = scope if is_lateral else replace(scope, sources=[], merged=set())
            shape = self.query(inner, beside)
            source = Source(None, node, shape.fields, rest=shape.rest)
        else:
            source = self.named(node, scope)
        if alias and alias.this:
            source.name = self.name(alias.this)
            self.found([alias.this])
        source.fields = self.renamed(source.fields, node, source.rest)
        conditions += filter(None, [node.args.get("sample")])
        scope.sources.append(source)
        self.spend(len(source.fields) + len(scope.sources))
        star = self.unnamed.pivoted(node, scope) if self.unnamed and node.args.get("pivots") else _starred(source)
        return self.joined(star, node, scope, conditions)

    def named(self, node: exp.Expr, scope: Scope) -> Source:
        """A table, a CTE or a function."""
        is_table = isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier | exp.Func)
        called = not isinstance(node.this, exp.Identifier)
        name, table = None, None
        if isinstance(node, exp.Table) and is_table and (not called or "start" in node.this.meta):
            parts = tuple(self.name(part) for part in node.parts)
            name = parts[-1]
            self.found(node.parts)
            if not called and len(parts) == 1 and (shape := scope.ctes.get(name)):
                self.lineage.recursive |= id(shape) in self.unfinished
                return Source(name, node, shape.fields, rest=shape.rest)
            if self.dialect.table_names_keep_case and not called:
                parts = tuple(self.spelled(part) for part in node.parts)
            table = self.find_table(parts, called)
        arguments = [
            part for part in node.iter_expressions() if part.arg_key not in ("alias", "joins", "sample", "indexed")
        ]
        rest = blend(None, [self.value(part, scope) for part in arguments if called])
        if table is None:
            return Source(name, node, [], rest=rest)
        source = Source(name, node, [], table)
        pseudo = [Column(name, "", Kind.INTEGER) for name in table.pseudo_columns if name in self.lineage.text.names]
        for column in (*table.columns, *pseudo):
            origins = frozenset([Origin(source, column)])
            source.fields.append(Field(self.dialect.fold(column.name), origins, origins, True))
        self.lineage.references.append(source)
        return source

    def renamed(self, fields: list[Field], node: exp.Expr, rest: Field | None = None) -> list[Field]:
        alias = node.args.get("alias")
        names = [self.name(c.this if isinstance(c, exp.ColumnDef) else c) for c in alias.columns] if alias else []
        if self.unnamed and rest and names:  # the columns that are not known can stand anywhere
            fields = [blend(field.name, [field, rest]) for field in fields]
        padded = [*fields, *[rest or Field(None)] * (len(names) - len(fields))]
        return [field._replace(name=name) for field, name in zip(padded, names, strict=False)] + fields[len(names) :]

    # Values

    def value(self, root: exp.Expr, scope: Scope) -> Field:
        parts: list[Field] = []
        carried: list[Field] = []
        pending = [root]
        while pending:
            node = pending.pop()
            if isinstance(node, exp.Column):
                found = self.column(node, scope)
            elif isinstance(node, _QUERIES):
                found = self.subquery(node, scope)
            elif self.unnamed and self.unnamed.covers(node):
                found = self.unnamed.value(node, scope)
            elif self.unnamed and (chain := chain_of(node)):
                found = scope.path([self.name(part) for part in chain])
            else:
                pending += node.iter_expressions()
                continue
            if found:
                self.lineage.values[id(node)] = (node, found)
                parts.append(found)
                if not found.plain and not isinstance(node.parent, exp.Count | exp.Exists):
                    carried.append(found)
        return self.lineage.field_of(root) or blend(None, parts)._replace(carried=blend(None, carried).carried)

    def subquery(self, node: exp.Expr, scope: Scope) -> Field:
        shape = self.query(node, scope)
        if len(shape.fields) == 1 and not shape.rest:
            return shape.fields[0]
        return blend(None, [*shape.fields, *filter(None, [shape.rest])])

    def column(self, node: exp.Column, scope: Scope) -> Field | None:
        qualifier = self.name(node.args["table"]) if node.args.get("table") else None
        if qualifier is None:
            found = scope.bare(self.name(node.this))
        elif node.is_star:
            found = whole_row(source) if (source := scope.source(qualifier)) else None
        elif self.dialect.has_structs:
            found = scope.path([self.name(part) for part in node.parts])
        else:
            found = scope.qualified(qualifier, self.name(node.this))
        if found is None:
            self.lineage.unknown.append(node)
            self.lineage.sorted += self.unnamed.named_by_engine(scope) if self.unnamed else ()
        elif found.plain:
            self.found(node.parts)
        return found


def _is_from_list(node: exp.Expr) -> bool:
    """Whether parentheses in FROM hold tables and joins, rather than a query."""
    while isinstance(node, exp.Subquery):
        if node.args.get("joins") or node.args.get("alias"):
            return True
        node = node.this
    return not isinstance(node, (*_QUERIES, exp.Pivot)) or bool(node.args.get("alias"))


def _starred(source: Source) -> Star:
    count = len(source.table.columns) if source.table else None
    return [(source, field) for field in source.fields[:count]]


def _unkeyed(outputs: list[Field]) -> list[Field]:
    """The outputs that decide what DISTINCT keeps: a table's other columns follow from its key."""
    shown = {(origin.source, origin.column.name) for field in outputs if (origin := field.origin)}

    def follows(origin: Origin | None) -> bool:
        key = origin.source.table.primary_key if origin and origin.source.table else ()
        return bool(origin and key and origin.column.name not in key and {(origin.source, n) for n in key} <= shown)

    return [field for field in outputs if not follows(field.origin)]
