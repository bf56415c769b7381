"""Numbers as people write them. Whatever would lose a digit or a leading zero is no number."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from sqlward.engines.duckdb.files.model import Unreadable, setting
from sqlward.engines.duckdb.files.spellings import VALUE, Spelling, matches

Mark = Literal["point", "comma"]

_CURRENCY = "[$€£¥₹₩₽₺₪฿₫]"
_GAP = "[ \xa0\u202f]"
_UNIT = re.compile(
    rf"[-−(]?((?:[A-Z]{{0,2}}{_CURRENCY}){_GAP}?|[A-Z]{{3}}{_GAP})?(.*?[0-9])"
    rf"({_GAP}?(?:%|{_CURRENCY})|{_GAP}[^\W\d]{{1,4}})?[-)]?"
)
_FLOAT = r"-?(0|[1-9][0-9]*)(\.[0-9]+)?|-?[0-9]\.[0-9]+[eE][-+]?[0-9]{1,3}|-?[0-9][eE][-+][0-9]{1,3}|-?(?i:inf(inity)?)"
_DIGITS = f"length(trim(regexp_replace({VALUE}, '[eE].*|[^0-9]', '', 'g'), '0'))"
_DOUBLE = Spelling(
    "DOUBLE",
    f"{matches(_FLOAT)} AND (length({VALUE}) <= 15 OR {_DIGITS} <= 15 "
    f"OR TRY_CAST({VALUE} AS DOUBLE)::VARCHAR = {VALUE})",
    f"{VALUE}::DOUBLE",
)
_INTEGER = Spelling("BIGINT", f"TRY_CAST({VALUE} AS BIGINT)::VARCHAR = {VALUE}", f"{VALUE}::BIGINT")
_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_NO_NUMBER = {"point": re.compile(r"[0-9][-/:][0-9]"), "comma": re.compile(r"[0-9][-/:][0-9]|\.(?![0-9]{3})")}
_LONGEST_FRACTION = 9  # a longer one is most likely a double's
_LOOSE = re.compile(
    rf"[-−+(]?(?:{_CURRENCY} ?)?[.,]?\d[\d.,' \xa0\u202f]*(?:[eE][-+]?\d+)?(?: ?(?:%|{_CURRENCY}))?[-)]?"
)


class Marks(NamedTuple):
    """What is known of a file's decimal mark."""

    likely: Mark | None
    is_proven: bool  # by a setting or another column
    native: bool  # 1.234 was a number in the file, and no text


def looks_numeric(text: str) -> bool:
    return bool(_LOOSE.fullmatch(text))


def number_spellings(values: Sequence[str], column: str, marks: Marks) -> Iterator[Spelling]:
    if all(re.fullmatch("0|-?[1-9][0-9]{0,18}", value) for value in values):
        yield _INTEGER
        return
    by_point, by_comma = _fixed(values, "point"), _fixed(values, "comma")
    if not (by_point or any("," in value for value in values) or marks[:2] == ("comma", True)):
        by_comma = None  # 192.168.100.200
    if marks.native and any("." in value and _PLAIN.fullmatch(value) for value in values):
        by_comma = None
    if by_point and by_comma and any("." in value or "," in value for value in values):
        if marks.likely is None:
            problem = f"The numbers in column {column} are written like 1.234 or 1,234, which can be read in two ways."
            doubt = Unreadable(problem, f"Set {setting('decimal_mark', 'comma')} (or `point`) for the database.")
            yield Spelling("VARCHAR", f"({by_point.fits}) AND ({by_comma.fits})", VALUE, doubt=doubt)
        else:
            yield by_comma if marks.likely == "comma" else by_point
        return
    if all(re.fullmatch(_FLOAT, value) for value in values) and any(
        re.search(rf"[a-zA-Z]|\.[0-9]{{{_LONGEST_FRACTION + 1}}}", value) for value in values
    ):
        yield _DOUBLE
    if by_point:
        yield by_point._replace(habit="point" if not by_comma else None)
    elif by_comma:
        yield by_comma._replace(habit="comma")


def _fixed(values: Sequence[str], mark: Mark) -> Spelling | None:
    """Whole numbers, or decimals with every digit kept."""
    point, group = (".", ",") if mark == "point" else (",", ".")
    if not _UNIT.fullmatch(values[0]) or any(map(_NO_NUMBER[mark].search, values)):
        return None
    parts = [_UNIT.fullmatch(value) for value in values]
    units = {(part[1] or "", part[3] or "") for part in parts if part}
    if None in parts or len(units) != 1:
        return None
    [(before, after)] = units
    numerals = [part[2].partition(point) for part in parts if part]
    scale = max(len(fraction) for _, _, fraction in numerals)
    digits = scale + max(sum(map(str.isdigit, whole)) for whole, _, _ in numerals)
    width = 18 if digits <= (15 if scale else 18) else 38
    if digits > (38 if scale else 18) or scale >= width:
        return None
    type_name = f"DECIMAL({width}, {scale})" if scale else "BIGINT"
    whole = f"0|[1-9][0-9]{{0,{width - scale - 1}}}"
    fraction = f"({re.escape(point)}[0-9]{{1,{scale}}})?" if scale else ""
    if all(_PLAIN.fullmatch(value.replace(point, ".")) and group not in value for value in values):
        pattern = f"-?({whole}){fraction}"
        value = f"{VALUE}::{type_name}" if mark == "point" else f"replace({VALUE}, ',', '.')::{type_name}"
        return Spelling(type_name, matches(pattern), value) if _all_match(pattern, values) else None

    # Without a fraction or a plain number beside them, these are more likely codes and telephone numbers.
    is_amount = bool(scale or before or after or any(re.fullmatch("-?[0-9]+", value) for value in values))
    groups = f"[{group}'’\xa0\u202f{' ' * is_amount}]"
    whole += (
        f"|[1-9][0-9]{{0,2}}({groups}[0-9]{{3}})+|[1-9][0-9]?(,[0-9]{{2}})+,[0-9]{{3}}"
        if mark == "point"
        else f"|[1-9][0-9]{{0,2}}({groups}[0-9]{{3}})+"
    )
    body = f"(({whole}){fraction}{f'|{fraction[:-1]}' if scale else ''})"
    prefix, suffix = _literal(before), _literal(after)
    plus = "+" if scale or after or any(value[0] in "-−" for value in values) else ""
    forms = [f"[-−{plus}]?{prefix}{body}{suffix}", f"{prefix}[-−]{body}{suffix}"]
    forms += [rf"\({prefix}{body}{suffix}\)", rf"{prefix}\({body}\){suffix}", f"{prefix}{body}{suffix}-"] * is_amount
    pattern = "|".join(forms)
    if not _all_match(pattern, values):
        return None
    numeral = f"replace(regexp_replace({VALUE}, '[^0-9{point}]', '', 'g'), ',', '.')"
    value = f"TRY_CAST(if(regexp_matches({VALUE}, '[-−(]'), '-', '') || {numeral} AS {type_name})"
    caveat = f"Its unit, {unit}, is left out." if (unit := (before + after).strip()) else None
    return Spelling(type_name, f"{matches(pattern)} AND {value} IS NOT NULL", value, caveat)


def _literal(text: str) -> str:
    return text.replace("$", r"\$")


def _all_match(pattern: str, values: Sequence[str]) -> bool:
    return all(map(re.compile(pattern).fullmatch, values))
