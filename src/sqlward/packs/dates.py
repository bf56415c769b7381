"""Dates as people write them: `2026-03-01`, `today - 29 days`, `start of month`, `end_date + 1 day`."""

import re
from calendar import monthrange
from collections.abc import Mapping
from datetime import date
from typing import Any, NamedTuple

FORMS = "YYYY-MM-DD, or such as today, 7 days ago, start of month"

_DAYS, _MONTHS = {"d": 1, "w": 7}, {"m": 1, "q": 3, "y": 12}
_UNIT = r"(?P<unit>d(?:ays?)?|w(?:eeks?)?|m(?:onths?)?|q(?:uarters?)?|y(?:ears?)?)"
_STEP = re.compile(rf" ?(?P<sign>[+-]) ?(?:(?P<count>\d{{1,6}}) ?|(?P<name>[a-z]\w*) ){_UNIT}\b", re.I | re.A)
_AGO = re.compile(rf"(?P<count>\d{{1,6}}) ?{_UNIT} ago", re.I | re.A)
_CALENDAR = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T ]\d\d:\d\d(?::[\d.]+)?(?:Z|[+-]\d\d:\d\d)?)?", re.A)
_WORD = re.compile(r"start of (?:the |this )?(?P<period>week|month|quarter|year)|[a-z]\w*|", re.I | re.A)
_NEAR_TODAY = {"": 0, "today": 0, "now": 0, "yesterday": -1, "tomorrow": 1}
_LONGEST = 200


class Step(NamedTuple):
    sign: int
    count: int | str  # type: ignore[assignment]  # a number, or the name of one
    unit: str


class DateRule(NamedTuple):
    start: date | str | None  # a day, the name of one, or None for today
    period: str | None  # goes back to the start of this
    steps: tuple[Step, ...]

    @property
    def names(self) -> dict[str, str]:
        """The type that each value it refers to must have."""
        counts = {step.count: "integer" for step in self.steps if isinstance(step.count, str)}
        return counts | ({self.start: "date"} if isinstance(self.start, str) else {})

    def on(self, today: date, values: Mapping[str, Any]) -> date | None:
        if any(values[name] is None for name in self.names):
            return None
        day: date = values[self.start] if isinstance(self.start, str) else self.start or today
        if self.period == "w":
            day = _moved(day, -day.weekday(), "d")
        elif self.period:
            day = date(day.year, day.month - (day.month - 1) % _MONTHS[self.period], 1)
        for sign, count, unit in self.steps:
            day = _moved(day, sign * (values[count] if isinstance(count, str) else count), unit)
        return day


def read_rule(text: object) -> DateRule:
    """Raises ValueError."""
    if isinstance(text, date):
        text = text.isoformat()
    if not isinstance(text, str) or not 0 < len(text := " ".join(text.split())) <= _LONGEST:
        raise _unreadable()
    if ago := _AGO.fullmatch(text):
        return DateRule(None, None, (Step(-1, int(ago["count"]), ago["unit"][0].lower()),))
    start: date | str | None = None
    period, steps = None, []
    if found := _CALENDAR.match(text):
        try:
            start = date(*map(int, found.groups()))
        except ValueError:
            raise ValueError("is not a day of the calendar") from None
    elif found := _WORD.match(text):
        if found["period"]:
            period = found["period"][0].lower()
        elif (days := _NEAR_TODAY.get(found[0].lower())) is not None:
            steps.append(Step(1, days, "d"))
        else:
            start = found[0]
    while found and found.end() < len(text):
        if found := _STEP.match(text, found.end()):
            steps.append(Step(int(f"{found['sign']}1"), found["name"] or int(found["count"]), found["unit"][0].lower()))
    if not found:
        raise _unreadable()
    return DateRule(start, period, tuple(steps))


def read_argument(text: object) -> DateRule:
    rule = read_rule(text)
    if rule.names:
        raise _unreadable()
    return rule


def _unreadable() -> ValueError:
    return ValueError("is not a date with its year first, nor a relative one")


def _moved(day: date, count: int, unit: str) -> date:
    """It stops at the ends of the calendar, so that 9999-12-31 can stand for "no end"."""
    if unit in _DAYS:
        return date.fromordinal(min(max(day.toordinal() + count * _DAYS[unit], 1), date.max.toordinal()))
    year, month = divmod(day.year * 12 + day.month - 1 + count * _MONTHS[unit], 12)
    if not date.min.year <= year <= date.max.year:
        return date.max if count > 0 else date.min
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))
