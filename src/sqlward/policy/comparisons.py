"""The caller's comparisons that can be copied inside a fence, so that an index still serves them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sqlglot import exp

from sqlward.catalog.model import Kind
from sqlward.policy.hazards import COMPARISONS, Hazards, is_constant, is_safe_pattern
from sqlward.sql.lexer import at
from sqlward.sql.lineage import Lineage, Origin, Query, Source
from sqlward.sql.outline import CLAUSES
from sqlward.sql.parse import Text
from sqlward.sql.selects import conjuncts
from sqlward.sql.shape import is_plain_cast
from sqlward.sql.template import Copy, Piece

Comparison = Sequence[Piece | Copy]

_CLOCK_ARITHMETIC = (
    *(exp.Add, exp.Sub, exp.Mul, exp.Neg, exp.Paren, exp.Interval, exp.Var, exp.Literal, exp.Placeholder, exp.DataType),
    *(exp.CurrentDate, exp.CurrentTimestamp, exp.TimestampTrunc, exp.DateTrunc, exp.Date, exp.Datetime),
)
_MOST_RANGE_ENDS = 16
_ORDERED = (Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ, Kind.INTEGER)


def copyable(lineage: Lineage, hazards: Hazards) -> dict[Source, list[Comparison]]:
    """Each is false for NULL and must hold of every row of its SELECT, so it is sound on either side of any join."""
    found: dict[Source, list[Comparison]] = defaultdict(list)
    for query in lineage.queries if not _has_twin_aliases(lineage) else ():
        where = conjuncts(query.node.args.get("where"))
        equal = _equal_columns(lineage, query, where)
        for conjunct in where:
            if isinstance(conjunct, exp.Or) and (ranged := _ranged_column(lineage, conjunct, hazards)):
                if ranged.source in query.sources:
                    found[ranged.source].append(list(_copy_of_ranges(lineage.text, conjunct, ranged)))
                continue
            if not (isinstance(conjunct, COMPARISONS) or is_safe_pattern(conjunct)):
                continue
            column = next(
                (part for part in (conjunct.this, conjunct.args.get("expression")) if type(part) is exp.Column), None
            )
            origin = lineage.origin_of(column) if column else None
            if column is None or origin is None or origin.source not in query.sources:
                continue
            if origin.column.mask or not hazards.is_steady(lineage.field_of(column)):
                continue
            for target in (origin, *(equal[origin] if isinstance(conjunct, exp.EQ | exp.In) else ())):
                if hazards.is_steady(next(f for f in target.source.fields if f.origin is target)):
                    found[target.source] += _copies(lineage.text, conjunct, column, target)
    return found


def _has_twin_aliases(lineage: Lineage) -> bool:
    """Whether two sources differ only in letter case, which the lineage does not tell apart and the engine does."""
    if not lineage.text.dialect.table_names_keep_case:
        return False
    spelled = {source.node.alias_or_name for query in lineage.queries for source in query.sources}
    return len(spelled) > len({name.lower() for name in spelled})


def _ranged_column(lineage: Lineage, either: exp.Or, hazards: Hazards) -> Origin | None:
    """The column, where every branch only compares that one with constants."""
    origins = []
    for node in either.walk(prune=lambda node: not isinstance(node, exp.And | exp.Or)):
        if isinstance(node, exp.And | exp.Or):
            continue
        is_simple = isinstance(node, exp.EQ | exp.LT | exp.LTE | exp.GT | exp.GTE) and type(node.this) is exp.Column
        if not (is_simple and is_constant(node.expression) and hazards.is_steady(lineage.field_of(node.this))):
            return None
        origins.append(lineage.origin_of(node.this))
    first = origins[0]
    is_one = len(origins) <= _MOST_RANGE_ENDS and all(origin is first for origin in origins)
    return first if is_one and first and first.source.table and not first.column.mask else None


def _copy_of_ranges(text: Text, node: exp.Expr, target: Origin) -> Iterator[Piece | Copy]:
    if isinstance(node, exp.And | exp.Or):
        yield "("
        yield from _copy_of_ranges(text, node.this, target)
        yield f" {node.key.upper()} "
        yield from _copy_of_ranges(text, node.expression, target)
        yield ")"
    else:
        yield from next(_copies(text, node, node.this, target))


def _equal_columns(lineage: Lineage, query: Query, where: list[exp.Expr]) -> dict[Origin, list[Origin]]:
    """Columns of one exact type that inner joins make equal."""
    equal: dict[Origin, list[Origin]] = defaultdict(list)
    joins = query.node.args.get("joins") or []
    inner = [] if any(join.side for join in joins) else [c for join in joins for c in conjuncts(join.args.get("on"))]
    for conjunct in (*where, *inner):
        if isinstance(conjunct, exp.EQ) and type(conjunct.left) is type(conjunct.right) is exp.Column:
            left, right = lineage.origin_of(conjunct.left), lineage.origin_of(conjunct.right)
            if left and right and left.source in query.sources and right.source in query.sources:
                kinds = {left.column.kind, right.column.kind}
                if kinds in ({Kind.INTEGER}, {Kind.UUID}):
                    equal[left].append(right)
                    equal[right].append(left)
    return equal


def _copies(text: Text, conjunct: exp.Expr, column: exp.Expr, target: Origin) -> Iterator[Comparison]:
    assert target.source.table
    name = text.dialect.quoted(target.source.table.name, target.column.name)
    first, last = text.span_of(column)
    operands = [part for part in conjunct.iter_expressions() if part is not column]
    if column is not conjunct.this:
        if type(conjunct.this) is exp.Literal and text.index_of(conjunct.this) == first - 2:
            yield [Copy(first - 2, first - 1), " ", name]
        return
    end = _operand_end(text, last + 1)
    spans = [(last + 2, end)]
    if isinstance(conjunct, exp.Between):
        spans.append((end + 2, _operand_end(text, end + 2)))
    if not all(map(is_constant, operands)):
        is_ordered = target.column.kind in _ORDERED or not text.dialect.comparisons_can_fail
        if (
            isinstance(conjunct, exp.In)
            or conjunct.args.get("symmetric")
            or not is_ordered
            or not all(map(_reads_clock, operands))
        ):
            return
        # With no column in it, this is tested once and first, so that any error comes whatever the rows are.
        for span in spans:
            yield ["(", Copy(*span), ") IS NOT NULL"]
    yield [name, " ", Copy(last + 1, spans[-1][1])]


def _reads_clock(operand: exp.Expr) -> bool:
    return all(
        isinstance(node, _CLOCK_ARITHMETIC)
        or is_plain_cast(node)
        or (type(node), node.name.lower()) == (exp.Anonymous, "datetime")
        for node in operand.walk()
    )


def _operand_end(text: Text, index: int) -> int:
    depth = 0
    while index < len(text.lexemes):
        word = at(text.lexemes, index).word
        if not depth and (word in ("and", "or", "xor", "&", "|", ")") or word in CLAUSES):
            break
        depth += (word == "(") - (word == ")")
        index += 1
    return index - 1
