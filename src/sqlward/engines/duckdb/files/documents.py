"""JSON files: an array of objects, or one object to a line."""

import re
from decimal import Decimal

import duckdb

from sqlward.config.files import Reading
from sqlward.engines.duckdb.dialect import DUCKDB
from sqlward.engines.duckdb.files.columns import RawColumn
from sqlward.engines.duckdb.files.converter import Converter, RawTable, path_literal
from sqlward.engines.duckdb.files.discovery import Dataset
from sqlward.engines.duckdb.files.layout import HEAD_ROWS
from sqlward.engines.duckdb.files.model import FileTable, Unreadable
from sqlward.engines.duckdb.files.text import open_text
from sqlward.engines.duckdb.instance import Scratch
from sqlward.sql.dialect import text_literal

_LARGEST_OBJECT = 256 * 2**20
_CHUNK_CHARACTERS = 2**20
_MAY_BE_LONG = re.compile(r"[0-9][0-9.]{15}")
_STRING_OR_LONG_NUMBER = re.compile(r'"(?:[^"\\]++|\\.)*+"|(?<![0-9.])(-?[0-9][0-9.]{15,}+(?:[eE][-+]?[0-9]+)?)')


def read_json(dataset: Dataset, reading: Reading, converter: Converter) -> FileTable:
    scratch = Scratch()
    copy = scratch.path / "copy.json"
    with open_text(dataset.paths[0], reading.encoding) as file, copy.open("w", encoding="utf-8") as out:
        while lines := "".join(file.readlines(_CHUNK_CHARACTERS)):
            out.write(_STRING_OR_LONG_NUMBER.sub(_quoted_if_inexact, lines) if _MAY_BE_LONG.search(lines) else lines)
    if not (size := copy.stat().st_size):
        raise Unreadable("It is empty.", "Save it again with its data.")
    start = f"read_json({path_literal(copy)}, maximum_object_size = {min(size + 2**16, _LARGEST_OBJECT)}"
    try:
        # Left to itself, DuckDB guesses the order of a date's numbers, and makes a map of an object with many keys.
        detected = (
            f"{start}, sample_size = -1, dateformat = 'iso', timestampformat = 'iso', map_inference_threshold = -1"
        )
        types = {
            str(row[0]): str(row[1])
            for row in converter.run(f"DESCRIBE FROM {detected}, field_appearance_threshold = 0)")
        }
        flat = {name for name, type_name in types.items() if not re.search(r"[(\[]", type_name)}
        listed = [f"{text_literal(name)}: {text_literal('VARCHAR' if name in flat else types[name])}" for name in types]
        source = f"{start}, columns = {{{', '.join(listed)}}})"
        head = converter.run(f"FROM {source} LIMIT {HEAD_ROWS}")
        columns = [
            RawColumn(
                name,
                DUCKDB.quoted(name),
                {str(row[index]) for row in head if row[index] is not None} if name in flat else set(),
                numbers=type_name != "VARCHAR" or _has_long_numbers(head, index),
                kept=name not in flat,
            )
            for index, (name, type_name) in enumerate(types.items())
        ]
        return converter.convert(RawTable(dataset.name, source, columns, reading, native=True))
    except (duckdb.InvalidInputException, duckdb.BinderException, duckdb.ConversionException) as error:
        place = re.search(r"at byte \d+(?: in (?:line|record/value) \d+)?", str(error))
        hint = "It must hold an array of objects, or one object on each line."
        raise Unreadable(f"It cannot be read as JSON{f', {place[0]}' if place else ''}.", hint) from None


def _has_long_numbers(rows: list[tuple[object, ...]], index: int) -> bool:
    return any(_MAY_BE_LONG.match(str(row[index]).lstrip("-")) for row in rows)


def _quoted_if_inexact(found: re.Match[str]) -> str:
    """DuckDB reads a fraction, or a whole number beside one, as a double."""
    number = found[1]
    if number is None or number.count(".") > 1:
        return found[0]
    return number if Decimal(repr(float(number))) == Decimal(number) and abs(float(number)) < 2**53 else f'"{number}"'
