"""Whether a statement could raise an error while the engine still has a hidden row in hand.

An engine tests conditions in the order it likes. An error that depends on a hidden row would reveal it, even when it
is raised on another table, so one such expression anywhere fences every ruled table of the statement.
"""

from collections.abc import Callable, Iterator

from sqlglot import exp

from sqlward.catalog.model import Kind
from sqlward.sql.lineage import Field, Lineage, Origin
from sqlward.sql.shape import LONGEST_LITERAL, is_plain_cast

COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between, exp.In)
_AGGREGATES = (exp.Count, exp.Sum, exp.Avg, exp.Min, exp.Max)
_MAY_COME_EARLY = (exp.Query, exp.Window, exp.Order, exp.Distinct)
_NEVER_FAIL = frozenset(
    {
        *(exp.Select, exp.Union, exp.Intersect, exp.Except, exp.Subquery, exp.With, exp.CTE, exp.From, exp.Join),
        *(exp.Where, exp.Group, exp.Having, exp.Order, exp.Ordered, exp.Distinct, exp.LimitOptions, exp.Lateral),
        *(exp.Table, exp.TableAlias, exp.Alias, exp.Identifier, exp.Star, exp.Paren, exp.And, exp.Or, exp.Not),
        *(exp.Exists, exp.Is, exp.CurrentDate, exp.CurrentTimestamp, exp.Lower, exp.Upper, *_AGGREGATES),
    }
)
# Comparing within a family converts nothing that could overflow.
_FAMILIES = {
    **dict.fromkeys([Kind.INTEGER, Kind.DECIMAL], "number"),
    **dict.fromkeys([Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ], "moment"),
    **{kind: kind.value for kind in (Kind.FLOAT, Kind.BOOLEAN, Kind.TEXT, Kind.TIME, Kind.UUID, Kind.BINARY)},
}


def is_constant(node: exp.Expr) -> bool:
    """A value that is settled before any row is read."""
    if isinstance(node, exp.Neg):
        return isinstance(node.this, exp.Literal) and node.this.is_number
    if isinstance(node, exp.Cast):
        return is_plain_cast(node) and not node.to.is_type(*exp.DataType.REAL_TYPES) and type(node.this) is exp.Literal
    return isinstance(node, exp.Literal | exp.Null | exp.Boolean | exp.Placeholder)


def is_safe_pattern(node: exp.Expr) -> bool:
    """LIKE fails part-way through a match on a trailing escape, and on a very long pattern."""
    pattern = node.args.get("expression")
    is_like = isinstance(node, exp.Like | exp.ILike) and isinstance(pattern, exp.Literal)
    return is_like and not {"\\", "?"} & set(node.expression.name) and len(node.expression.name) <= LONGEST_LITERAL


