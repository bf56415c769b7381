"""What SQLite can tell about its tables' sizes and values without reading them through."""

import sqlite3
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from math import prod
from random import Random
from typing import Any

from sqlward.catalog.model import Table, TableKey
from sqlward.engines.base import Size
from sqlward.engines.sqlite.catalog import quote
from sqlward.engines.sqlite.connection import Connection

_COUNTED = 1_000  # rows; a smaller table is simply counted
_SAMPLED = 400
_LEAST_ROW_BYTES = 24


def sizes(tables: Sequence[Table], connection: Connection) -> dict[TableKey, Size]:
    return {table.key: Size(count(connection, table)) for table in tables if table.kind == "table"}


def count(connection: Connection, table: Table) -> float:
    """About how many rows a table has now: the span of its rowids, unless its tree is far too small for that."""
    try:
        ((first_rows,),) = connection.rows(f"SELECT count(*) FROM (SELECT 1 FROM {quote(table.name)} LIMIT {_COUNTED})")
        if first_rows < _COUNTED:
            return float(first_rows)
        by_size, span = _by_size(connection, table), _rowids(connection, table)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
            raise
        return 0  # it was dropped, which the statement itself will find
    return span[1] - span[0] + 1 if span and span[1] - span[0] < 2 * by_size else by_size


def _by_size(connection: Connection, table: Table) -> float:
    with suppress(sqlite3.OperationalError):  # not every build has dbstat, which walks a tree depth first
        pages = connection.rows("SELECT pagetype, ncell FROM dbstat WHERE name = ? LIMIT 40", table.name)
        if leaves := [cells for kind, cells in pages if kind == "leaf"]:
            above = pages[: [kind for kind, _ in pages].index("leaf")]
            return float(prod(cells + 1 for kind, cells in above if kind == "internal") * sum(leaves) / len(leaves))
    ((file_bytes,),) = connection.rows("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    return float(file_bytes / _LEAST_ROW_BYTES)


def _rowids(connection: Connection, table: Table) -> tuple[int, int] | None:
    if not table.pseudo_columns:
        return None
    ends = ", ".join(f"(SELECT {end}({table.pseudo_columns[0]}) FROM {quote(table.name)})" for end in ("min", "max"))
    ((low, high),) = connection.rows(f"SELECT {ends}")
    return None if low is None else (low, high)


def distinct_values(connection: Connection, table: Table, column: str, rows: float) -> float:
    """About how many values a column has, where a sample shows them to be few. Otherwise the table's rows."""
    select = f"SELECT substr({quote(column)}, 1, 100) FROM {quote(table.name)}"
    if rows <= _SAMPLED:
        sample = connection.rows(f"{select} LIMIT {_SAMPLED}")
    elif span := _rowids(connection, table):
        chance = Random(0)
        picked = ", ".join(str(chance.randint(*span)) for _ in range(_SAMPLED))
        sample = connection.rows(f"{select} WHERE {table.pseudo_columns[0]} IN ({picked})")
    else:
        sample = []
    seen = Counter(value for (value,) in sample if value is not None)
    times = Counter(seen.values())
    if times[1] * 1.25 >= seen.total():
        return max(rows, 1)
    return len(seen) + times[1] * (times[1] - 1) / (2 * times[2] + 2)  # Chao's estimate of those not seen


def checkup(connection: Connection) -> dict[str, Any]:
    names = ("page_count", "freelist_count", "page_size")
    ((pages, free, page_size),) = connection.rows(f"SELECT * FROM {', '.join(f'pragma_{name}' for name in names)}")
    analysed = bool(connection.rows("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_stat1'"))
    return {"file": {"size_bytes": pages * page_size, "free_bytes": free * page_size, "analysed": analysed}}


def statistics(tables: Sequence[Table], connection: Connection) -> dict[TableKey, dict[str, int | str]]:
    found = {}
    for table in tables:
        if table.kind != "table":
            continue
        ((rows,),) = connection.rows(f"SELECT count(*) FROM {quote(table.name)}")
        figures: dict[str, int | str] = {"rows": rows}
        with suppress(sqlite3.OperationalError):  # not every build has dbstat
            size = "SELECT coalesce(sum(pgsize), 0) FROM dbstat WHERE name = ? AND aggregate = 1"
            names = [table.name, *(index.name for index in table.indexes)]
            figures["size_bytes"] = sum(connection.rows(size, name)[0][0] for name in names)
        found[table.key] = figures
    return found
