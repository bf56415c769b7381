"""`integer_division`: the engine drops the fraction of a ratio of whole numbers."""

from collections.abc import Iterator
from itertools import islice

from sqlglot import exp

from sqlward.advice.notes.model import Doubt, certain
from sqlward.advice.reading import Attribute, Reading, bare
from sqlward.catalog.model import Kind

_SUMS_WIDEN_TO_DECIMAL = frozenset({"postgres"})  # the grammars in which a sum of 64-bit integers is a decimal
_NARROW, _WIDE = 1, 2
_COUNTING = (exp.Count, exp.CountIf, exp.RowNumber, exp.Rank, exp.DenseRank)
_SAME_AS_ARGUMENT = (exp.Min, exp.Max, exp.Abs, exp.Neg, exp.Nullif, exp.Window, exp.Filter, exp.Lag, exp.Lead)
_SAME_AS_ALL = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Coalesce, exp.Greatest, exp.Least, exp.Distinct)
_DEEPEST = 60
_MOST_RATIOS = 30


def doubts(reading: Reading) -> Iterator[Doubt]:
    widths = _Widths(reading)
    for ratio in islice(reading.lineage.tree.find_all(exp.Div), _MOST_RATIOS):
        if ratio.args.get("typed") and widths.of(ratio) and not _is_meant(ratio, reading):
            shown = f"{_shown(ratio.this, reading)} / {_shown(ratio.expression, reading)}"
            message = f"{shown} divides whole numbers, so the fraction is dropped. Multiply by 1.0 before dividing."
            yield certain("integer_division", message)


def _is_meant(ratio: exp.Div, reading: Reading) -> bool:
    """Rounding down, buckets such as `year / 10 * 10`, and positions such as `(n + 1) / 2`."""
    holder = ratio.parent
    while isinstance(holder, exp.Paren):
        holder = holder.parent
    if isinstance(holder, exp.Floor | exp.Mod | exp.Limit | exp.Offset | exp.Bracket | exp.DPipe):
        return True
    if isinstance(holder, exp.Cast) and holder.to.is_type(*exp.DataType.INTEGER_TYPES):
        return True
    dividend, divisor = bare(ratio.this), bare(ratio.expression)
    if isinstance(holder, exp.Mul) and divisor in (bare(holder.this), bare(holder.expression)):
        return True
    if any(bare(rest.expression) == divisor for rest in reading.lineage.tree.find_all(exp.Mod)):
        return True
    if not isinstance(divisor, exp.Literal):
        return False
    is_shifted = isinstance(dividend, exp.Add | exp.Sub) and bare(dividend.expression).is_int
    if divisor.name == "1" or is_shifted or isinstance(holder, exp.Add | exp.EQ | exp.In):
        return True
    query = reading.query_of(ratio)
    is_bucket = query and query.node.args.get("group") and not (dividend.find(exp.AggFunc) or _in_aggregate(ratio))
    return bool(is_bucket or ratio.find_ancestor(exp.Window))


def _in_aggregate(node: exp.Expr) -> bool:
    return isinstance(node.find_ancestor(exp.AggFunc, exp.Select), exp.AggFunc)


class _Widths:
    """Whether an expression is surely a whole number, and how wide; else 0."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._known: dict[int, int] = {}

    def of(self, node: exp.Expr, depth: int = 0) -> int:
        if id(node) not in self._known:
            self._known[id(node)] = self._work_out(bare(node), depth) if depth <= _DEEPEST else 0
        return self._known[id(node)]

    def _work_out(self, node: exp.Expr, depth: int) -> int:
        reading = self._reading

        def widest(*parts: exp.Expr | None) -> int:
            widths = [self.of(part, depth + 1) for part in parts if part and not isinstance(part, exp.Null)]
            return max(widths) if widths and all(widths) else 0

        if isinstance(node, exp.Literal):  # the tree's own text for a number such as 1e2 is a stand-in
            index = reading.lineage.text.index_of(node)
            return _NARROW if index is not None and reading.lexemes[index].text.isdigit() else 0
        if isinstance(node, exp.Column):
            return self._of_column(reading.attribute(node), depth)
        if isinstance(node, exp.Cast):
            return (_WIDE if node.to.is_type("bigint") else _NARROW) * node.to.is_type(*exp.DataType.INTEGER_TYPES)
        if isinstance(node, _COUNTING):
            return _WIDE
        if isinstance(node, exp.Length | exp.Predicate):
            return _NARROW
        if isinstance(node, exp.Sum):
            width = widest(node.this)
            return 0 if not width or (width == _WIDE and reading.dialect.sqlglot in _SUMS_WIDEN_TO_DECIMAL) else _WIDE
        if isinstance(node, exp.Case):
            return widest(*(branch.args.get("true") for branch in node.args["ifs"]), node.args.get("default"))
        if isinstance(node, exp.If):
            return widest(node.args.get("true"), node.args.get("false"))
        if isinstance(node, exp.Select):
            return widest(node.expressions[0])
        if isinstance(node, (*_SAME_AS_ARGUMENT, exp.Subquery)):
            return widest(node.this, *(node.expressions if isinstance(node, exp.Min | exp.Max) else ()))
        return widest(*node.iter_expressions()) if isinstance(node, _SAME_AS_ALL) else 0

    def _of_column(self, attribute: Attribute | None, depth: int) -> int:
        if attribute is None or depth > _DEEPEST:
            return 0
        source, name = attribute
        if source.table:
            origin = (field := source.called(name)) and field.origin
            if not origin or origin.column.kind is not Kind.INTEGER:
                return 0
            return _WIDE if origin.column.type.lower() in ("bigint", "int8") else _NARROW
        if not (output := self._reading.output_behind(attribute)):
            return 0
        if output.node:
            return self.of(output.node, depth + 1)
        return self._of_column(next(iter(output.inputs)), depth + 1)


def _shown(node: exp.Expr, reading: Reading) -> str:
    """Without the literals that are another call's."""
    node = bare(node)
    if isinstance(node, exp.Column):
        return reading.spelled(node)
    if isinstance(node, exp.Literal):
        return node.name
    if isinstance(node, exp.Nullif | exp.Coalesce | exp.Window | exp.Filter):
        return _shown(node.this, reading)
    if isinstance(node, exp.AggFunc):
        is_simple = isinstance(node.this, exp.Column | exp.Star)
        return f"{node.sql_name()}({reading.spelled(node.this) if is_simple else '…'})"
    return "(…)"
