"""Bound values as literals. The server's own parameters would bring results in binary, and cost a round trip."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cache

from sqlward.engines.failures import bad_text
from sqlward.errors import INVALID_ARGUMENT, Refusal
from sqlward.sql.dialect import Dialect


@cache
def _up_to_placeholder(dialect: Dialect) -> re.Pattern[str]:
    lexicon = dialect.lexicon
    skipped = (
        rf"""[^'"`?\#/-]++ | {lexicon.quoted_name} | {lexicon.string} | {lexicon.line_comment} | /\*.*?\*/ | [/-]"""
    )
    return re.compile(rf"((?:{skipped})*+)\?([0-9]+)", re.VERBOSE | re.DOTALL)


def bound(sql: str, values: Sequence[object], dialect: Dialect) -> bytes:
    if "\0" in sql:
        raise bad_text()
    if values:
        parts, position, scan = [], 0, _up_to_placeholder(dialect).match
        while found := scan(sql, position):
            parts += [found[1], literal(values[int(found[2]) - 1], dialect)]
            position = found.end()
        sql = " ".join([*parts, sql[position:]])  # the spaces keep a value from joining a word or a string
    try:
        return sql.encode()
    except UnicodeEncodeError:
        raise bad_text() from None


def literal(value: object, dialect: Dialect) -> str:
    match value:
        case str():
            return dialect.literal(value)
        case None:
            return "NULL"
        case bool():
            return "TRUE" if value else "FALSE"
        case int():
            return f"{value:d}"
        case float() | Decimal() if not math.isfinite(value):
            raise Refusal(INVALID_ARGUMENT, f"{dialect.title} has no NaN or infinity.", "Give a finite number.")
        case float():
            return str(value)
        case Decimal():
            return f"{value:f}" if abs(value.adjusted()) < 100 else str(value)
        case datetime() if value.utcoffset() is not None:
            return f"CONVERT_TZ({literal(value.astimezone(UTC).replace(tzinfo=None), dialect)}, '+00:00', @@time_zone)"
        case date():
            return f"'{value}'"
        case bytes():
            return f"_binary X'{value.hex()}'"
        case list() | tuple() | dict():
            return dialect.literal(json.dumps(value, ensure_ascii=False, default=str))
    return dialect.literal(str(value))  # such as a UUID or a time of day


def one_of(column: str, names: Iterable[str], dialect: Dialect) -> str:
    """A test of a system table's column. MariaDB opens every table unless the schema is given with `=`."""
    possible = sorted({name for name in names if name and max(name) <= "\uffff" and "\0" not in name})
    listed = ", ".join(map(dialect.literal, possible))
    return f"{column} = {listed}" if len(possible) == 1 else f"{column} IN ({listed})" if possible else "FALSE"
