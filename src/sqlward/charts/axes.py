"""Which column goes on which axis."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from sqlward.charts.fields import NULL, Field, Value
from sqlward.charts.hints import ChartType, Hint
from sqlward.errors import INVALID_ARGUMENT, UNKNOWN_COLUMN, Refusal
from sqlward.tools.params import choices_hint, shown

MOST_MEASURES = 6
MOST_SERIES = 10
MOSTLY = 0.8  # with this share of different values a column names its rows, and the rest are namesakes
_SCALE_RATIO = 10  # a measure this much smaller than another would lie flat on their shared axis
_SELECT_A_NUMBER = "Select a number too, such as a count or a sum. Cast a duration or money to a number."


@dataclass(frozen=True, slots=True)
class Axes:
    x: Field | None
    measures: list[Field]
    series: Field | None = None
    names: Field | None = None  # tells scatter points apart
    left_out: Sequence[Field] = ()


def assign_axes(fields: list[Field], hint: Hint) -> Axes:
    fields = sorted(fields, key=lambda field: not _is_mentioned(field, hint.words))
    x = _find(fields, hint.x_axis) if hint.x_axis else None
    series = _find(fields, hint.series) if hint.series else None
    asked = _named_measures(fields, hint.y_axis) if hint.y_axis else []
    if asked and asked[0].role != "number":
        if hint.chart_type == ChartType.HEATMAP and not series:
            series, asked = asked[0], []
        elif x is None or x.role == "number":  # the axes of a bar chart that lies on its side
            x, asked = asked[0], [x] if x else []
    if wrong := next((field for field in asked if field.role != "number"), None):
        numbers = [field.name for field in fields if field.role == "number"]
        advice = choices_hint("", numbers) if numbers else _SELECT_A_NUMBER
        raise Refusal(INVALID_ARGUMENT, f"y_axis {shown(wrong.name)} does not hold numbers.", advice)

    free = [field for field in fields if all(field is not taken for taken in (x, series, *asked))]
    measures = [field for field in free if field.is_measure]
    dimensions = sorted((field for field in free if not field.is_measure), key=_rank_as_x)
    if not measures and not asked and len(fields) > 1 and free and free[-1].role == "number" and free[-1].is_period:
        measures = [free[-1]]
        dimensions.remove(free[-1])
    several_rows = len(fields[0].values) > 1
    has_pairs = measures and len(measures) + len(asked) > 1 and several_rows
    if x is None and has_pairs and (hint.chart_type == ChartType.SCATTER or not _tell_rows_apart(dimensions, hint)):
        x = measures.pop(0)
    if x is None and dimensions:
        x = dimensions.pop(0)
    if not measures and not asked:
        return _counted(x or fields[0], dimensions) if several_rows else Axes(None, fields[:MOST_MEASURES])

    names = None
    if x is not None and x.is_measure:
        names = max(dimensions, key=lambda field: (not field.is_key, field.distinct), default=None)
        groups = [field for field in dimensions if 1 < field.distinct <= min(MOST_SERIES, len(field.values) // 2)]
        series = series or next(iter(groups), None)
    elif x is not None and series is None:
        x, series = _with_series(x, dimensions, may_swap=not hint.x_axis)
    if x is None and several_rows:
        x = Field("row", "number", [Value(str(row), row) for row in range(1, len(fields[0].values) + 1)])
    candidates = asked or measures
    if not several_rows and hint.chart_type in (None, ChartType.FIGURE):
        drawn = candidates[:MOST_MEASURES]
    elif series or (x and hint.chart_type in (ChartType.PIE, ChartType.SCATTER) and several_rows):
        drawn = candidates[:1]
    else:
        mentioned = [field for field in measures if _is_mentioned(field, hint.words)]
        drawn = (asked or mentioned or (_alike(measures) if x else measures))[:MOST_MEASURES]
    return Axes(x, drawn, series, names, [field for field in candidates if field not in drawn])


def _tell_rows_apart(dimensions: list[Field], hint: Hint) -> bool:
    """If they do not, two measures are better drawn against each other."""
    named = [field for field in dimensions if not field.is_key]
    if not named:
        return len(dimensions) == 1 and dimensions[0].name.casefold() != "id"
    if hint.chart_type or any(field.role == "time" for field in named):
        return True
    return len(set(zip(*(field.values for field in named), strict=True))) >= MOSTLY * len(named[0].values)


def _rank_as_x(field: Field) -> tuple[bool, bool, bool]:
    return field.distinct == 1, field.is_key, not (field.role == "time" or field.is_period)


def _with_series(x: Field, others: list[Field], may_swap: bool) -> tuple[Field, Field | None]:
    """A second dimension, where x alone does not tell the rows apart."""
    count = len(x.values)
    if may_swap and (x.role == "time" or x.is_period):
        # Rows of `name, joined_on, total` are about names: a date that is not in order only describes them.
        named = next((field for field in others if field.role == "label" and field.distinct == count), None)
        if named and not named.is_period and not _is_sorted(x):
            return named, None
    if x.distinct == count:
        return x, None
    apart = [field for field in others if len(set(zip(x.values, field.values, strict=True))) == count]
    if not apart:
        return x, None
    other = min(apart, key=lambda field: (field.is_key, field.distinct))
    if other.distinct == count:
        return (other, None) if may_swap and not other.is_key and x.role == "label" else (x, None)
    if may_swap and x.is_period and other.is_period and other.distinct > x.distinct:
        return other, x  # months along the axis, and a line for each year
    return x, other


def _is_sorted(field: Field) -> bool:
    steps = list(pairwise(value.at or value.text for value in field.values if value is not NULL))
    try:
        return all(a <= b for a, b in steps) or all(a >= b for a, b in steps)  # type: ignore[operator]
    except TypeError:
        return False


def _alike(measures: list[Field]) -> list[Field]:
    """The first measure, and those of its size."""
    sizes = [max((abs(value.at or 0) for value in field.values), default=0) for field in measures]
    first = next((size for size in sizes if size), 0)
    return [field for field, size in zip(measures, sizes, strict=True) if size > 0 and _near(size, first)] or measures


def _near(size: float, other: float) -> bool:
    return max(size, other) <= _SCALE_RATIO * min(size, other)


def _counted(x: Field, others: list[Field]) -> Axes:
    """With no number to draw, the rows of each value are counted."""
    if x.distinct == len(x.values):
        x = next((field for field in others if 1 < field.distinct < len(field.values)), x)
    if x.distinct == len(x.values):
        raise Refusal(INVALID_ARGUMENT, "The result has no number to draw.", _SELECT_A_NUMBER)
    counts = Counter(x.values).most_common()
    rows = Field("number of rows", "number", [Value(str(count), count) for _, count in counts])
    return Axes(replace(x, values=[value for value, _ in counts]), [rows])


def _is_mentioned(field: Field, words: str) -> bool:
    name, text = (re.sub(r"[_\s]+", " ", part).casefold() for part in (field.name, words))
    return len(name) > 1 and re.search(rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", text) is not None


def _named_measures(fields: list[Field], names: str) -> list[Field]:
    if any(field.name == names for field in fields):
        return [_find(fields, names)]
    return [_find(fields, name) for name in dict.fromkeys(names.split(","))]


def _find(fields: list[Field], name: str) -> Field:
    """By its name in any letter case, or by the end of it: `amount` finds the only `sum_amount`."""
    wanted = name.strip().casefold()
    for matches in (
        [field for field in fields if field.name == name],
        [field for field in fields if field.name.strip().casefold() == wanted],
        [field for field in fields if field.name.casefold().endswith(f"_{wanted}")],
        [field for field in fields if field.name.casefold().startswith((f"{wanted}_", f"{wanted}:"))],
    ):
        if len(matches) == 1:
            return matches[0]
    hint = choices_hint(name, (field.name for field in fields))
    raise Refusal(UNKNOWN_COLUMN, f"The result has no column {shown(name)}.", hint)
