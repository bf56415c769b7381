"""A result's columns as the server describes them, and how their cells are read: as its own text, or as bytes."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from asyncmy.protocol import FieldDescriptorPacket

from sqlward.catalog.model import Kind
from sqlward.results.model import ResultColumn

_BIT, _JSON, _GEOMETRY, _VECTOR = 16, 245, 255, 242
_BINARY_CHARSET = 63
_UNSIGNED_FLAG, _BINARY_FLAG = 32, 128
_TYPES = {
    0: ("decimal", Kind.DECIMAL),
    1: ("tinyint", Kind.INTEGER),
    2: ("smallint", Kind.INTEGER),
    3: ("int", Kind.INTEGER),
    4: ("float", Kind.FLOAT),
    5: ("double", Kind.FLOAT),
    6: ("null", Kind.OTHER),
    7: ("timestamp", Kind.TIMESTAMP),
    8: ("bigint", Kind.INTEGER),
    9: ("mediumint", Kind.INTEGER),
    10: ("date", Kind.DATE),
    11: ("time", Kind.TIME),
    12: ("datetime", Kind.TIMESTAMP),
    13: ("year", Kind.INTEGER),
    14: ("date", Kind.DATE),
    246: ("decimal", Kind.DECIMAL),
    _BIT: ("bit", Kind.INTEGER),
    _JSON: ("json", Kind.JSON),
    _GEOMETRY: ("geometry", Kind.BINARY),
    _VECTOR: ("vector", Kind.BINARY),
}
_STRINGS = {15: ("varchar", "varbinary"), 253: ("varchar", "varbinary"), 254: ("char", "binary")}

# As the driver's row parser takes them: how a cell is decoded, and a function for the outcome.
Reader = tuple[int, str | None, Callable[[bytes], Any] | None]
_AS_TEXT: Reader = (1, "utf8", None)
_AS_BYTES: Reader = (0, None, None)
_AS_BITS: Reader = (0, None, lambda cell: str(int.from_bytes(cell)))


class Description(NamedTuple):
    columns: tuple[ResultColumn, ...]
    readers: tuple[Reader, ...]

    def row(self, cells: Sequence[bytes | None]) -> tuple[Any, ...]:
        return tuple(
            None if cell is None else cell.decode(errors="replace") if decoded else read(cell) if read else cell
            for cell, (decoded, _, read) in zip(cells, self.readers, strict=True)
        )


@lru_cache(1024)
def describe(packets: bytes) -> Description:
    columns, readers = zip(*map(_column, _fields(packets)), strict=True)
    return Description(columns, readers)


def _fields(packets: bytes) -> Iterator[FieldDescriptorPacket]:
    at = 0
    while at < len(packets):
        end = at + 4 + int.from_bytes(packets[at : at + 3], "little")
        yield FieldDescriptorPacket(packets[at + 4 : end], "latin-1")  # a long name is cut, even within a character
        at = end


def _column(field: FieldDescriptorPacket) -> tuple[ResultColumn, Reader]:
    if field.type_code in _TYPES:
        name, kind = _TYPES[field.type_code]
        if field.flags & _UNSIGNED_FLAG and name.endswith("int"):
            name += " unsigned"
    else:
        is_binary = field.charsetnr == _BINARY_CHARSET
        name, kind = _STRINGS.get(field.type_code, ("text", "blob"))[is_binary], Kind.BINARY if is_binary else Kind.TEXT
    reader = _AS_BYTES if kind == Kind.BINARY else _AS_TEXT
    if field.type_code == _BIT and not field.flags & _BINARY_FLAG:  # computed bits have the flag, and come as digits
        reader = _AS_BITS
    return ResultColumn(field.name.encode("latin-1").decode(errors="ignore"), name, kind), reader
