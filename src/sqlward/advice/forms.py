"""Each engine's form of what other dialects write differently, where sqlglot's translation has none that runs.

A form is keyed by a function's name, with its number of arguments where that matters. `{0}` is the first argument, and
`{unit}` a unit of time among them.
"""

_STRFTIME_PARTS = {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M", "second": "%S", "week": "%W"}
_SQLITE_STARTS = {
    **{unit: f"date({{0}}, 'start of {unit}')" for unit in ("year", "month", "day")},
    "quarter": "date({0}, 'start of month', '-' || ((strftime('%m', {0}) - 1) % 3) || ' months')",
    "week": "date({0}, '-6 days', 'weekday 1')",
    "hour": "strftime('%Y-%m-%d %H:00:00', {0})",
}
_MYSQL_STARTS = {
    "year": "DATE_FORMAT({0}, '%Y-01-01')",
    "quarter": "MAKEDATE(YEAR({0}), 1) + INTERVAL (QUARTER({0}) - 1) QUARTER",
    "month": "DATE_FORMAT({0}, '%Y-%m-01')",
    "week": "DATE({0}) - INTERVAL WEEKDAY({0}) DAY",
    "day": "DATE({0})",
    "hour": "DATE_FORMAT({0}, '%Y-%m-%d %H:00:00')",
}
_EVERYWHERE = {
    **dict.fromkeys(("now/0", "getdate/0", "sysdate/0", "sysdatetime/0", "systimestamp/0"), "CURRENT_TIMESTAMP"),
    **dict.fromkeys(("curdate/0", "today/0", "current_date/0"), "CURRENT_DATE"),
    **dict.fromkeys(("ifnull/2", "isnull/2", "nvl/2"), "COALESCE({0}, {1})"),
    **dict.fromkeys(("if/3", "iif/3", "iff/3"), "CASE WHEN {0} THEN {1} ELSE {2} END"),
    **dict.fromkeys(("len/1", "char_length/1"), "length({0})"),
    **dict.fromkeys(("count_if/1", "countif/1"), "count(CASE WHEN {0} THEN 1 END)"),
    **dict.fromkeys(("to_date/1", "date/1"), "CAST({0} AS DATE)"),
    "safe_divide/2": "1.0 * ({0}) / NULLIF({1}, 0)",
}

# By `Dialect.sqlglot`. A key may end in a unit of time, which is then not among the arguments.
FORMS: dict[str, dict[str, str]] = {
    "sqlite": {
        **_EVERYWHERE,
        **{f"date_trunc/1/{unit}": form for unit, form in _SQLITE_STARTS.items()},
        **{
            key: f"CAST(strftime('{code}', {{0}}) AS INTEGER)"
            for unit, code in _STRFTIME_PARTS.items()
            for key in (f"{unit}/1", f"extract/1/{unit}", f"date_part/1/{unit}", f"datepart/1/{unit}")
        },
        **dict.fromkeys(("quarter/1", "extract/1/quarter"), "(strftime('%m', {0}) + 2) / 3"),
        "extract/1/dow": "CAST(strftime('%w', {0}) AS INTEGER)",
        "extract/1/epoch": "CAST(strftime('%s', {0}) AS INTEGER)",
        "datediff/2": "julianday({0}) - julianday({1})",
        **{f"{name}/2/day": "julianday({1}) - julianday({0})" for name in ("datediff", "date_diff", "timestampdiff")},
        **{
            f"{name}/2/{unit}": f"datetime({{1}}, ({{0}}) || ' {unit}s')"
            for name in ("dateadd", "date_add")
            for unit in ("year", "month", "day", "hour", "minute")
        },
        "to_date/1": "date({0})",
        "left/2": "substr({0}, 1, {1})",
        "right/2": "substr({0}, -({1}))",
        "concat/2": "{0} || {1}",
        "concat/3": "{0} || {1} || {2}",
        "array_agg/1": "json_group_array({0})",
        **dict.fromkeys(("stddev_pop/1", "std/1"), "sqrt(avg(({0}) * ({0})) - avg({0}) * avg({0}))"),
    },
    "postgres": {
        **_EVERYWHERE,
        **{f"{unit}/1": f"EXTRACT({unit.upper()} FROM {{0}})" for unit in (*_STRFTIME_PARTS, "quarter")},
        "round/2": "round(CAST({0} AS numeric), {1})",
        "datediff/2": "CAST({0} AS date) - CAST({1} AS date)",
        **{f"{name}/2/day": "CAST({1} AS date) - CAST({0} AS date)" for name in ("datediff", "date_diff")},
        "dateadd/2/": "{1} + ({0}) * INTERVAL '1 {unit}'",
        "datepart/1/": "EXTRACT({unit} FROM {0})",
        "julianday/1": "EXTRACT(JULIAN FROM {0})",
        "group_concat/1": "string_agg(CAST({0} AS text), ',')",
        "median/1": "percentile_cont(0.5) WITHIN GROUP (ORDER BY {0})",
        "instr/2": "strpos({0}, {1})",
    },
    "mysql": {
        **_EVERYWHERE,
        **{f"date_trunc/1/{unit}": form for unit, form in _MYSQL_STARTS.items()},
        **dict.fromkeys(("date_part/1/", "datepart/1/"), "EXTRACT({unit} FROM {0})"),
        **dict.fromkeys(("datediff/2/", "date_diff/2/"), "TIMESTAMPDIFF({unit}, {0}, {1})"),
        "dateadd/2/": "{1} + INTERVAL ({0}) {unit}",
        "julianday/1": "TO_DAYS({0})",
        "len/1": "CHAR_LENGTH({0})",
    },
}

_ALL_BUT_MYSQL = "postgres duckdb sqlite trino"
# A pattern for a statement with its strings emptied, the grammars that have that syntax, and what the others write.
FOREIGN_SYNTAX = (
    (r"\bselect\s+(distinct\s+)?top\s*[\d(]", "", "In place of TOP n, end the statement with LIMIT n."),
    (r"\brownum\s*<", "", "In place of ROWNUM, end the statement with LIMIT n."),
    (r"\bfetch\s+(first|next)\b", "postgres duckdb trino", "In place of FETCH FIRST, write LIMIT n."),
    (r"\blimit\s+\d+\s*,", "mysql sqlite", "In place of LIMIT skip, n, write LIMIT n OFFSET skip."),
    (r"`", "mysql sqlite", "Quote a name as {quoted}, not with backticks."),
    (r"[\s,.]\[[^\W\d][\w ]*\]", "sqlite duckdb", "Quote a name as {quoted}, not with brackets."),
    (r"\bilike\b", "postgres duckdb", "In place of a ILIKE b, write lower(a) LIKE lower(b)."),
    (r"::", "postgres duckdb", "In place of x::type, write CAST(x AS type)."),
    (r"\bqualify\b", "duckdb", "In place of QUALIFY, filter on the window function in an outer query."),
    (r"\bdistinct\s+on\b", "postgres duckdb", "In place of DISTINCT ON, filter on row_number() in an outer query."),
    (r"\binterval\s+['\d]", "postgres duckdb mysql trino", "Shift a time with datetime(x, '-7 days')."),
    (r"\binterval\s+\d", "duckdb mysql sqlite", "Quote an interval's number: INTERVAL '7' DAY."),
    (r"\binterval\s+''(?!\s*(year|month|week|day|hour|min|sec))", "postgres duckdb sqlite", "Write INTERVAL '7' DAY."),
    (r"\b(date|timestamp)\s+''", "postgres duckdb mysql trino", "Write a date as plain text: '2024-01-31'."),
    (r"\bnulls\s+(first|last)\b", _ALL_BUT_MYSQL, "In place of NULLS LAST, order by x IS NULL, x."),
    (r"\bfilter\s*\(\s*where\b", _ALL_BUT_MYSQL, "In place of FILTER, aggregate CASE WHEN ... THEN x END."),
    (r"\bfull\s+(outer\s+)?join\b", _ALL_BUT_MYSQL, "In place of FULL JOIN, unite a LEFT and a RIGHT JOIN."),
)


def forms_of(grammar: str) -> dict[str, str]:
    return FORMS.get(grammar, _EVERYWHERE)
