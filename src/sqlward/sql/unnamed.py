"""Forms that take in columns without naming them: star modifiers, COLUMNS, #1, PIVOT, SUMMARIZE and GROUP BY ALL.

Where it cannot be told which columns such a form uses, it counts as using all that it could.
"""

import re
from typing import TYPE_CHECKING

from sqlglot import exp

from sqlward.catalog.model import Kind
from sqlward.sql.lineage import Field, Query, Source, blend
from sqlward.sql.parse import unreadable
from sqlward.sql.scope import Scope, Shape

if TYPE_CHECKING:
    from sqlward.sql.resolve import Star, _Resolver

# Read alike by every engine of regular expressions, and quick to match.
_PLAIN_PATTERN = re.compile(r"(\^?(\.\*)?[\w ]*(\.\*)?\$?\|){1,100}+", re.ASCII)


def chain_of(node: exp.Expr) -> list[exp.Expr]:
    """The names in the `a.b` of `a.b.upper()`, which the parser does not take for a column."""
    if not (isinstance(node.parent, exp.Dot) and node.arg_key == "this"):
        return []
    names: list[exp.Expr] = []
    while isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
        names.insert(0, node.expression)
        node = node.this
    return [node, *names] if isinstance(node, exp.Identifier) else []


class UnnamedColumns:
    def __init__(self, resolver: _Resolver) -> None:
        self._resolver = resolver
        self._lineage = resolver.lineage

    def covers(self, node: exp.Expr) -> bool:
        if type(node) is exp.Star:
            return not isinstance(node.parent, exp.Count | exp.Column)
        return type(node) in (exp.Columns, exp.PositionalColumn)

    def value(self, node: exp.Expr, scope: Scope) -> Field:
        inner = node.this if isinstance(node, exp.Columns) else node
        known = [(source, field) for source in scope.sources for field in source.fields]
        rests = [source.rest for source in scope.sources if source.rest]
        self._resolver.spend(len(known))
        if isinstance(inner, exp.Star):
            fields = [field for _, field in self.modified(inner, known, scope)]
        elif inner.is_string and _PLAIN_PATTERN.fullmatch(inner.name + "|"):
            pattern = re.compile(inner.name.replace(".*.*", ".*"), re.IGNORECASE)
            fields = [field for _, field in known if field.name is None or pattern.search(field.name)]
        else:
            fields = [*scope.everything(), *([self._resolver.value(inner, scope)] if inner is not node else [])]
        return blend(None, [*fields, *rests])._replace(whole_row=False)

    def modified(self, item: exp.Expr, covered: Star, scope: Scope) -> Star:
        """What a star stands for after its EXCLUDE, REPLACE and RENAME."""
        name = self._resolver.name
        star = item.this if isinstance(item, exp.Column) else item
        if any(star.args[key] for key in star.args.keys() - {"except_", "replace", "rename"}):
            raise unreadable()

        def means(column: exp.Expr, source: Source, field: Field) -> bool:
            if not isinstance(column, exp.Column):
                raise unreadable()
            table = column.args.get("table")
            return name(column.this) == field.name and (not table or name(table) == source.name)

        for column in star.args.get("except_") or ():
            covered = [pair for pair in covered if not means(column, *pair)]
        for alias in star.args.get("replace") or ():
            if not isinstance(alias, exp.Alias):
                raise unreadable()
            new = self._resolver.value(alias.this, scope)._replace(name=name(alias.args["alias"]))
            covered = [(source, new if field.name == new.name else field) for source, field in covered]
        renames = star.args.get("rename") or ()
        for position, (source, field) in enumerate(covered := list(covered)):
            for alias in renames:
                if means(alias.this, source, field):
                    covered[position] = source, field._replace(name=name(alias.args["alias"]))
        return covered

    def finish(self, query: Query) -> list[Field]:
        """Account for GROUP BY ALL, and return what stands for the select items that spread into several columns."""
        node = query.node
        group, order = node.args.get("group"), node.args.get("order")
        if group and group.args.get("all"):
            self._lineage.matched += [(output, output) for output in query.outputs]
            keys = [item.unalias() for item in node.expressions if not item.find(exp.AggFunc)]
            query.grouped += [(key, self._lineage.field_of(key) or Field(None)) for key in keys]
        if not any(self._spreads(part) for item in node.expressions for part in item.walk(prune=_is_query)):
            return []
        keys = [*(group.expressions if group else ()), *[item.this for item in (order.expressions if order else ())]]
        if node.args.get("distinct") or any(isinstance(key, exp.Literal) for key in keys):
            self._lineage.sorted += query.outputs  # a number can mean any of them
        return [blend(None, query.outputs)]

    def _spreads(self, node: exp.Expr) -> bool:
        if isinstance(node, exp.Explode):  # of a struct
            origin = self._lineage.origin_of(node.this)
            return bool(node.expressions) or origin is None or origin.column.kind != Kind.ARRAY
        return type(node) is exp.Columns or (self.covers(node) and not isinstance(node.parent, exp.Select))

    def prefixed(self, node: exp.Expr, outer: Scope) -> Shape:
        """DESCRIBE, SUMMARIZE or PIVOT of a query."""
        if not isinstance(node, exp.Describe | exp.Summarize | exp.Pivot):
            raise unreadable()
        shape = self._resolver.query(node.this, outer)
        if isinstance(node, exp.Describe):
            return Shape([], Field(None))
        scope = Scope(outer.dialect, outer.ctes, outer, [Source(None, node, shape.fields, rest=shape.rest)])
        return Shape([], self._reshaped(node, scope))

    def pivoted(self, node: exp.Expr, scope: Scope) -> Star:
        """A pivot takes the place of all the tables before it."""
        for pivot in node.args["pivots"]:
            alias = pivot.args.get("alias")
            name = self._resolver.name(alias.this) if alias and alias.this else None
            scope.sources[:] = [Source(name, pivot, [], rest=self._reshaped(pivot, scope))]
        return []

    def _reshaped(self, node: exp.Expr, scope: Scope) -> Field:
        parts = [part for part in node.iter_expressions() if part.arg_key not in ("this", "alias", "into", "with_")]
        used = [self._resolver.value(part, scope) for part in parts]
        if not node.args.get("group"):
            used += scope.everything()
            self._lineage.sorted += scope.everything()
        return blend(None, used)._replace(whole_row=False)

    def named_by_engine(self, scope: Scope) -> list[Field]:
        """What a name that is not known could mean: a subquery's column that has no name, or a repeated one."""
        return [
            field
            for source in scope.sources
            for field in (() if source.table else source.fields)
            if field.name is None or source.called(field.name) is not field
        ]


def _is_query(node: exp.Expr) -> bool:
    return isinstance(node, exp.Query)
