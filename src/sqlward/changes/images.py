"""Whole rows as they were before and after a change, in the form that the journal keeps."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from sqlward.catalog.model import TableKey
from sqlward.results.model import Cell

Row = Sequence[Cell]

_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=lambda cell: {"hex": cell.hex()})


@dataclass(frozen=True, slots=True)
class Images:
    """An insert has no rows before, and a delete none after. Generated columns are left out."""

    table: TableKey
    columns: tuple[tuple[str, str], ...]  # each name and type
    key: tuple[str, ...]
    before: Sequence[Row]
    after: Sequence[Row]

    def key_of(self, row: Row) -> Row:
        names = [name for name, _ in self.columns]
        return [row[names.index(name)] for name in self.key]

    def keys(self) -> list[Row]:
        return [self.key_of(row) for row in self.before or self.after]

    def by_key(self, rows: Sequence[Row]) -> dict[str, Row]:
        return {spelled(self.key_of(row)): row for row in rows}

    def differences(self, one: Row, other: Row) -> list[str]:
        cells = zip(self.columns, one, other, strict=True)
        return [name for (name, _), first, second in cells if repr(first) != repr(second)]

    def dump(self) -> str:
        return spelled({name: getattr(self, name) for name in ("table", "columns", "key", "before", "after")})

    @classmethod
    def load(cls, text: str) -> Self:
        kept = json.loads(text, object_hook=lambda item: bytes.fromhex(item["hex"]) if "hex" in item else item)
        columns = tuple((name, type_name) for name, type_name in kept["columns"])
        return cls(TableKey(*kept["table"]), columns, tuple(kept["key"]), kept["before"], kept["after"])


def spelled(value: Any) -> str:
    """ASCII, which every database stores unchanged. Unlike `==`, it tells 1 from 1.0 and 0.0 from -0.0."""
    return _ENCODER.encode(value)


def as_set(rows: Sequence[Row]) -> set[str]:
    return set(map(spelled, rows))


def digest(*parts: Any) -> str:
    return hashlib.sha256(spelled(parts).encode()).hexdigest()
