"""Rules between a table and its partitions, children and backing stores, which hold the same rows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sqlward.catalog.model import Table
from sqlward.errors import TABLE_NOT_ALLOWED, Refusal
from sqlward.policy.ward import Ward, columns_of
from sqlward.sql.dialect import text_literal
from sqlward.sql.template import Bind

if TYPE_CHECKING:
    from sqlward.policy.rulebook import Rulebook


def inherit_from_family(ward: Ward, book: Rulebook) -> None:
    table = ward.table
    columns = {column.name for column in table.columns}
    for ancestor in _ancestors(table, book):
        above = book.ward(ancestor) if ancestor.kind == "virtual table" else book.own_ward(ancestor)
        _take_marks(ward, above, columns)
        ward.unmasked |= above.unmasked
        ward.conditions += above.conditions
        ward.grounds.names |= above.grounds.names
        skips_row_security = bool(above.grounds.secured) and not table.row_security
        needed = above.marked.union(*map(columns_of, above.conditions))
        if above.refusal or not needed <= columns or (skips_row_security and not book.has_own_rule(table, rows=True)):
            ward.refusal = _refusal(table, book)
    for descendant in _descendants(table, book) if table.kind != "virtual table" else ():
        if not book.is_ruled(descendant):
            continue
        below = book.own_ward(descendant)
        _take_marks(ward, below, columns)
        for condition in below.conditions:
            if book.dialect.outside_part is None or not columns_of(condition) <= columns:
                ward.refusal = _refusal(table, book)
                continue
            ward.grounds.add(below.grounds)
            parts = [descendant, *_descendants(descendant, book)]
            store, differs = book.dialect.outside_part
            tests = [differs.format(text_literal(book.dialect.quoted(*part.key))) for part in parts]
            outside = [piece for test in tests for piece in (" AND ", Bind("row", store), f" {test}")][1:]
            ward.conditions.append(["(", *outside, ") OR ", *condition])


def _take_marks(ward: Ward, relative: Ward, columns: set[str]) -> None:
    ward.hidden |= relative.hidden & columns
    ward.by_role |= relative.by_role & columns
    for column in relative.masks.keys() & columns:
        ward.mask(column, relative.masks[column])


def _ancestors(table: Table, book: Rulebook) -> Iterator[Table]:
    for parent in filter(None, map(book.catalog.tables.get, table.parents)):
        yield parent
        yield from _ancestors(parent, book)


def _descendants(table: Table, book: Rulebook) -> Iterator[Table]:
    for child in book.names.children.get(table.key, ()):
        yield child
        yield from _descendants(child, book)


def _refusal(table: Table, book: Rulebook) -> Refusal:
    message = f"{book.catalog.label(table.key)} shares rows with a table whose rules cannot be applied to it."
    return Refusal(TABLE_NOT_ALLOWED, message, "Query the table that has the rule instead.", risk="medium")
