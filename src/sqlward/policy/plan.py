"""The verdict on one shape of statement, for one role."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from sqlward.catalog.model import TableKey
from sqlward.errors import STATEMENT_NOT_ALLOWED, Refusal
from sqlward.guard.statements import Read, check_read
from sqlward.policy.casts import check_casts
from sqlward.policy.masks import check_masks
from sqlward.policy.repairs import keep_names
from sqlward.policy.rewrite import rewrite
from sqlward.policy.ward import Grounds, Ward
from sqlward.sql.dialect import Shown
from sqlward.sql.lexer import at, without_literals
from sqlward.sql.lineage import Lineage
from sqlward.sql.parse import Text, read
from sqlward.sql.resolve import resolve
from sqlward.sql.shape import free_literals
from sqlward.sql.template import Piece, Slot, bind_edit, splice

if TYPE_CHECKING:
    from sqlward.policy.access import Access


@dataclass(eq=False, slots=True)
class Plan:
    lineage: Lineage  # of the first statement of this shape: the literals in `slots` differ from call to call
    template: Sequence[Piece | Slot]
    slots: Mapping[int, Slot]  # by where each literal starts
    names: frozenset[str]
    secured: tuple[TableKey, ...]
    tables: frozenset[str]
    fingerprint: str  # the statement without its literals
    own_limit: int | str | None  # its outermost LIMIT, or the name of the value bound there
    unscanned: frozenset[int]  # outputs that are not searched for secrets
    explain: str  # the words before it, if it is to be explained
    check_first: bool  # the catalog must be known to be current before it runs, not only after
    lists_schema: bool
    reusable: bool
    memo: dict[object, Any] = field(default_factory=dict)  # for what later stages work out once for a shape


def make_plan(statement: Read, values: Mapping[str, Any], parts: Sequence[str] | None, access: Access) -> Plan:
    """`parts` is the text as `shape.split` has it, or None where no literal may vary."""
    book, text = access.book, statement.text
    grounds = Grounds()
    lineage = resolve(text, statement.tree, access.table_in_sql)
    wards = {source: book.ward(source.table) for source in lineage.references if source.table}
    for ward in wards.values():
        grounds.add(ward.grounds)
    has_bodies = book.check_calls(text, lineage.resolved, grounds)
    if book.confined and text.dialect.rows_are_values:
        check_casts(statement, book.catalog.types)
    rests_on_values = check_masks(lineage, values)
    if text.explain:
        _check_explained(lineage, wards.values())

    edits = rewrite(lineage, wards, risky=has_bodies)
    if edits and text.dialect.columns_named_by_text and (aliases := list(keep_names(lineage, edits))):
        edits += aliases
        parts = None
    binds = [index for index, lexeme in enumerate(text.lexemes) if lexeme.kind == "bind" and lexeme.text[1:] in values]
    edits += [bind_edit(text, index, "statement") for index in binds]
    slots = free_literals(text, statement.tree, parts) if parts else {}
    lists_schema = book.confined and any(ward.table.system for ward in wards.values())
    return Plan(
        lineage=lineage,
        template=splice(text, edits, slots),
        slots=slots,
        names=frozenset(grounds.names),
        secured=tuple(sorted(grounds.secured)),
        tables=frozenset([book.catalog.label(ward.table.key) for ward in wards.values()]),
        fingerprint=text.explain + without_literals(text.lexemes, lineage.resolved),
        own_limit=_own_limit(statement),
        unscanned=frozenset(access.unscanned(lineage)),
        explain=text.explain,
        check_first=grounds.beyond_builtins or lists_schema,
        lists_schema=lists_schema,
        reusable=not rests_on_values,
    )


def plan_shown(text: Text, shown: Shown, access: Access) -> Plan:
    plan = make_plan(check_read(read(shown.judged, text.dialect)), {}, None, access)
    if len(plan.lineage.queries) > 1:  # no rule would be spliced into what is sent
        raise Refusal(STATEMENT_NOT_ALLOWED, "SHOW cannot hold a subquery.", "Query information_schema.", risk="medium")
    return replace(
        plan,
        template=[shown.sent or shown.judged],
        fingerprint=without_literals(text.lexemes),
        check_first=True,
        lists_schema=True,
        reusable=False,
    )


def _check_explained(lineage: Lineage, wards: Iterable[Ward]) -> None:
    has_condition = lineage.tree.find(exp.Where, exp.Having, exp.Join)
    if lineage.text.dialect.plans_read_rows and has_condition and any(ward.limits_rows for ward in wards):
        message = "This database looks keys up as it plans, so the plan of a condition would tell of hidden rows."
        raise Refusal(STATEMENT_NOT_ALLOWED, message, "get_table_schema shows the indexes.", risk="low")


def _own_limit(statement: Read) -> int | str | None:
    query = statement.tree
    while isinstance(query, exp.Subquery) and not query.args.get("limit"):
        query = query.this
    limit = query.args.get("limit")
    count = limit and (limit.args.get("expression") or limit.args.get("count"))
    if (
        isinstance(count, exp.Literal)
        and count.name.isdigit()
        and (index := statement.text.index_of(count)) is not None
    ):
        spelled = statement.text.lexemes[index].text
        return int(spelled[:18]) if spelled.isdigit() else None
    if isinstance(count, exp.Placeholder):
        lexemes = statement.text.lexemes
        after = [at(lexemes, index + 1) for index, lexeme in enumerate(lexemes) if lexeme.word == "limit"]
        return after[-1].text[1:] if after else None
    return None
