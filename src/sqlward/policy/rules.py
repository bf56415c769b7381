"""A row rule's text, made into a condition that can stand in any statement."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sqlglot import exp

from sqlward.errors import Refusal
from sqlward.guard.statements import check_read
from sqlward.policy.names import Misfit
from sqlward.policy.rewrite import rewrite
from sqlward.policy.ward import Ward
from sqlward.sql.lexer import at, closing
from sqlward.sql.lineage import Lineage, Source
from sqlward.sql.parse import Text, read
from sqlward.sql.template import Bind, Edit, Pieces, bind_edit, fixed

if TYPE_CHECKING:
    from sqlward.policy.rulebook import Rulebook

_AFTER_OPERAND = frozenset({"and", "or", ")", "then"})


def compile_rule(rule: str, ward: Ward, book: Rulebook) -> Pieces:
    table, dialect = ward.table, book.dialect
    try:
        text = read(f"SELECT 1 FROM {dialect.quoted(*table.key)} WHERE ({rule.rstrip().rstrip(';')}\n)", dialect)
        binds = {lexeme.text[1:] for lexeme in text.lexemes if lexeme.kind == "bind"}
        lineage = book.resolve_whole(check_read(text, binds))
        calls = book.functions(confined=False).check(text, lineage.resolved)
    except Refusal as refusal:
        raise Misfit(f"The row rule for {table.name} cannot be used: {refusal.message} {refusal.hint}") from None
    opening = next(index for index, lexeme in enumerate(text.lexemes) if lexeme.word == "(")
    if closing(text.lexemes, opening) != len(text.lexemes) - 1:
        raise Misfit(f"The row rule for {table.name} has unbalanced parentheses.")
    if lineage.unknown:
        missing = lineage.unknown[0].sql()
        raise Misfit(f"The row rule for {table.name} names a column that does not exist: {missing}.")
    own = lineage.queries[-1].sources[0]
    lineage.references.remove(own)
    others = {source: book.ward(source.table) for source in lineage.references if source.table}
    # As in PostgreSQL's policies, a table that a rule reads is under its own rule. Under NOT, that would widen.
    ruled = {source: other for source, other in others.items() if not other.refusal and _is_positive(source.node)}
    if any(lexeme.word == "xor" for lexeme in text.lexemes):  # which the parser was given as OR
        ruled = {}
    ward.grounds.names |= calls.names
    for other in others.values():
        ward.grounds.add(other.grounds)
    edits = [Edit(0, opening - 1, []), *_own_columns(lineage, own), *_attributes(text)]
    return fixed(text, [*edits, *rewrite(lineage, ruled, trusted=True)])


def _is_positive(node: exp.Expr) -> bool:
    """Whether fewer rows in this table can only make the rule hold less often."""
    keeps = (exp.Select, exp.From, exp.Where, exp.Subquery, exp.Paren, exp.And, exp.Or, exp.Union, exp.CTE, exp.With)
    ancestor = node.parent
    while ancestor:
        if isinstance(ancestor, exp.Select) and any(join.side for join in ancestor.args.get("joins") or ()):
            return False
        if not isinstance(ancestor, (*keeps, exp.Join, exp.In, exp.Exists, exp.Any, exp.EQ)):
            return False
        ancestor = ancestor.parent
    return node.find_ancestor(exp.CTE) is None


def _own_columns(lineage: Lineage, own: Source) -> Iterator[Edit]:
    for node, field in lineage.values.values():
        if isinstance(node, exp.Column) and field in own.fields and field.origin:
            yield Edit(*lineage.text.span_of(node), [Bind("row", field.origin.column.name)])


def _attributes(text: Text) -> Iterator[Edit]:
    """An attribute may be a list, so every test for equality with one becomes an IN."""
    for index, lexeme in enumerate(text.lexemes):
        if lexeme.kind != "bind":
            continue
        listed: Pieces = [Bind("caller", lexeme.text[1:], takes_list=True), ")"]
        before = [at(text.lexemes, index - step).word for step in (3, 2, 1)]
        after = at(text.lexemes, index + 1).word
        ends = after in _AFTER_OPERAND or after in ("group", "order", "limit", "union")
        if before[2] in ("=", "==", "in") and ends:
            yield Edit(index - 1, index, [" IN (", *listed])
        elif before[2] in ("<>", "!=") and ends:
            yield Edit(index - 1, index, [" NOT IN (", *listed])
        elif before == ["=", "any", "("] and after == ")":
            yield Edit(index - 3, index + 1, [" IN (", *listed])
        else:
            yield bind_edit(text, index, "caller")
