"""Many tables at a glance."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from sqlward.catalog.describe import commented, present
from sqlward.catalog.model import Catalog, Table
from sqlward.catalog.naming import Naming
from sqlward.results.text import clip, one_line

_LONGEST_COMMENT = 100
_FIRST_WORD = re.compile(r"[^_]+_")


def name_matcher(pattern: str) -> re.Pattern[str]:
    """`*` (or SQL's `%`) stands for any text. Letter case and quotes do not count."""
    first, *middle, last = map(re.escape, re.split(r"[*%]+", pattern.replace('"', "").strip()))
    return re.compile(first + "".join(f"(?>.*?{part})" for part in middle) + f".*{last}", re.IGNORECASE | re.DOTALL)


def list_tables(catalog: Catalog, pattern: str | None = None) -> list[Table]:
    """Tables in the order shown. Partitions are left out, unless the pattern matches nothing else."""
    tables: Iterable[Table] = catalog.tables.values()
    if pattern is not None:
        matches = name_matcher(pattern).fullmatch
        tables = [t for t in tables if matches(t.name) or ("." in pattern and matches(f"{t.schema}.{t.name}"))]
    chosen = [table for table in tables if not table.is_part] or (list(tables) if pattern else [])
    return sorted(chosen, key=lambda table: (table.schema not in catalog.search_path, table.schema, table.name))


def repeated_names(tables: Iterable[Table]) -> frozenset[str]:
    return frozenset(name for name, count in Counter(table.name for table in tables).items() if count > 1)


def default_schema(catalog: Catalog) -> str | None:
    used = {key.schema for key in catalog.tables}
    return next((schema for schema in catalog.search_path if schema in used), None)


def summary_line(table: Table, naming: Naming, with_columns: bool) -> str:
    facts: list[str] = [] if table.kind == "table" else [table.kind]
    if table.row_estimate is not None:
        facts.append(f"~{table.row_estimate} rows")
    line = naming.table(table.key) + (f" ({', '.join(facts)})" if facts else "")
    if with_columns:
        targets = {key.columns[0]: key.target for key in table.foreign_keys if len(key.columns) == 1}
        line += ": " + ", ".join(
            naming.name(column.name)
            + (f" -> {naming.table(targets[column.name])}" if column.name in targets else "")
            + (" [masked]" if column.mask else "")
            for column in table.columns
        )
        line = commented(line, table, _LONGEST_COMMENT)
    return one_line(line)


def summary_data(table: Table, naming: Naming, with_columns: bool) -> dict[str, Any]:
    data: dict[str, Any] = {
        "table_name": naming.label(table.key),
        "kind": table.kind,
        "row_estimate": table.row_estimate,
    }
    if with_columns:
        data["columns"] = [column.name for column in table.columns]
        data["comment"] = table.comment and clip(table.comment, _LONGEST_COMMENT)
        data["synonyms"] = table.synonyms or None
    return present(data)


def narrowing_patterns(tables: Sequence[Table]) -> str:
    """The patterns that split these tables best, each with its count: by schema, else by how the names go on."""
    groups = Counter(f"{table.schema}." for table in tables)
    if len(groups) == 1:
        names = [table.name for table in tables]
        first, last = min(names), max(names)
        shared = next((at for at, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), len(first))
        groups = Counter(
            name[: word.end() if (word := _FIRST_WORD.match(name, shared)) else shared + 1] for name in names
        )
    return ", ".join(f"{clip(prefix, 70)}* ({count})" for prefix, count in groups.most_common(8))
