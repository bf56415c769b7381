"""How a view inherits the masks and row rules of the tables that it reads."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from sqlglot import exp

from sqlward.errors import TABLE_NOT_ALLOWED, UNKNOWN_TABLE, Refusal
from sqlward.guard.statements import check_read
from sqlward.policy.reach import has_star, names_in
from sqlward.policy.rewrite import hazards_of, rewrite
from sqlward.policy.secrets import is_secret_name
from sqlward.policy.ward import Ward, columns_of, is_column
from sqlward.sql.lexer import at, lex, unquoted
from sqlward.sql.lineage import Field, Lineage, Source
from sqlward.sql.parse import Text, read
from sqlward.sql.template import Pieces, fixed

if TYPE_CHECKING:
    from sqlward.policy.rulebook import Rulebook


def inherit_through_view(ward: Ward, book: Rulebook) -> None:
    table = ward.table
    definition = table.definition or ""
    try:
        lineage = book.resolve_whole(check_read(read(definition, book.dialect)), marked=True, view=table)
    except Refusal as refusal:
        is_beyond = refusal.code == UNKNOWN_TABLE and book.dialect.view_schema != "path"
        if is_beyond and (book.limits_any_rows or book.marks_any_column):
            _refuse_unless_ruled(ward, book, rows=book.limits_any_rows)
        _inherit_by_names(ward, book, Text(definition, book.dialect, lex(definition, book.dialect)))
        return
    bases = {source: book.ward(source.table) for source in lineage.references if source.table}
    if not lineage.complete or len(lineage.outputs) != len(table.columns) or _overlooks_marks(lineage, bases):
        _inherit_by_names(ward, book, lineage.text)
        return
    _adopt(ward, book, lineage.text, list(bases.values()), lineage.resolved)
    hazards = hazards_of(lineage, bases)
    ward.can_fail = table.kind == "view" and (hazards.any() or any(base.can_fail for base in bases.values()))
    for column, output in zip(table.columns, lineage.outputs, strict=True):
        if table.kind == "view" and not (output.plain and hazards.is_steady(output)):
            ward.computed.add(column.name)
        _inherit_marks(ward, column.name, output, bases)
    if _chooses_rows_by_marks(lineage, bases):
        _refuse_unless_ruled(ward, book, rows=False)
    ruled = {source: base for source, base in bases.items() if base.limits_rows}
    if not ruled:
        return
    if table.kind == "view" and (ward.grounds.secured or all(base.table.granted for base in bases.values())):
        ward.body = fixed(lineage.text, rewrite(lineage, bases, trusted=True))
    elif not ward.grounds.secured and (conditions := _on_outputs(ward, lineage, ruled)):
        ward.conditions += conditions
    else:
        _refuse_unless_ruled(ward, book, rows=True)


def guard_opaque_view(ward: Ward, book: Rulebook) -> None:
    """For a view whose definition the login may not see: any table might be read."""
    ward.can_fail = True
    ward.computed.update(column.name for column in ward.table.columns)
    if book.limits_any_rows or book.marks_any_column:
        _refuse_unless_ruled(ward, book, rows=book.limits_any_rows)
    if refusal := ward.refusal:
        refusal.hint = f"The database login may not see its definition (SHOW VIEW). {refusal.hint}"


def _adopt(ward: Ward, book: Rulebook, text: Text, bases: list[Ward], columns: set[int]) -> None:
    """What a view takes over from its definition, whether or not that can be followed."""
    for base in bases:
        ward.grounds.add(base.grounds)
        ward.reads_ruled |= base.limits_rows or bool(base.marked) or not book.allows(base.table)
        if base.refusal or (base.table.system and book.confined):
            _refuse_unless_ruled(ward, book, rows=True)
    if _reads_unseen_secret(text, bases):
        _refuse_unless_ruled(ward, book, rows=False)
    if ward.table.kind == "view":  # the others hold stored rows, and call nothing when read
        try:
            book.check_calls(text, columns, ward.grounds, in_view=True)
        except Refusal as refusal:
            message = f"The view {ward.table.name} calls a function that is refused. {refusal.message}"
            ward.refusal = Refusal(refusal.code, message, refusal.hint, risk=refusal.risk)


def _reads_unseen_secret(text: Text, bases: list[Ward]) -> bool:
    """Whether a secret that the catalog lacks, as the login has no grant on it, goes on under a plain name."""
    known = {name.lower() for base in bases for name in (base.table.name, *[c.name for c in base.table.columns])}
    lexemes = text.lexemes
    return any(
        at(lexemes, index - 1).word == "."
        and at(lexemes, index + 1).word not in (".", "(")
        and lexeme.start not in text.outline.tables
        and lexeme.name.lower() not in known
        and is_secret_name(lexeme.name)
        and not (at(lexemes, index + 1).word == "as" and is_secret_name(at(lexemes, index + 2).name))
        for index, lexeme in enumerate(lexemes)
    )


def _inherit_by_names(ward: Ward, book: Rulebook, text: Text) -> None:
    """For a definition that cannot be followed: any table that it names might be read."""
    names = names_in(text)
    is_module = ward.table.kind == "virtual table"
    if is_module:
        names = names.union([unquoted(lexeme.text).lower() for lexeme in text.lexemes if lexeme.kind == "string"])
    named = [table for name in names for table in book.names.called(name) if table is not ward.table]
    in_from = {lexeme.name for lexeme in text.lexemes if lexeme.start in text.outline.tables}
    bases = [book.ward(table) for table in named if not table.system or table.name in in_from]
    _adopt(ward, book, text, bases, {lexeme.start for lexeme in text.lexemes})
    ward.can_fail = True
    for base in bases:
        takes_all = has_star(text) or base.table.kind == "virtual table" or "natural" in names
        if base.limits_rows:
            _refuse_unless_ruled(ward, book, rows=True)
        elif any(takes_all or book.dialect.fold(column) in names for column in base.marked):
            _refuse_unless_ruled(ward, book, rows=False)


def _overlooks_marks(lineage: Lineage, bases: Mapping[Source, Ward]) -> bool:
    """Whether a masked or hidden value could reach an output by a way that the lineage does not show."""
    marked = {lineage.text.dialect.fold(column) for base in bases.values() for column in base.marked}
    if not marked:
        return False
    parsed = {node.meta.get("start") for node in lineage.tree.find_all(exp.Identifier)}
    if any(lexeme.name in marked and lexeme.start not in parsed for lexeme in lineage.text.lexemes):
        return True
    if lineage.unknown and (lineage.text.dialect.unnamed_columns or lineage.text.dialect.has_structs):
        return True  # the engine has more ways to name a column than the lineage follows
    is_used = has_star(lineage.text) or not marked.isdisjoint(names_in(lineage.text))
    return is_used and (lineage.recursive or any(node.name.lower() in marked for node in lineage.unknown))


def _inherit_marks(ward: Ward, column: str, output: Field, bases: Mapping[Source, Ward]) -> None:
    for origin in output.origins:
        base, name = bases[origin.source], origin.column.name
        if name in base.by_role:
            ward.by_role.add(column)
        elif column in ward.unmasked or column in ward.by_role:
            continue  # the config speaks of this very column, and so outranks a guess from a name
        if name in base.hidden:
            ward.hidden.add(column)
        elif name in base.masks:
            keeps_kind = output.plain and all(other.column.mask for other in output.carried)
            ward.mask(column, base.masks[name] if keeps_kind else "redact")
    if output.origin and is_secret_name(output.origin.column.name) and not output.origin.column.mask:
        ward.unmasked.add(column)


def _chooses_rows_by_marks(lineage: Lineage, bases: Mapping[Source, Ward]) -> bool:
    """Whether a column that the role masks or hides decides which rows the view has."""
    is_cut = lineage.tree.find(exp.Limit, exp.Offset, exp.Fetch) is not None
    clauses = ("where", "having", "joins", *(["order"] if is_cut else []))
    deciding = [field for node, field in lineage.values.values() if _clause_of(node) in clauses]
    deciding += lineage.sorted if is_cut else []
    equated = [field for query in lineage.queries for _, field in query.grouped]
    equated += [field for pair in lineage.matched for field in pair]
    origins = [origin for field in deciding for origin in field.origins]
    origins += [origin for field in equated for origin in field.origins if origin.column.mask != "hash"]
    return any(origin.column.name in bases[origin.source].by_role for origin in origins)


def _clause_of(node: exp.Expr) -> str | None:
    while node.parent and not isinstance(node.parent, exp.Select):
        node = node.parent
    return node.arg_key


def _on_outputs(ward: Ward, lineage: Lineage, ruled: Mapping[Source, Ward]) -> list[Pieces] | None:
    """The rules as conditions on the view's own columns, where that gives the same rows as ruling its tables."""
    select = lineage.tree
    if not isinstance(select, exp.Select) or select.find(exp.Window, exp.Limit, exp.Offset, exp.Fetch):
        return None
    query = lineage.queries[-1]
    joins = select.args.get("joins") or []
    distinct = select.args.get("distinct")
    if any(join.side in ("RIGHT", "FULL") for join in joins) or (distinct and distinct.args.get("on")):
        return None
    if select.find(exp.Rollup, exp.Cube, exp.GroupingSets):
        return None
    grouped = {field.origin for _, field in query.grouped}
    aggregates = bool(grouped or select.find(exp.AggFunc, exp.Anonymous, exp.Having))
    conditions: list[Pieces] = []
    for source, base in ruled.items():
        place = source.node.parent
        if base.body or source not in query.sources or (isinstance(place, exp.Join) and place.side):
            return None
        if source.node.find_ancestor(exp.Join) not in (None, place):
            return None
        shown = {
            origin.column.name: column.name
            for column, output in zip(ward.table.columns, lineage.outputs, strict=True)
            if (origin := output.origin) and origin.source is source and (not aggregates or origin in grouped)
        }
        for condition in base.conditions:
            if not columns_of(condition) or not columns_of(condition) <= shown.keys():
                return None
            conditions.append(
                [piece._replace(name=shown[piece.name]) if is_column(piece) else piece for piece in condition]
            )
    return conditions


def _refuse_unless_ruled(ward: Ward, book: Rulebook, rows: bool) -> None:
    table = ward.table
    if book.has_own_rule(table, rows):
        ward.grounds.secured.clear()
        return
    name = book.catalog.label(table.key)
    if rows or book.confined:
        hint = f"An administrator can give it a rule of its own in the role: `rows: {{{name}: <condition>}}`."
    else:
        hint = f"If it shows no secret, an administrator can say so: `unmask: [{name}.*]`."
    message = f"{name} reads data under rules that cannot be carried through it."
    ward.refusal = Refusal(TABLE_NOT_ALLOWED, message, hint, risk="medium")
