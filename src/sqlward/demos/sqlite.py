"""Loading a demo into a SQLite file."""

import json
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from sqlward.demos.model import Batch, Demo

_APPLICATION_ID = b"sqwd"
_APPLICATION_ID_OFFSET = 68

_TYPES = {"UUID": "TEXT", "TIMESTAMPTZ": "TIMESTAMP", "TEXT[]": "JSON", "JSONB": "JSON"}
_STORED_AS: dict[type, Callable[[Any], Any]] = {
    datetime: lambda moment: moment.isoformat(" ")[:19],  # UTC, as CURRENT_TIMESTAMP spells it
    date: date.isoformat,
    Decimal: float,
    list: json.dumps,
    dict: json.dumps,
}


def is_demo_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        file.seek(_APPLICATION_ID_OFFSET)
        return file.read(len(_APPLICATION_ID)) == _APPLICATION_ID


def load(demo: Demo, path: Path, batches: Iterable[Batch]) -> dict[str, int]:
    """Fill an empty file, and count each table's rows."""
    counts: dict[str, int] = {}
    schema = re.sub("|".join(map(re.escape, _TYPES)), lambda found: _TYPES[found[0]], demo.schema)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(
            f"PRAGMA application_id = {int.from_bytes(_APPLICATION_ID)};"
            f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -200000; {schema}"
        )
        for table, rows in batches:
            insert = f"INSERT INTO {table} ({', '.join(rows[0])}) VALUES ({', '.join('?' * len(rows[0]))})"
            connection.executemany(insert, _stored(rows))
            counts[table] = counts.get(table, 0) + len(rows)
        connection.executescript(f"{demo.finish} ANALYZE;")
    return counts


def _stored(rows: Sequence[Mapping[str, Any]]) -> Iterator[tuple[Any, ...]]:
    columns: list[Sequence[Any]] = list(zip(*(row.values() for row in rows), strict=True))
    for at, values in enumerate(columns):
        if convert := _STORED_AS.get(next((type(value) for value in values if value is not None), object)):
            columns[at] = [None if value is None else convert(value) for value in values]
    return zip(*columns, strict=True)
