"""Loading a demo into a SQLite file."""

import json
import sqlite3
from collections.abc import Callable
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from sqlward.demos.model import Demo

_APPLICATION_ID = b"sqwd"
_APPLICATION_ID_OFFSET = 68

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


def load(demo: Demo, path: Path, now: datetime) -> dict[str, int]:
    """Fill an empty file, and count each table's rows."""
    counts: dict[str, int] = {}
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(
            f"PRAGMA application_id = {int.from_bytes(_APPLICATION_ID)};"
            f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON; {demo.schema}"
        )
        for table, rows in demo.batches(now):
            insert = f"INSERT INTO {table} ({', '.join(rows[0])}) VALUES ({', '.join('?' * len(rows[0]))})"
            connection.executemany(insert, ([_stored(value) for value in row.values()] for row in rows))
            counts[table] = counts.get(table, 0) + len(rows)
        connection.executescript(f"{demo.finish} ANALYZE;")
    return counts


def _stored(value: Any) -> Any:
    convert = _STORED_AS.get(type(value))
    return convert(value) if convert else value
