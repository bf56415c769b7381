"""What time it is for a database: in its configured zone, or else in its own."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from weakref import WeakKeyDictionary

from sqlward.config.zones import zone_named
from sqlward.errors import INVALID_CONFIG, Refusal
from sqlward.intent.filters import Filter
from sqlward.intent.idioms import idioms_of
from sqlward.intent.periods import Clock, depends_on_clock
from sqlward.road import Database, Trace
from sqlward.stages import Statement
from sqlward.tools.model import Call

_QUARTER_HOUR = 900
_own_zones: WeakKeyDictionary[Database, tuple[int, tzinfo]] = WeakKeyDictionary()


async def clock_for(call: Call, filters: Iterable[Filter]) -> Clock:
    """The database is asked for its zone only when a filter depends on it."""
    database = call.database
    zone: tzinfo = UTC
    if name := database.config.time_zone:
        if (named := zone_named(name)) is None:
            hint = "Set `time_zone` to a name such as Asia/Shanghai."
            raise Refusal(INVALID_CONFIG, f"There is no time zone {name}.", hint)
        zone = named
    elif (sql := idioms_of(database.engine.dialect).clock) and any(
        isinstance(value, str) and depends_on_clock(value) for each in filters for value in each.values
    ):
        zone = await _own_zone(call, sql)
    return Clock(datetime.now(zone))


async def _own_zone(call: Call, sql: str) -> tzinfo:
    quarter = int(time.time() // _QUARTER_HOUR)  # offsets change only as one begins
    known = _own_zones.get(call.database)
    if known is None or known[0] != quarter:
        ((wall, name),) = (await call.database.query(call.caller, Statement(sql), Trace(look_up=True))).rows
        ahead = datetime.fromisoformat(str(wall)).replace(tzinfo=UTC) - datetime.now(UTC)
        offset = timedelta(seconds=round(ahead.total_seconds() / _QUARTER_HOUR) * _QUARTER_HOUR)
        named = zone_named(str(name))
        agrees = named and datetime.now(named).utcoffset() == offset  # to PostgreSQL, +08:00 is west of Greenwich
        known = _own_zones[call.database] = quarter, named if named and agrees else timezone(offset)
    return known[1]
