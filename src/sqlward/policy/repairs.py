"""Mends what breaks when a subquery stands in for a table: qualified names, keys, stars and column names."""

from collections.abc import Iterator, Mapping, Sequence

from sqlglot import exp

from sqlward.catalog.model import Table
from sqlward.sql.lineage import Field, Lineage, Query, Source
from sqlward.sql.parse import unreadable
from sqlward.sql.template import Edit


def drop_schemas(lineage: Lineage, names: set[str | None]) -> Iterator[Edit]:
    """`public.orders.id` cannot name a column of a subquery."""
    text = lineage.text
    for column in lineage.tree.find_all(exp.Column):
        if column.args.get("db") and not _is_struct_field(lineage, column):
            table = text.span_of(column.args["table"])[0]
            if text.lexemes[table].name in names:
                yield Edit(text.span_of(column)[0], table - 1, [])


def _is_struct_field(lineage: Lineage, column: exp.Column) -> bool:
    field = lineage.field_of(column)
    return lineage.text.dialect.has_structs and field is not None and not field.plain


def mend_query(lineage: Lineage, query: Query, replaced: Mapping[Source, list[str]]) -> Iterator[Edit]:
    text = lineage.text
    own = [(source, source.table) for source in query.sources if source in replaced and source.table]
    ungroupable: list[Field] = []
    for source, table in own if text.dialect.groups_by_key else ():
        yield from _group_by_key(lineage, query, source, table, ungroupable)
    widened = {source for source, table in own if not set(table.pseudo_columns).isdisjoint(replaced[source])}

    def spelled(source: Source, field: Field) -> str:
        if source.name is None or field.name is None or source.rest:
            raise unreadable()
        name = text.dialect.quoted(field.name)
        value = f"{text.dialect.quoted(source.name)}.{name}" if field in source.fields else name
        return f"{text.dialect.any_value.format(value)} AS {name}" if field in ungroupable else value

    for star, covered in query.stars:
        if any(source in widened or field in ungroupable for source, field in covered):
            yield Edit(*text.span_of(star), [", ".join(spelled(source, field) for source, field in covered)])
    for node, field in lineage.values.values() if ungroupable else ():
        if field in ungroupable and isinstance(node, exp.Column) and _is_grouped_use(node, query):
            [(source, _)] = [pair for pair in own if field in pair[0].fields]
            value = spelled(source, field)
            yield Edit(*text.span_of(node), [value if node.parent is query.node else value.rpartition(" AS ")[0]])


def _group_by_key(
    lineage: Lineage, query: Query, source: Source, table: Table, ungroupable: list[Field]
) -> Iterator[Edit]:
    """A subquery has no key, so the columns that follow from the table's must join the GROUP BY."""
    keys = {
        origin.column.name: node
        for node, field in query.grouped
        if (origin := field.origin) and origin.source is source
    }
    if not table.primary_key or not keys.keys() >= set(table.primary_key):
        return
    quoted = lineage.text.dialect.quoted
    used = [field for _, covered in query.stars for _, field in covered]
    used += [field for node, field in lineage.values.values() if _is_grouped_use(node, query)]
    added = []
    for field in source.fields:
        if field in used and field.origin and field.origin.column.name not in keys:
            if field.origin.column.groupable:
                added.append(quoted(source.name or "", field.name or ""))
            else:
                ungroupable.append(field)
    if any(field.whole_row and field.name == source.name for field in used):
        added.append(quoted(source.name or ""))
    after = lineage.text.span_of(keys[table.primary_key[0]].unnest())[1] + 1
    yield Edit(after, after - 1, [f", {name}" for name in added])


def _is_grouped_use(node: exp.Expr, query: Query) -> bool:
    """Whether a value is read once for each group of this query, rather than once for each row."""
    while node.parent and node.parent is not query.node:
        node = node.parent
        if (
            isinstance(node, exp.AggFunc)
            and not isinstance(node.parent, exp.Window)
            and node.parent_select is query.node
        ):
            return False
    return node.parent is query.node and node.arg_key in ("expressions", "having", "order", "windows", "distinct")


def keep_names(lineage: Lineage, edits: Sequence[Edit]) -> Iterator[Edit]:
    """Where a column is named by its own text, an edited one gets that text as its alias, and shows no rule."""
    text = lineage.text
    spans = sorted(span for span in text.outline.outputs if any(span[0] <= edit.first <= span[1] for edit in edits))
    for query in lineage.queries if spans else ():
        for item in query.node.expressions:
            if isinstance(item, exp.Alias | exp.Column | exp.Star):
                continue
            inside = [index for node in item.walk() if (index := text.index_of(node)) is not None]
            around = [span for span in spans if inside and span[0] <= min(inside) and max(inside) <= span[1]]
            depth = _select_depth(item)
            if len(around) > depth:
                first, last = around[depth]
                name = text.sql[text.lexemes[first].start : text.lexemes[last].end]
                yield Edit(last + 1, last, [f" AS {text.dialect.quoted(name)} "])


def _select_depth(item: exp.Expr) -> int:
    """In how many other select items this one stands."""
    depth, node = 0, item.parent
    while node:
        depth += node.arg_key == "expressions" and isinstance(node.parent, exp.Select)
        node = node.parent
    return depth
