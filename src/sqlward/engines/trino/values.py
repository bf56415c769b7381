"""Trino's types, and its JSON values as cells."""

import base64
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import orjson

from sqlward.catalog.model import Kind
from sqlward.results.model import Cell, ResultColumn
from sqlward.results.values import dump

Signature = Mapping[str, Any]

_KINDS = {
    **dict.fromkeys(["tinyint", "smallint", "integer", "bigint"], Kind.INTEGER),
    **dict.fromkeys(["real", "double"], Kind.FLOAT),
    **dict.fromkeys(["varchar", "char"], Kind.TEXT),
    **dict.fromkeys(["json", "map", "row"], Kind.JSON),
    **dict.fromkeys(["time", "time with time zone"], Kind.TIME),
    **dict.fromkeys(["interval year to month", "interval day to second"], Kind.INTERVAL),
    **{kind.value: kind for kind in (Kind.DECIMAL, Kind.BOOLEAN, Kind.DATE, Kind.TIMESTAMP, Kind.UUID, Kind.ARRAY)},
    "timestamp with time zone": Kind.TIMESTAMPTZ,
    "varbinary": Kind.BINARY,
}


def kind_of(type_name: str) -> Kind:
    name = type_name.lower()
    return _KINDS.get(re.sub(r"\(\d+\)", "", name) if name.startswith("time") else name.partition("(")[0], Kind.OTHER)


class Reader:
    """Reads the rows of one result."""

    def __init__(self, described: Sequence[Mapping[str, Any]]) -> None:
        self.columns = [ResultColumn(column["name"], column["type"], kind_of(column["type"])) for column in described]
        self._converters = [
            (index, convert)
            for index, column in enumerate(described)
            if (convert := _converter(column["typeSignature"]))
        ]

    def rows(self, data: list[list[Any]]) -> list[tuple[Cell, ...]]:
        for index, convert in self._converters:
            for row in data:
                if row[index] is not None:
                    row[index] = convert(row[index])
        return list(map(tuple, data))


def _converter(signature: Signature) -> Callable[[Any], Cell] | None:
    name = signature["rawType"]
    if name in ("array", "map", "row"):
        return lambda value: dump(_nested(value, signature))
    if name == "timestamp with time zone":
        return _with_offset
    if name == "varbinary":
        return base64.b64decode
    return None if kind_of(name) != Kind.OTHER else lambda value: value if isinstance(value, str) else dump(value)


def _nested(value: Any, signature: Signature) -> Any:
    if value is None:
        return None
    name, arguments = signature["rawType"], [argument["value"] for argument in signature["arguments"]]
    match name:
        case "array":
            return [_nested(item, arguments[0]) for item in value]
        case "map":
            return {key: _nested(item, arguments[1]) for key, item in value.items()}
        case "row":
            items = [_nested(item, field["typeSignature"]) for item, field in zip(value, arguments, strict=True)]
            names = [(field.get("fieldName") or {}).get("name") for field in arguments]
            return dict(zip(names, items, strict=True)) if all(names) and len(set(names)) == len(names) else items
        case "decimal" | "json":
            return orjson.Fragment(value)
        case "varbinary":
            return "\\x" + base64.b64decode(value).hex()
    return _with_offset(value) if name == "timestamp with time zone" else value


def _with_offset(text: str) -> str:
    """`2024-06-01 12:00:00.5 Europe/Oslo` as `2024-06-01 12:00:00.5+02:00`."""
    moment, _, zone = text.rpartition(" ")
    if zone[0] in "+-":
        return moment + zone
    try:
        local = datetime.fromisoformat(moment[:19]).replace(tzinfo=ZoneInfo(zone))
    except ValueError, KeyError:
        return text
    # In the hour that a change of clocks repeats, the text does not tell which is meant.
    return moment + local.isoformat()[19:] if local.utcoffset() == local.replace(fold=1).utcoffset() else text
