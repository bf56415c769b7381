"""Dates, as the stretches of time that they name: `2024-03-01` is a whole day, and `last_month` a whole month."""

import calendar
import re
import unicodedata
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple

TICK = timedelta(microseconds=1)


class Clock(NamedTuple):
    now: datetime  # with the zone in which days begin and end

    @property
    def zone(self) -> tzinfo:
        return self.now.tzinfo or UTC


class Span(NamedTuple):
    """Both ends are inside it. They have a zone where they are instants, and none where they are read off a wall."""

    first: datetime
    last: datetime
    relative: bool = False

    @property
    def is_whole_days(self) -> bool:
        return self.first.time() == datetime.min.time() and self.last.time() == datetime.max.time()

    def on_wall(self, zone: tzinfo) -> Span:
        if self.first.tzinfo is None:
            return self
        first, last = (end.astimezone(zone).replace(tzinfo=None) for end in (self.first, self.last))
        return Span(first, last, self.relative)


_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_UNIT = "(minute|hour|day|week|month|quarter|year)"
_STEPS = {"this": 0, "current": 0, "last": -1, "previous": -1, "prior": -1, "next": 1}
_SYNONYMS = {
    word: meaning
    for meaning, words in {
        "this day": "today 今天 今日",
        "last day": "yesterday 昨天 昨日",
        "next day": "tomorrow 明天",
        "this week": "本周 这周",
        "last week": "上周",
        "this month": "本月 这个月",
        "last month": "上月 上个月",
        "this quarter": "本季度",
        "last quarter": "上季度 上个季度",
        "this year": "今年",
        "last year": "去年",
        "week to date": "wtd",
        "month to date": "mtd",
        "quarter to date": "qtd",
        "year to date": "ytd",
    }.items()
    for word in words.split()
}
_CHINESE_DAYS = re.compile(r"(?:最近|近|过去) ?(\d+) ?天")
_CALENDAR_UNIT = re.compile(f"({'|'.join(_STEPS)}) ?{_UNIT}")
_ROLLING = re.compile(rf"(last|past|next) ?(\d{{1,5}}) ?{_UNIT}s?")
_AGO = re.compile(rf"(\d{{1,5}}) ?{_UNIT}s? ago")
_TO_DATE = re.compile(f"{_UNIT} to date")

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for spelling in (name, name[:3], name[:4])
}
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.年] ?(\d\d?)(?:[-/.月] ?(\d\d?)[日号]?|月)?|年)?|(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})")
_NAMED_MONTH = re.compile(r"(?:(\d\d?)(?:st|nd|rd|th)?[ -])?([a-z]+)\.?(?: (\d\d?)(?:st|nd|rd|th)?)?,?[ -](\d{4})")
_QUARTER = re.compile(r"(\d{4})[- ]?q([1-4])|q([1-4])[- ](\d{4})")
_WEEK = re.compile(r"(\d{4})-?w(\d\d)")
_WITH_TIME = re.compile(r"(.+?)[t ](\d\d?)(:\d\d(?::\d\d(?:\.\d+)?)?) ?(z|utc|[+-]\d\d(?::?\d\d)?)?")


def read_span(text: str, clock: Clock | None) -> Span | None:
    """None for what is no date at all. A `ValueError` says what is wrong with one that tries to be."""
    text = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    try:
        return _fixed(text) or (_relative(text, clock.now) if clock else None)
    except OverflowError:
        raise ValueError("is out of range") from None


def depends_on_clock(text: str) -> bool:
    try:
        span = read_span(text, _ANY_CLOCK)
    except ValueError:
        return False
    return span is not None and (span.relative or span.first.tzinfo is not None)


def unit_around(moment: datetime, unit: str, steps: int = 0) -> Span:
    """The calendar unit that holds this moment, or one so many steps from it. Weeks begin on Monday."""
    first = moment.replace(second=0, microsecond=0)
    if unit != "minute":
        first = first.replace(minute=0) if unit == "hour" else first.replace(hour=0, minute=0)
    if unit == "week":
        first -= timedelta(days=first.weekday())
    elif unit in _MONTHS_IN:
        first = first.replace(day=1, month=first.month - (first.month - 1) % _MONTHS_IN[unit])
    first = _shifted(first, unit, steps)
    try:
        return Span(first, _shifted(first, unit, 1) - TICK)
    except OverflowError:  # 9999-12-31 often stands for "no end"
        return Span(first, datetime.max.replace(tzinfo=first.tzinfo))


