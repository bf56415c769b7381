"""Real values of a target's fields, from a bounded number of the caller's own rows."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from sqlward.catalog.model import Kind
from sqlward.errors import Refusal
from sqlward.intent.fields import Field
from sqlward.intent.targets import Target
from sqlward.intent.values import MOMENTS, NUMBERS
from sqlward.results.values import json_column
from sqlward.tools.model import Call

SAMPLE_ROWS = 50_000
_MOST_FIELDS = 24
_MOST_VALUES = 12
_EXAMPLES = 3
_LONGEST_VALUE = 60
_SHORTEST_SECONDS = 0.1

Profile = dict[str, Any]  # `values` (with `more_values` if they are only examples), or `min` and `max`


class Profiles(NamedTuple):
    by_field: dict[str, Profile]
    is_partial: bool  # not every row was read, or not every field


async def profile(call: Call, target: Target, timeout: float) -> Profiles:
    quoted, deadline = target.targets.dialect.quoted, time.monotonic() + timeout
    own = [field for field in target.fields.values() if not (field.path or field.column.mask)]
    ranged = [field for field in own if field.column.kind in (*NUMBERS, *MOMENTS)][:_MOST_FIELDS]
    listed = [field for field in own if field.column.kind in (Kind.TEXT, Kind.OTHER) and field.column.groupable]
    profiles: dict[str, Profile] = {f.name: {"values": list(f.column.enum_values)} for f in own if f.column.enum_values}
    call.trace.look_up = True

    async def read(select: str, fields: Sequence[Field], rest: str = "") -> list[list[Any]]:
        # With one column alone, an engine may read its index, whose first rows all have the same value.
        names = ", ".join(dict.fromkeys(quoted(field.column.name) for field in [*fields, *ranged])) or "1 AS one"
        sql = f"SELECT {select} FROM (SELECT {names} FROM {quoted(*target.table.key)} LIMIT {SAMPLE_ROWS}) AS s {rest}"
        rows = await call.query(sql, timeout=max(deadline - time.monotonic(), _SHORTEST_SECONDS))
        return [json_column([row[at] for row in rows.rows], column) for at, column in enumerate(rows.columns)]

    ends = [f"{end}({quoted(field.column.name)})" for field in ranged for end in ("min", "max")]
    try:
        ((count,), *found) = await read(", ".join(["count(*)", *ends]), ())
    except Refusal as refusal:
        if refusal.code.status == 403:
            raise
        return Profiles(profiles, True)  # the fields themselves are still worth telling
    for field, (low,), (high,) in zip(ranged, found[::2], found[1::2], strict=True):
        profiles[field.name] = {} if low is None else {"min": low, "max": high}
    for field in listed[:_MOST_FIELDS]:
        if time.monotonic() > deadline - timeout / 2:
            return Profiles(profiles, True)
        name = quoted(field.column.name)
        rest = f"WHERE {name} IS NOT NULL GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT {_MOST_VALUES + 1}"
        with suppress(Refusal):  # a type with no order, say
            (values,) = await read(name, [field], rest) if field.name not in profiles else [[]]
            if short := [value for value in values if len(str(value)) <= _LONGEST_VALUE]:
                is_whole = len(short) == len(values) <= _MOST_VALUES
                profiles[field.name] = (
                    {"values": short} if is_whole else {"values": short[:_EXAMPLES], "more_values": True}
                )
    return Profiles(profiles, count == SAMPLE_ROWS)
