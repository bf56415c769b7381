"""What a search found, as compact text and as JSON data."""

from itertools import combinations
from typing import Any

from sqlward.advice.search.finder import Found
from sqlward.advice.search.ranking import Match
from sqlward.advice.values import shown_value
from sqlward.catalog.describe import commented, present
from sqlward.catalog.joins import Link
from sqlward.catalog.model import Column, Table
from sqlward.catalog.naming import Naming
from sqlward.results.answer import Answer
from sqlward.results.model import Note
from sqlward.results.text import clip, one_line

_LONGEST_COMMENT = 100
_MOST_PLACES = 12
_JOINS_OF_A_PAIR = 4
_MOST_ENUM_VALUES = 12
_NOTHING = Note("no_match", "No table matches. Try other words, or list the tables with get_table_schema.")
_UNFINISHED = Note("values_incomplete", "Not all columns are sampled yet, so a value may occur elsewhere too.")


def answer(found: Found, naming: Naming, width: int) -> Answer:
    """`width` is the most columns shown of one table."""
    index, places = found.index, found.places[:_MOST_PLACES]
    tables = [index.tables[match.number] for match in found.matches]
    pairs = [*combinations(tables, 2), *((table, table) for table in tables)]
    links = [link for one, other in pairs for link in index.joins.between(one.key, other.key)[:_JOINS_OF_A_PAIR]]
    data, lines = [], []
    for match, table in zip(found.matches, tables, strict=True):
        own_links = [link for link in links if table.key in (link.table, link.target)]
        columns = _relevant(table, match, own_links, width)
        left_out = len(table.columns) - len(columns)
        entry = {
            "table": naming.label(table.key),
            "kind": None if table.kind == "table" else table.kind,
            "comment": table.comment and clip(table.comment, _LONGEST_COMMENT),
            "row_estimate": table.row_estimate,
            "columns": [_column_data(column, match) for column in columns],
            "columns_left_out": left_out or None,
            "joins": [_link_data(link, naming) for link in links if link.table == table.key] or None,
            "values": [{"column": p.column, "value": p.value} for p in places if p.table == table.key] or None,
        }
        data.append(present(entry))
        facts = [entry["kind"], table.row_estimate is not None and f"~{table.row_estimate} rows"]
        title = naming.table(table.key) + (f" ({', '.join(str(f) for f in facts if f)})" if any(facts) else "")
        listed = [_column_text(column, match, naming) for column in columns] + [f"… {left_out} more"] * bool(left_out)
        lines.append(commented(f"{title}: {', '.join(listed)}", table, _LONGEST_COMMENT))
    lines += [f"join {link.text(naming)}" for link in links]
    lines += [f"{shown_value(p.value)} is in {naming.table(p.table)}.{naming.name(p.column)}" for p in places]
    return Answer(
        data, "\n".join(map(one_line, lines)), notes=[_NOTHING] * (not data) + [_UNFINISHED] * found.was_cut_short
    )


def _relevant(table: Table, match: Match, links: list[Link], width: int) -> list[Column]:
    """Those that match and the keys, then the first others while there is room, in the table's own order."""
    keys = {*table.primary_key}
    for link in links:
        keys.update(link.columns if link.table == table.key else link.target_columns)
    ranked = sorted(table.columns, key=lambda column: (column.name not in keys, -match.columns.get(column.name, 0)))
    kept = {column.name for column in ranked[:width]}
    return [column for column in table.columns if column.name in kept]


def _comment(column: Column, match: Match) -> str | None:
    return clip(column.comment, _LONGEST_COMMENT) if column.comment and column.name in match.columns else None


def _enum_values(column: Column) -> tuple[str, ...]:
    return column.enum_values if len(column.enum_values) <= _MOST_ENUM_VALUES else ()


def _column_text(column: Column, match: Match, naming: Naming) -> str:
    values, comment = _enum_values(column), _comment(column, match)
    words = [
        naming.name(column.name),
        f"enum({','.join(map(shown_value, values))})" if values else column.type,
        column.mask and "[masked]",
        comment and f"/* {comment} */",
    ]
    return " ".join(word for word in words if word)


def _column_data(column: Column, match: Match) -> dict[str, Any]:
    details = {"enum_values": _enum_values(column) or None, "mask": column.mask, "comment": _comment(column, match)}
    return present({"name": column.name, "type": column.type, **details})


def _link_data(link: Link, naming: Naming) -> dict[str, Any]:
    return {"table": naming.label(link.target), "on": link.condition(naming), "inferred": link.inferred}
