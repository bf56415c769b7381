"""SQLite has no type for dates, so a column may hold them as text with or without an offset, or as numbers."""

import re
from datetime import UTC, datetime, timedelta

from sqlward.config.zones import zone_named

MOMENT_FUNCTION = "sqlward_moment"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_JULIAN_EPOCH = 2_440_587.5
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(.*)")


def wall_clock_text(stored: str | float | bytes | None, zone: str) -> str | None:
    """`YYYY-MM-DD HH:MM:SS` on the zone's clocks. What cannot be read for certain fails the statement."""
    if stored is None or stored == "":
        return None
    moment = _from_text(stored.strip()) if isinstance(stored, str) else _from_number(float(stored))
    if moment.tzinfo:
        moment = moment.astimezone(zone_named(zone) or UTC).replace(tzinfo=None)
    return moment.isoformat(" ")


def _from_text(text: str) -> datetime:
    if match := _YEAR_FIRST.match(text):
        return datetime.fromisoformat(f"{match[1]}-{match[2]:0>2}-{match[3]:0>2}{match[4].replace(' UTC', 'Z')}")
    return _from_number(float(text))


def _from_number(number: float) -> datetime:
    """Each way of counting has a range of its own, within a few centuries of today."""
    if 2_300_000 < number < 2_600_000:
        return _EPOCH + timedelta(milliseconds=round((number - _JULIAN_EPOCH) * 86_400_000))
    if 18_000_000 < number < 22_000_000:
        return datetime.fromisoformat(str(int(number)))
    if number == 0 or 1e8 <= abs(number) < 1e10:
        return _EPOCH + timedelta(seconds=number)
    if 1e11 <= abs(number) < 1e13:
        return _EPOCH + timedelta(milliseconds=number)
    raise ValueError("not a date")
