"""The engine's own tables: closed, narrowed to what the caller sees, or open."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sqlward.errors import TABLE_NOT_ALLOWED, Refusal
from sqlward.policy.ward import Ward
from sqlward.sql.dialect import Dialect, Listing

if TYPE_CHECKING:
    from sqlward.policy.rulebook import Rulebook


def ward_system_table(ward: Ward, book: Rulebook) -> None:
    name, dialect = ward.table.name, book.dialect
    if dialect.closed_tables.fullmatch(name):
        message = f"{name} holds credentials or sample values, and is closed."
        ward.refusal = Refusal(TABLE_NOT_ALLOWED, message, "Query the data itself instead.", risk="high")
    elif book.confined and name in dialect.listings:
        _narrow(ward, dialect.listings[name], book)
    elif book.confined:
        ward.refusal = closed_to_role(name)
    elif name in dialect.system_rules:
        ward.conditions.append([dialect.system_rules[name]])


def closed_to_role(name: str) -> Refusal:
    message = f"{name} is closed to a role under rules."
    return Refusal(TABLE_NOT_ALLOWED, message, "Use get_table_schema to learn about tables.", risk="medium")


def _narrow(ward: Ward, listing: Listing, book: Rulebook) -> None:
    seen = [book.ward(table) for table in book.catalog.tables.values() if not table.system and book.allows(table)]
    seen = [other for other in seen if not other.refusal]
    ward.hidden |= listing.hidden
    ward.replaced = listing.replaced
    for columns in listing.table_columns:
        ward.conditions.append([_among(columns, [other.table.key for other in seen], book.dialect)])
    hidden = [(*other.table.key, column) for other in seen for column in sorted(other.hidden)]
    if listing.column_column and hidden:
        ward.conditions.append(
            ["NOT " + _among((*listing.table_columns[0], listing.column_column), hidden, book.dialect)]
        )


def _among(columns: tuple[str, ...], rows: Sequence[tuple[str, ...]], dialect: Dialect) -> str:
    values = ", ".join(f"({', '.join(map(dialect.literal, row))})" for row in rows)
    return f"({', '.join(columns)}) IN ({dialect.row_list.format(values)})" if rows else "1 = 0"