def _shifted(moment: datetime, unit: str, steps: int) -> datetime:
    if unit not in _MONTHS_IN:
        return moment + timedelta(**{f"{unit}s": steps})
    year, month = divmod(moment.year * 12 + moment.month - 1 + steps * _MONTHS_IN[unit], 12)
    if not datetime.min.year <= year <= datetime.max.year:
        raise OverflowError
    return moment.replace(year, month + 1, min(moment.day, calendar.monthrange(year, month + 1)[1]))


def _relative(text: str, now: datetime) -> Span | None:
    text = _CHINESE_DAYS.sub(r"last \1 days", text.replace("_", " ").replace("-", " ").removeprefix("the "))
    text, wall = _SYNONYMS.get(text, text), now.replace(tzinfo=None)
    today = unit_around(wall, "day")
    if text == "now":
        return Span(now, now, True)
    if match := _CALENDAR_UNIT.fullmatch(text):
        return unit_around(wall, match[2], _STEPS[match[1]])._replace(relative=True)
    if match := _TO_DATE.fullmatch(text):
        return Span(unit_around(wall, match[1]).first, today.last, True)
    if match := _AGO.fullmatch(text):
        if match[2] in ("minute", "hour"):
            then = _shifted(now.astimezone(UTC), match[2], -int(match[1]))
            return Span(then, then, True)
        return unit_around(_shifted(wall, match[2], -int(match[1])), "day")._replace(relative=True)
    if (match := _ROLLING.fullmatch(text)) and (count := int(match[2])):
        unit, ahead = match[3], match[1] == "next"
        if unit in ("minute", "hour"):  # elapsed time, whatever daylight saving does to the clocks
            then = _shifted(now.astimezone(UTC), unit, count if ahead else -count)
            return Span(min(then, now), max(then, now), True)
        if ahead:
            return Span(today.first, _shifted(today.first, unit, count) - TICK, True)
        return Span(_shifted(today.first, unit, -count) + timedelta(days=1), today.last, True)
    return None


def _fixed(text: str) -> Span | None:
    if match := _YEAR_FIRST.fullmatch(text):
        return _calendar(*filter(None, match.groups()))
    if match := _QUARTER.fullmatch(text):
        return unit_around(_calendar(match[1] or match[4], int(match[2] or match[3]) * 3).first, "quarter")
    if match := _WEEK.fullmatch(text):
        return unit_around(datetime.fromisocalendar(int(match[1]), int(match[2]), 1), "week")
    if match := _YEAR_LAST.fullmatch(text):
        low, high = sorted([int(match[1]), int(match[2])])
        if low != high and high <= 12:
            raise ValueError("could have the day or the month first")
        return _calendar(match[3], low, high)
    if (match := _NAMED_MONTH.fullmatch(text)) and match[2] in _MONTHS and not (match[1] and match[3]):
        return _calendar(match[4], _MONTHS[match[2]], *filter(None, [match[1], match[3]]))
    if (match := _WITH_TIME.fullmatch(text)) and (day := _fixed(match[1])) and day.first.date() == day.last.date():
        offset = "Z" if match[4] in ("z", "utc") else match[4] or ""
        moment = datetime.fromisoformat(f"{day.first.date()}T{match[2]:0>2}{match[3]}{offset}")
        return Span(moment, moment)
    return None


def _calendar(*parts: str | int) -> Span:
    year, month, day = (*map(int, parts), 1, 1)[:3]
    try:
        return unit_around(datetime(year, month, day), ("year", "month", "day")[len(parts) - 1])
    except ValueError:
        raise ValueError("is not in the calendar") from None


_ANY_CLOCK = Clock(datetime(2000, 1, 1, tzinfo=UTC))
