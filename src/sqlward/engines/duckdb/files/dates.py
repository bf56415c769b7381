"""Dates and times as people write them."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from sqlward.engines.duckdb.files.model import Unreadable, setting
from sqlward.engines.duckdb.files.spellings import VALUE, Spelling, matches
from sqlward.sql.dialect import text_literal

Order = Literal["dmy", "mdy"]

_ISO_DATE = "[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}"
_ISO_TIME = r"[ T][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,%d})?)?"
_ZONE = r"Z| UTC|[-+][0-9]{2}(:?[0-9]{2})?"
_ISO = (
    ("DATE", _ISO_DATE),
    ("TIMESTAMP", f"{_ISO_DATE}({_ISO_TIME % 6})?"),
    ("TIMESTAMPTZ", f"{_ISO_DATE}{_ISO_TIME % 6}({_ZONE})"),
    ("TIMESTAMP_NS", f"{_ISO_DATE}({_ISO_TIME % 9})?"),
)

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_SMALL, _YEAR = "[0-9]{1,2}", "[1-9][0-9]{3}"
_NAMES = (("%b", f"(?i:{'|'.join(month[:3] for month in _MONTHS)})"), ("%B", f"(?i:{'|'.join(_MONTHS)})"))
_YEARS = (("%Y", _YEAR), ("%y", "[0-9]{2}"))
# Each is a format for strptime, and its pattern. %1 and %2 are a day and a month, in an order yet to be found.
_DATES = (
    *[(f"%Y{gap}%m{gap}%d", f"{_YEAR}[{gap}]{_SMALL}[{gap}]{_SMALL}") for gap in "-/."],
    ("%Y年%m月%d日", f"{_YEAR}年{_SMALL}月{_SMALL}日"),
    *[(f"%1{gap}%2{gap}%Y", f"{_SMALL}[{gap}]{_SMALL}[{gap}]{_YEAR}") for gap in "-/."],
    ("%1/%2/%y", f"{_SMALL}/{_SMALL}/[0-9]{{2}}"),
    *[
        (f"%d{gap}{month}{gap}{year}", f"{_SMALL}{gap}{months}{gap}{years}")
        for gap in " -"
        for month, months in _NAMES
        for year, years in _YEARS
    ],
    *[
        (f"{month} %d{comma} %Y", f"{months} {_SMALL}{comma} {_YEAR}")
        for month, months in _NAMES
        for comma in (",", "")
    ],
)
_CLOCK = f"{_SMALL}:[0-9]{{2}}"
_TIMES = (
    ("", ""),
    *[
        (gap + form + zone, gap + pattern + zones)
        for gap in (" ", "T", ", ")
        for form, pattern in (
            ("%H:%M", _CLOCK),
            ("%H:%M:%S", f"{_CLOCK}:[0-9]{{2}}"),
            ("%H:%M:%S.%f", rf"{_CLOCK}:[0-9]{{2}}\.[0-9]{{1,6}}"),
            ("%I:%M %p", f"{_CLOCK} (?i:[AP]M)"),
            ("%I:%M:%S %p", f"{_CLOCK}:[0-9]{{2}} (?i:[AP]M)"),
        )
        for zone, zones in (("", ""), ("%z", "(Z|[-+][0-9]{2}(:?[0-9]{2})?)"), (" %z", " [-+][0-9]{2}:?[0-9]{2}"))
    ],
)
_DATE_THEN_TIME = re.compile(f"(?:{'|'.join(f'({pattern})' for _, pattern in _DATES)})(?=$|[ T,])")


def looks_like_date(text: str) -> bool:
    return bool(_DATE_THEN_TIME.match(text))


def date_spellings(values: Sequence[str], column: str, order: Order | None, fixed: bool) -> Iterator[Spelling]:
    """`order` is the file's, from a setting (`fixed`) or else from its other columns."""
    for type_name, pattern in _ISO:
        if all(map(re.compile(pattern).fullmatch, values)):
            converted = f"TRY_CAST({VALUE} AS {type_name})"
            yield Spelling(type_name, f"{matches(pattern)} AND {converted} IS NOT NULL", converted)
            return
    forms: dict[str, str] = {}
    known = re.compile("(?!)")
    for value in values:
        if not known.fullmatch(value):
            if (found := _form_of(value)) is None:
                return
            forms[found[0]] = found[1]
            known = re.compile("|".join(forms.values()))
    if len({"%z" in form for form in forms}) > 1:
        return
    if not any("%1" in form for form in forms):
        yield _parsed(forms, "dmy")
        return
    pairs = [pair for value in values if (pair := re.match(r"([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]", value))]
    day_first, month_first = (any(int(pair[place]) > 12 for pair in pairs) for place in (1, 2))
    if fixed and order:
        yield _parsed(forms, order)
    elif day_first != month_first:
        proven: Order = "dmy" if day_first else "mdy"
        yield _parsed(forms, proven)._replace(habit=proven)
    elif not day_first and (order or all("%1" not in form or "%1.%2" in form for form in forms)):
        yield _parsed(forms, order or "dmy")  # no country puts the month first and dots between
    elif not day_first:
        problem = f"The dates in column {column} are written like 01/02/2024, and none shows which number is the day."
        doubt = Unreadable(problem, f"Set {setting('date_order', 'dmy')} (or `mdy`) for the database.")
        yield Spelling("VARCHAR", f"{_parsed(forms, 'dmy').fits} AND {_parsed(forms, 'mdy').fits}", VALUE, doubt=doubt)


def _form_of(value: str) -> tuple[str, str] | None:
    if date := _DATE_THEN_TIME.match(value):
        form, pattern = _DATES[(date.lastindex or 1) - 1]
        for time_form, time_pattern in _TIMES:
            if re.fullmatch(time_pattern, value[date.end() :]):
                return form + time_form, pattern + time_pattern
    return None


def _parsed(forms: dict[str, str], order: Order) -> Spelling:
    first, second = ("%d", "%m") if order == "dmy" else ("%m", "%d")
    forms = {form.replace("%1", first).replace("%2", second): pattern for form, pattern in forms.items()}
    # Given two digits, %Y would read a year of the first century.
    branches = [
        f"WHEN {matches(pattern)} THEN try_strptime({VALUE}, {text_literal(form)})" for form, pattern in forms.items()
    ]
    joined = "".join(forms)
    type_name = "TIMESTAMPTZ" if "%z" in joined else "TIMESTAMP" if "%M" in joined else "DATE"
    converted = f"(CASE {' '.join(branches)} END)::{type_name}"
    caveat = "Years of two digits are read as 1969 to 2068." if "%y" in joined else None
    return Spelling(type_name, f"{converted} IS NOT NULL", converted, caveat)
