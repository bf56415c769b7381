"""The JSON form of an answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import orjson

from sqlward.results.answer import Answer
from sqlward.results.model import Cell, ResultColumn, Rows
from sqlward.results.values import dump, json_rows, unique_names

_VALUE_TYPES = {int: "integer", float: "real", str: "text", bytes: "blob", bool: "boolean"}


def envelope(
    result: Rows | Answer, columns: Sequence[ResultColumn], data: Any, row_count: int, elapsed_ms: float
) -> str:
    names = unique_names([column.name for column in columns])
    return dump(
        {
            "success": True,
            "columns": [{"name": name, "type": column.type} for name, column in zip(names, columns, strict=True)],
            "data": data,
            "row_count": row_count,
            "truncated": result.truncated,
            "notes": [note._asdict() for note in result.notes],
            "execution_time_ms": round(elapsed_ms, 2),
            "metadata": result.metadata,
        }
    )


@dataclass(frozen=True, slots=True)
class JsonForm:
    elapsed_ms: float

    def pieces(self, columns: Sequence[ResultColumn], rows: Sequence[Sequence[Cell]]) -> list[str]:
        return list(map(bytes.decode, map(orjson.dumps, json_rows(columns, rows))))

    def assemble(self, result: Rows, pieces: list[str]) -> str:
        data = orjson.Fragment(f"[{','.join(pieces)}]")
        columns = [
            column if column.type else column._replace(type=_type_of_values(result.rows, position))
            for position, column in enumerate(result.columns)
        ]
        return envelope(result, columns, data, len(pieces), self.elapsed_ms)


def _type_of_values(rows: Sequence[Sequence[Cell]], position: int) -> str:
    """For an engine in which values have types and result columns do not."""
    types = set(map(type, map(itemgetter(position), rows))) - {type(None)}
    if types == {int, float}:
        return "real"
    return _VALUE_TYPES.get(types.pop(), "any") if len(types) == 1 else "any"
