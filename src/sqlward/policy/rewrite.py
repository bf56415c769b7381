"""Replaces each reference to a ruled table by its stand-in."""

from collections.abc import Iterator, Mapping

from sqlglot import exp

from sqlward.policy.comparisons import Comparison, copyable
from sqlward.policy.ctes import rename_ctes
from sqlward.policy.hazards import Hazards
from sqlward.policy.reach import Reach
from sqlward.policy.repairs import drop_schemas, mend_query
from sqlward.policy.ward import Ward, stand_in
from sqlward.sql.lexer import at, closing
from sqlward.sql.lineage import Lineage, Source
from sqlward.sql.parse import Text, unreadable
from sqlward.sql.template import Copy, Edit, Piece


def hazards_of(lineage: Lineage, wards: Mapping[Source, Ward]) -> Hazards:
    return Hazards(
        lineage, lambda origin: origin.source in wards and origin.column.name in wards[origin.source].computed
    )


def rewrite(
    lineage: Lineage, wards: Mapping[Source, Ward], *, trusted: bool = False, risky: bool = False
) -> list[Edit]:
    """`trusted` text is a rule or a view: it reads unmasked values, and is going into another statement, whose CTEs
    must not capture its names. `risky` text calls something that can fail unseen."""
    text = lineage.text
    edits = list(rename_ctes(lineage, trusted))
    if not trusted and not any(ward.filters or ward.marked for ward in wards.values()):
        return edits
    reach = Reach(lineage)
    hazards = hazards_of(lineage, wards)
    fenced = any(ward.filters for ward in wards.values()) and (
        risky or text.dialect.always_fenced or any(ward.can_fail for ward in wards.values()) or hazards.any()
    )
    comparisons = copyable(lineage, hazards) if fenced and not text.dialect.always_fenced else {}
    replaced: dict[Source, list[str]] = {}
    for source in lineage.references:
        assert source.table
        ward = wards.get(source)
        columns = reach.columns(source, ward.table) if ward else []
        if ward and (ward.filters or not (trusted or ward.marked.isdisjoint(columns))):
            replaced[source] = columns
            edits += _replace(text, source, ward, columns, not trusted, comparisons.get(source, []), fenced)
        elif trusted and isinstance(source.node.this, exp.Identifier):
            edits.append(Edit(*text.span_of(source.node), [text.dialect.quoted(*source.table.key)]))
    if replaced:
        edits += drop_schemas(lineage, {source.name for source in replaced})
        for query in lineage.queries:
            edits += mend_query(lineage, query, replaced)
    return edits


def _replace(
    text: Text, source: Source, ward: Ward, columns: list[str], masked: bool, tests: list[Comparison], fenced: bool
) -> Iterator[Edit]:
    lexemes = text.lexemes
    if not isinstance(source.node.this, exp.Identifier):
        raise unreadable()
    first, name = text.span_of(source.node)
    before = [Copy(first - 1, first - 1)] if source.node.args.get("only") else []
    last = name + (at(lexemes, name + 1).word == "*")
    alias = source.node.args.get("alias")
    end = text.span_of(alias.this)[1] if alias else last
    end = closing(lexemes, end + 1) if alias and alias.columns else end
    after = [Copy(end + 1, stop)] if (stop := _suffix_end(text, end + 1)) > end else []
    form = stand_in(
        ward,
        text.dialect,
        columns,
        masked=masked,
        around=(before, after),
        comparisons=tests,
        fenced=fenced and ward.filters,
    )
    naming: list[Piece | Copy] = [" "] if alias else [" AS ", Copy(name, name), " "]
    yield Edit(first - len(before), last, [*form, *naming])
    yield from (Edit(*copy, [" "]) for copy in after)


def _suffix_end(text: Text, index: int) -> int:
    """The last lexeme of a sampling clause or an index hint that starts here."""
    words = [at(text.lexemes, index + step).word for step in (0, 1)]
    if words[0] == "tablesample" and not text.dialect.samples_subqueries:
        end = closing(text.lexemes, index + 2)
        return closing(text.lexemes, end + 2) if at(text.lexemes, end + 1).word == "repeatable" else end
    if words[0] in ("use", "force", "ignore") and words[1] in ("index", "key"):
        opener = next((n for n in range(index, len(text.lexemes)) if text.lexemes[n].word == "("), index)
        return _suffix_end(text, closing(text.lexemes, opener) + 1)
    return index + {("indexed", "by"): 2, ("not", "indexed"): 1}.get((words[0], words[1]), -1)
