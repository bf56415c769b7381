"""A way in which a column's values can be written, with the SQL that checks and converts one."""

from typing import NamedTuple

from sqlward.engines.duckdb.files.model import Unreadable
from sqlward.sql.dialect import text_literal

VALUE = "\0"  # stands for the cell in a spelling's SQL


class Spelling(NamedTuple):
    type: str
    fits: str  # whether a cell converts with nothing lost
    value: str
    caveat: str | None = None
    habit: str | None = None  # the decimal mark or order of dates that it proves of the file
    doubt: Unreadable | None = None  # every cell can be read in two ways


def matches(pattern: str) -> str:
    return f"regexp_full_match({VALUE}, {text_literal(pattern)})"
