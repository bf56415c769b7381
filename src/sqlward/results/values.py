"""The exact spelling of a cell, as text and as a JSON value."""

import json
import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import repeat
from typing import Any

import orjson

from sqlward.catalog.model import Kind
from sqlward.results.model import Cell, ResultColumn

SAFE_INTEGER = 2**53
_EXACT_DIGITS = 15  # so many always survive a double, away from the ends of its range
NUMERIC_KINDS = frozenset({Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT})
_MAX_JSON_DEPTH = 64  # deeper documents stay text: clients' parsers give up somewhere beyond this

_BOOLEANS: dict[Cell, bool] = {"t": True, "f": False, "true": True, "false": False, 1: True, 0: False}
_NOT_FINITE = {"inf": "Infinity", "-inf": "-Infinity", "nan": "NaN"}
_HOUR_OFFSET = re.compile(r"[+-]\d\d(?=(?: BC)?$)")
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?")
_ARRAY_START = re.compile(r"(?:(?:\[-?\d+:-?\d+\])+=)?(?=\{)")
_ARRAY_ELEMENT = re.compile(r'"((?:[^"\\]++|\\.)*+)"?|[^{},"]++|[{}]', re.DOTALL)
_ESCAPED = re.compile(r"\\(.)", re.DOTALL)


def dump(value: Any) -> str:
    """Compact JSON, with non-ASCII text as it is."""
    return orjson.dumps(value).decode()


def unique_names(names: Iterable[str]) -> list[str]:
    """`id, id` as `id, id_2`. A name that occurs once is never changed."""
    result = list(names)
    taken = set(result)
    if len(taken) < len(result):
        counts: dict[str, int] = {}
        for position, name in enumerate(result):
            count = counts.get(name, 0) + 1
            if count > 1:
                while f"{name}_{count}" in taken:
                    count += 1
                result[position] = f"{name}_{count}"
                taken.add(result[position])
            counts[name] = count
    return result


def spell(cell: Cell, column: ResultColumn) -> str:
    """A cell that is not NULL, as unquoted text."""
    kind = column.kind
    if (kind == "boolean" and cell in _BOOLEANS) or isinstance(cell, bool):
        return "true" if _BOOLEANS[cell] else "false"
    if isinstance(cell, str):
        if kind == "timestamp" or kind == "timestamptz":
            return _timestamp(cell)
        return array_as_json(cell, column.element) if kind == "array" else cell
    if isinstance(cell, bytes):
        return "\\x" + cell.hex()
    if isinstance(cell, float):
        return dump(cell) if math.isfinite(cell) else _NOT_FINITE[str(cell)]
    return str(cell)


def json_column(cells: Sequence[Cell], column: ResultColumn) -> list[Any]:
    """Cells as values that survive a JSON parser which reads every number as a double."""
    read = _JSON_READERS.get(column.kind)
    if read is None:
        return [cell if cell is None or type(cell) is str else _native(cell, column) for cell in cells]
    if read is _number and (numbers := _short_numbers(cells)):
        return numbers
    if column.kind == "array":
        cells = [array_as_json(cell, column.element) if type(cell) is str else cell for cell in cells]
    return [read(cell) if type(cell) is str else _native(cell, column) for cell in cells]


def array_as_json(text: str, element: Kind | None) -> str:
    """PostgreSQL's `{1,NULL}` as `[1,null]`, digit for digit. Any other text is returned as it is."""
    start = _ARRAY_START.match(text)
    if start is None:
        return text
    column = ResultColumn("", "", element or Kind.TEXT)

    def convert(match: re.Match[str]) -> str:
        token, quoted = match[0], match[1]
        if quoted is not None:
            token = _ESCAPED.sub(r"\1", quoted) if "\\" in quoted else quoted
        elif token in _ARRAY_WORDS:
            return _ARRAY_WORDS[token]
        if element in NUMERIC_KINDS and _JSON_NUMBER.fullmatch(token):
            return token
        if element == "json" or (element == "boolean" and token in _BOOLEANS):
            return spell(token, column)
        return dump(_with_full_offset(token) if element == "timestamptz" else spell(token, column))

    return _ARRAY_ELEMENT.sub(convert, text[start.end() :])