class Hazards:
    def __init__(self, lineage: Lineage, is_computed: Callable[[Origin], bool]) -> None:
        self._lineage = lineage
        self._is_computed = is_computed

    def any(self) -> bool:
        lineage = self._lineage
        if lineage.recursive or not all(self._comparable([left, right]) for left, right in lineage.matched):
            return True
        if any(self._is_computed(origin) for field in lineage.sorted for origin in field.origins):
            return True
        if lineage.text.dialect.plans_read_rows and any(_reads_beside_total(query.node) for query in lineage.queries):
            return True
        pending = list(self._early_parts())
        while pending:
            node = pending.pop()
            if is_constant(node):
                continue
            if not self._is_safe(node):
                return True
            pending += () if isinstance(node, exp.Column) else node.iter_expressions()
        return False

    def is_steady(self, field: Field | None) -> bool:
        """Whether reading this value and comparing it with a constant cannot fail."""
        return field is not None and self._comparable([field]) and not any(map(self._is_computed, field.origins))

    def _early_parts(self) -> Iterator[exp.Expr]:
        """All but what the outermost SELECT computes from rows that have already passed."""
        lineage, root = self._lineage, self._lineage.tree
        if not isinstance(root, exp.Select):
            yield root
            return
        named = [*lineage.sorted, *[field for _, field in lineage.queries[-1].grouped]]
        named += [field for node, field in lineage.values.values() if isinstance(node, exp.Column)]
        outputs_come_last = not root.args.get("distinct") and all(field.plain for field in named)
        for part in root.iter_expressions():
            items = list(part.iter_expressions()) if part.arg_key in ("order", "having") else [part]
            for item in items:
                if (part.arg_key == "expressions" and outputs_come_last) or _follows_grouping(item, root):
                    for node in item.walk(prune=lambda node: isinstance(node, _MAY_COME_EARLY)):
                        yield from _keys_of(node) if isinstance(node, _MAY_COME_EARLY) else ()
                else:
                    yield item

    def _is_safe(self, node: exp.Expr) -> bool:
        lineage = self._lineage
        if isinstance(node, exp.Column):
            return node.is_star or self.is_steady(lineage.sort_keys.get(id(node)) or lineage.field_of(node))
        if isinstance(node, exp.Limit | exp.Offset | exp.Fetch):
            counts = [part for part in node.iter_expressions() if not isinstance(part, exp.LimitOptions)]
            return all(map(_is_count, counts))
        if isinstance(node, COMPARISONS):
            operands = [part for part in node.iter_expressions() if not is_constant(part)]
            return len(operands) < 2 or self._comparable([lineage.field_of(operand) for operand in operands])
        if isinstance(node, exp.Subquery) and id(node) in lineage.values and node.arg_key != "query":
            return _is_total(node.unnest())  # as a value, it fails when it has a second row
        return type(node) in _NEVER_FAIL or is_safe_pattern(node)

    def _comparable(self, fields: list[Field | None]) -> bool:
        if not self._lineage.text.dialect.comparisons_can_fail:
            return True
        if any(field is None or not field.plain for field in fields):
            return len(fields) == 1
        families = {_FAMILIES.get(origin.column.kind) for field in fields if field for origin in field.carried}
        return len(families) == 1 and None not in families


def _keys_of(node: exp.Expr) -> Iterator[exp.Expr]:
    """An engine may sort early, and so compute a sort key early."""
    if isinstance(node, exp.Window):
        yield from node.args.get("partition_by") or ()
        yield from filter(None, [node.args.get("order")])
        yield from node.find_all(exp.Select)
    else:
        yield node.unnest() if isinstance(node, exp.Subquery) else node


def _follows_grouping(item: exp.Expr, root: exp.Select) -> bool:
    if item.arg_key not in ("expressions", "this") or isinstance(item.unnest(), exp.Connector | exp.Not | exp.Between):
        return False
    return any(not found.expressions and found.parent_select is root for found in item.find_all(*_AGGREGATES))


def _reads_beside_total(select: exp.Select) -> bool:
    """Whether a query may give a total, even of no rows, and also has a window, or a column outside aggregates.

    An engine that looked a row up as it planned can show that row's values there, although the rule then failed it.
    """
    parts = [
        part for part in select.iter_expressions() if part.arg_key in ("expressions", "having", "order", "windows")
    ]
    if select.args.get("group") or not any(map(_may_total, (node for part in parts for node in part.walk()))):
        return False

    def is_total(node: exp.Expr) -> bool:
        return (
            isinstance(node, _AGGREGATES) and not isinstance(node.parent, exp.Window) and node.parent_select is select
        )

    beside = (node for part in parts for node in part.walk(prune=is_total))
    return any(isinstance(node, exp.Column | exp.Star | exp.Window) for node in beside)


def _may_total(node: exp.Expr) -> bool:
    return isinstance(node, exp.AggFunc | exp.Anonymous | exp.Having) or node.key.endswith("agg")


def _is_count(node: exp.Expr) -> bool:
    return type(node) is exp.Placeholder or (type(node) is exp.Literal and node.name.isdigit() and len(node.name) < 19)


def _is_total(query: exp.Expr) -> bool:
    """Whether a query has just one row, because it aggregates its own rows."""
    if not isinstance(query, exp.Select) or query.args.get("group") or not query.args.get("from_"):
        return False
    return all(type(item.unalias()) is exp.Count and item.unalias().this.is_star for item in query.expressions)
