"""DuckDB's types, and how to fetch each exactly.

The driver turns a month into 30 days, infinity into the year 9999 and nanoseconds into microseconds, so all but the
plainest values are fetched as DuckDB's own text.
"""

import re
from functools import lru_cache

from sqlward.catalog.model import Kind
from sqlward.results.model import ResultColumn

_KINDS = (
    (r".*\]", Kind.ARRAY),
    (r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BIGNUM", Kind.INTEGER),
    (r"DECIMAL.*", Kind.DECIMAL),
    (r"FLOAT|DOUBLE", Kind.FLOAT),
    (r"BOOLEAN", Kind.BOOLEAN),
    (r"VARCHAR.*|ENUM.*", Kind.TEXT),
    (r"DATE", Kind.DATE),
    (r"TIMESTAMP(TZ.*|.* WITH TIME ZONE)", Kind.TIMESTAMPTZ),
    (r"TIMESTAMP.*", Kind.TIMESTAMP),
    (r"TIME.*", Kind.TIME),
    (r"INTERVAL", Kind.INTERVAL),
    (r"UUID", Kind.UUID),
    (r"BLOB", Kind.BINARY),
    (r"JSON|VARIANT|(STRUCT|TUPLE|MAP|UNION).*", Kind.JSON),
)
_TYPE_WORD = re.compile(r"""('(?:[^']|'')*'|"(?:[^"]|"")*")|(?<![\w])[A-Z][A-Z0-9_]+(?![\w])""")


@lru_cache(1024)
def kind_of(type_name: str) -> Kind:
    return next((kind for pattern, kind in _KINDS if re.fullmatch(pattern, type_name, re.DOTALL)), Kind.OTHER)


@lru_cache(1024)
def shown_type(type_name: str) -> str:
    if type_name.startswith("ENUM(") and type_name.endswith(")"):
        return "enum"
    return _TYPE_WORD.sub(lambda word: word[1] or word[0].lower(), type_name).replace(" with time zone", "tz")


def enum_values(type_name: str) -> tuple[str, ...]:
    labels = re.findall(r"'((?:[^']|'')*)'", type_name) if shown_type(type_name) == "enum" else []
    return tuple(label.replace("''", "'") for label in labels)


def result_column(name: str, type_name: str) -> ResultColumn:
    kind = kind_of(type_name)
    element = kind_of(re.sub(r"(\[\d*\])+$", "", type_name)) if kind == Kind.ARRAY else None
    return ResultColumn(name, shown_type(type_name), kind, element)


def exact(value: str, type_name: str, characters: int | None) -> str:
    """SQL that gives the value with nothing lost, but for what lies beyond so many characters."""
    kind = kind_of(type_name)
    if type_name == "FLOAT":
        return f"{value}::VARCHAR::DOUBLE"
    if kind in (Kind.INTEGER, Kind.FLOAT, Kind.BOOLEAN):
        return value
    if kind == Kind.BINARY:
        return f"{value}[:{characters}]" if characters else value
    if kind == Kind.DECIMAL and re.fullmatch(r"DECIMAL\((\d+),\1\)", type_name):
        return rf"regexp_replace({value}::VARCHAR, '^(-?)\.', '\10.')"
    text = (
        f"to_json({value})::VARCHAR" if kind in (Kind.ARRAY, Kind.JSON) and type_name != "JSON" else f"{value}::VARCHAR"
    )
    return (
        f"left({text}, {characters})" if characters and kind in (Kind.TEXT, Kind.ARRAY, Kind.JSON, Kind.OTHER) else text
    )
