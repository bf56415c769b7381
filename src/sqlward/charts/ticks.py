"""Ticks for a time axis, never finer than the data's own steps."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import Any

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MOST_TICKS = 8
_MONTH_STEPS = (1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1_200, 6_000, 24_000)


def instant(milliseconds: float) -> str:
    return _time(milliseconds).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def time_axis(places: Collection[float]) -> dict[str, Any]:
    times = [_time(place) for place in places] or [_EPOCH]
    first, last = min(times), max(times)
    days = (last - first).days
    has_clock = any(time.hour or time.minute or time.second for time in times)
    if has_clock and days < 4:
        return {"format": "%Y-%m-%d %H:%M" + (":%S" if last - first < timedelta(minutes=10) else ""), "tickCount": 5}
    if days < 90 and (has_clock or any(time.day != 1 for time in times)):
        step = next(step for step in (1, 2, 7, 14) if days // step < _MOST_TICKS)
        start = first.replace(hour=0, minute=0, second=0, microsecond=0)
        ticks = [start + timedelta(days=day) for day in range(0, (last - start).days + 1, step)]
        form = "%Y-%m-%d"
    else:
        low, high = (time.year * 12 + time.month - 1 for time in (first, last))
        finest = next(step for step in (12, 3, 1) if step == 1 or all(_starts(time, step) for time in times))
        step = next(step for step in _MONTH_STEPS if step % finest == 0 and (high - low) // step < _MOST_TICKS)
        months = [month for month in range(low, high + 1) if month % step == 0]
        ticks = [datetime(month // 12, month % 12 + 1, 1, tzinfo=UTC) for month in months]
        form = "%Y" if step >= 12 else "%Y-%m"
    # As parts, because Vega's interpreter, which pages use in place of eval, takes milliseconds for a year.
    values = [
        {"year": tick.year, "month": tick.month, "date": tick.day, "utc": True} for tick in ticks if tick >= first
    ]
    return {"format": form, "values": values}


def _starts(time: datetime, months: int) -> bool:
    return time.day == 1 and (time.month - 1) % months == 0


def _time(milliseconds: float) -> datetime:
    return _EPOCH + timedelta(milliseconds=milliseconds)