_ARRAY_WORDS = {"{": "[", "}": "]", "NULL": "null"}


def _native(cell: Cell, column: ResultColumn) -> Any:
    if cell is None or isinstance(cell, bool):
        return cell
    if isinstance(cell, int):
        if column.kind == "boolean":
            return _BOOLEANS.get(cell, cell)
        return cell if -SAFE_INTEGER <= cell <= SAFE_INTEGER else str(cell)
    if isinstance(cell, float) and math.isfinite(cell):
        return cell
    return spell(cell, column)


def _short_numbers(cells: Sequence[Any]) -> list[Any] | None:
    """A whole column in one parse, if each cell is a plain numeral that a double holds."""
    with suppress(TypeError, ValueError):
        if max(map(len, cells)) <= _EXACT_DIGITS and "e" not in (joined := ",".join(cells)).lower():
            numbers: list[Any] = orjson.loads(f"[{joined}]")
            return numbers if len(numbers) == len(cells) else None
    return None


def _number(text: str) -> int | float | str:
    try:
        value = float(text)
        if text.lstrip("-").isdigit():
            return int(text) if abs(value) <= SAFE_INTEGER and abs(int(text)) <= SAFE_INTEGER else text
        short = len(text) <= _EXACT_DIGITS and 1e-300 < abs(value) < 1e300
        return value if short or (math.isfinite(value) and Decimal(repr(value)) == Decimal(text)) else text
    except ValueError, ArithmeticError:
        return text


def _timestamp(text: str) -> str:
    return text.replace(" ", "T", 1) if text[:1].isdigit() else text


def _with_full_offset(text: str) -> str:
    if text.endswith("+00"):
        return text.replace(" ", "T", 1) + ":00"
    text = _timestamp(text)
    offset = _HOUR_OFFSET.search(text, 16)  # past the date, whose end looks like an offset
    return f"{text[: offset.end()]}:00{text[offset.end() :]}" if offset else text


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) == len(pairs):
        return result
    return dict(zip(unique_names(key for key, _ in pairs), (value for _, value in pairs), strict=True))


_DECODER = json.JSONDecoder(parse_float=_number, parse_int=_number, parse_constant=str, object_pairs_hook=_object)


def _document(text: str) -> Any:
    try:
        value = _DECODER.decode(text)
        if "\\u" in text:
            orjson.dumps(value)  # half a surrogate pair is valid JSON, but cannot be sent as UTF-8
    except ValueError, RecursionError, orjson.JSONEncodeError:
        return text
    return text if len(text) > 2 * _MAX_JSON_DEPTH and _too_deep(value) else value


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_MAX_JSON_DEPTH):
        containers = [item.values() if type(item) is dict else item for item in level if type(item) in (dict, list)]
        level = [child for container in containers for child in container]
        if not level:
            return False
    return True


_JSON_READERS: dict[Kind, Callable[[str], Any]] = {
    **dict.fromkeys(NUMERIC_KINDS, _number),
    Kind.BOOLEAN: lambda text: _BOOLEANS.get(text, text),
    Kind.TIMESTAMP: _timestamp,
    Kind.TIMESTAMPTZ: _with_full_offset,
    Kind.TIME: lambda text: _HOUR_OFFSET.sub(r"\g<0>:00", text),
    Kind.JSON: _document,
    Kind.ARRAY: _document,
}


def json_rows(columns: Sequence[ResultColumn], rows: Sequence[Sequence[Cell]]) -> list[dict[str, Any]]:
    """One object for each row."""
    if not columns or not rows:
        return [{} for _ in rows]
    names = unique_names([column.name for column in columns])
    values = map(json_column, zip(*rows, strict=True), columns, strict=True)
    return list(map(dict, map(zip, repeat(names), zip(*values, strict=True))))
