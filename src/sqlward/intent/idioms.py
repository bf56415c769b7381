"""How each family of SQL spells the few things that intents need and the standard leaves open."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sqlward.sql.dialect import Dialect

CALENDAR_BUCKETS = ("year", "quarter", "month", "week", "day", "hour")
NUMBERED_BUCKETS = ("weekday", "hour_of_day")  # Monday is 1


@dataclass(frozen=True, kw_only=True)
class Idioms:
    """In each template, `{0}` is the value. The defaults are standard SQL."""

    buckets: Mapping[str, str] = field(default_factory=dict)  # the same labels on every engine
    as_text: str = "CAST({0} AS varchar)"
    average: str = "CAST({sum} AS double precision) / nullif(count({0}), 0)"
    group_concat: str = "listagg({text}, ',') WITHIN GROUP (ORDER BY {0})"
    page: str = "LIMIT {limit} OFFSET {offset}"
    nulls_last: bool = True  # whether it has NULLS LAST
    has_instants: bool = True  # a bound time can carry its offset
    in_session_zone: str = "{0}"  # where an instant keeps the zone that it was written in
    single_floats: tuple[str, ...] = ("real",)  # types of 32 bits
    clock: str = "SELECT LOCALTIMESTAMP, NULL"  # the session's wall clock, and its zone's name; "" where it is UTC
    stored_moment: str | None = None  # where any column can hold any value: a date in any form, as ISO text

    @property
    def loose(self) -> bool:
        return self.stored_moment is not None


def _formatted(function: str, quarter: str, week: str, weekday: str, **others: str) -> dict[str, str]:
    """For engines that format dates as C's strftime does."""
    patterns = {"year": "%Y", "month": "%Y-%m", "day": "%Y-%m-%d", "hour": "%Y-%m-%d %H:00"}
    buckets = {unit: function.replace("PATTERN", f"'{pattern}'") for unit, pattern in patterns.items()}
    week = buckets["day"].replace("{0}", week)
    return buckets | {"quarter": quarter, "week": week, "weekday": weekday, "hour_of_day": "hour({0})"} | others


_POSTGRES = Idioms(
    buckets={
        "year": "to_char({0}, 'YYYY')",
        "quarter": "to_char({0}, 'YYYY-\"Q\"Q')",
        "month": "to_char({0}, 'YYYY-MM')",
        "week": "to_char(date_trunc('week', {0}), 'YYYY-MM-DD')",
        "day": "to_char({0}, 'YYYY-MM-DD')",
        "hour": "to_char({0}, 'YYYY-MM-DD HH24:00')",
        "weekday": "CAST(extract(isodow FROM {0}) AS integer)",
        "hour_of_day": "CAST(extract(hour FROM {0}) AS integer)",
    },
    group_concat="string_agg({text}, ',' ORDER BY {0})",
    clock="SELECT LOCALTIMESTAMP, current_setting('timezone')",
)
_SQLITE = Idioms(
    buckets={
        "year": "substr({0}, 1, 4)",
        "quarter": "substr({0}, 1, 5) || 'Q' || ((substr({0}, 6, 2) + 2) / 3)",
        "month": "substr({0}, 1, 7)",
        "week": "date(substr({0}, 1, 10), '-6 days', 'weekday 1')",
        "day": "substr({0}, 1, 10)",
        "hour": "strftime('%Y-%m-%d %H:00', substr({0}, 1, 16))",
        "weekday": "(strftime('%w', substr({0}, 1, 10)) + 6) % 7 + 1",
        "hour_of_day": "CAST(substr({0}, 12, 2) AS integer)",
    },
    as_text="{0}",
    average="CAST({sum} AS real) / count({0})",
    group_concat="group_concat({0}, ',')",
    has_instants=False,
    single_floats=(),
    clock="",
    stored_moment=(
        "CASE WHEN {0} GLOB '????-??-??*' AND {0} NOT GLOB '??????????*[UZ+-]*' THEN {0} "
        "ELSE sqlward_moment({0}, {zone}) END"
    ),
)
_MYSQL = Idioms(
    buckets=_formatted(
        "date_format({0}, PATTERN)",
        quarter="concat(year({0}), '-Q', quarter({0}))",
        week="{0} - INTERVAL weekday({0}) DAY",
        weekday="weekday({0}) + 1",
    ),
    as_text="CAST({0} AS char)",
    average="CAST({sum} AS double) / nullif(count({0}), 0)",
    group_concat="group_concat({0} ORDER BY {0} SEPARATOR ',')",
    nulls_last=False,
    has_instants=False,
    single_floats=("float",),
    clock="SELECT now(), NULL",
)
_DUCKDB = replace(
    _POSTGRES,
    buckets=_formatted(
        "strftime({0}, PATTERN)",
        quarter="strftime({0}, '%Y') || '-Q' || quarter({0})",
        week="date_trunc('week', {0})",
        weekday="isodow({0})",
    ),
    single_floats=("float", "real"),
    clock="SELECT CAST(now() AS timestamp), NULL",
)
_TRINO = Idioms(
    buckets=_formatted(
        "date_format({0}, PATTERN)",
        quarter="date_format({0}, '%Y') || '-Q' || CAST(quarter({0}) AS varchar)",
        week="date_trunc('week', {0})",
        weekday="day_of_week({0})",
    ),
    average="CAST({sum} AS double) / nullif(count({0}), 0)",
    page="OFFSET {offset} LIMIT {limit}",
    in_session_zone="at_timezone({0}, current_timezone())",
    clock="SELECT localtimestamp, current_timezone()",
)
_BY_FAMILY = {"postgres": _POSTGRES, "sqlite": _SQLITE, "mysql": _MYSQL, "duckdb": _DUCKDB, "trino": _TRINO}
_STANDARD = Idioms()


def idioms_of(dialect: Dialect) -> Idioms:
    return _BY_FAMILY.get(dialect.sqlglot.partition(",")[0], _STANDARD)
