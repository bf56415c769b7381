"""Python values as the server's text. Each gets the type that it would have as a literal, so indexes still apply."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal

from sqlward.engines.failures import bad_text

_UNKNOWN, _BOOL, _BYTEA, _INT8, _INT4, _NUMERIC = 0, 16, 17, 20, 23, 1700
_DATE, _TIMESTAMP, _TIMESTAMPTZ = 1082, 1114, 1184
_ARRAY_OF = {_BOOL: 1000, _BYTEA: 1001, _INT4: 1007, _INT8: 1016, _NUMERIC: 1231}
_ARRAY_OF |= {_DATE: 1182, _TIMESTAMP: 1115, _TIMESTAMPTZ: 1185}
_NUMBERS = (_INT4, _INT8, _NUMERIC)  # each holds those before it


def encode_text(text: str) -> bytes:
    if "\0" in text:  # libpq would end the text there
        raise bad_text()
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise bad_text() from None


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def array_text(items: Iterable[str | None]) -> str:
    quoted = ("NULL" if item is None else '"' + item.replace("\\", "\\\\").replace('"', '\\"') + '"' for item in items)
    return "{" + ",".join(quoted) + "}"


def bind(values: Sequence[object]) -> tuple[list[bytes | None], list[int]]:
    texts, types = [], []
    for value in values:
        text, oid = _typed(value)
        texts.append(None if text is None else encode_text(text))
        types.append(oid)
    return texts, types


def _typed(value: object) -> tuple[str | None, int]:
    match value:
        case str() | None:
            return value, _UNKNOWN
        case bool():
            return str(value), _BOOL
        case int():
            return str(value), _INT4 if -(2**31) <= value < 2**31 else _INT8 if -(2**63) <= value < 2**63 else _NUMERIC
        case float() | Decimal():
            return str(Decimal(str(value))), _NUMERIC
        case datetime():
            return value.isoformat(), _TIMESTAMP if value.utcoffset() is None else _TIMESTAMPTZ
        case date():
            return value.isoformat(), _DATE
        case bytes():
            return f"\\x{value.hex()}", _BYTEA
        case list() | tuple():
            return _typed_array(value)
    return str(value), _UNKNOWN  # such as a UUID or a time of day


def _typed_array(values: Sequence[object]) -> tuple[str, int]:
    if values and all(isinstance(value, list | tuple) for value in values):
        return "{" + ",".join(str(_typed(value)[0]) for value in values) + "}", _UNKNOWN
    items = [_typed(value) for value in values]
    types = {oid for text, oid in items if text is not None}
    if types and types.issubset(_NUMBERS):
        types = {max(types, key=_NUMBERS.index)}
    oid = _ARRAY_OF.get(types.pop(), _UNKNOWN) if len(types) == 1 else _UNKNOWN
    return array_text(text for text, _ in items), oid
