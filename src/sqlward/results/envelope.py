"""The JSON form of an answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from sqlward.results.answer import Answer
from sqlward.results.model import Cell, ResultColumn, Rows
from sqlward.results.values import dump, json_rows, unique_names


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
        return envelope(result, result.columns, data, len(pieces), self.elapsed_ms)
