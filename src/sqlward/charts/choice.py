"""The type of a chart: the one asked for if it would be true to the data, otherwise the one that the data suggests."""

import math
import re
from collections import Counter

from sqlward.charts.axes import MOST_SERIES, MOSTLY, Axes, assign_axes
from sqlward.charts.fields import NULL, Value, printable, read_fields
from sqlward.charts.fitting import fit
from sqlward.charts.hints import ChartType, Hint
from sqlward.charts.model import Chart, Point
from sqlward.results.model import Note, Rows

_LONGEST_TITLE = 400
_MOST_GROUPED_BARS = 48
_MOST_NATURAL_SLICES = 8
_SHARE = re.compile(r"share|percent|pct|proportion|占比|比例|份额", re.IGNORECASE)
_CUMULATIVE = re.compile(r"cumul|running|(?:^|_)(?:cum|ytd)(?:_|$)|累计", re.IGNORECASE)
_TOTAL = re.compile(r"NULL|all|.*total.*|合计|总计|全部", re.IGNORECASE)
_NOT_ADDITIVE = re.compile(r"(?:^|[_ (])(?:avg|average|mean|median|min|max)(?:[_ (]|$)|平均|最大|最小", re.IGNORECASE)


def choose(rows: Rows, hint: Hint) -> Chart:
    """For a result that has rows."""
    axes = assign_axes(read_fields(rows), hint)
    by = " and ".join(field.title for field in (axes.x, axes.series) if field)
    chart = Chart(ChartType.BAR, "", axes.x, axes.measures, axes.series, _points(axes))
    title = hint.title or rows.metadata.get("reading", "").rstrip(".")  # an intent in words names its filters too
    chart.title = printable(title, _LONGEST_TITLE) if title else f"{chart.y_title} by {by}" if by else chart.y_title
    if rows.truncated:
        chart.cuts.append(f"Only the first {len(rows.rows):,} rows: the result has more.")
    chart.caveats = list(dict.fromkeys(filter(None, map(_caveat, rows.notes))))
    _number_namesakes(chart)

    single = len(rows.rows) == 1
    objection = hint.chart_type and _objection(hint.chart_type, chart, single)
    chart.type = hint.chart_type if hint.chart_type and not objection else _natural_type(chart, single)
    if objection:
        chart.notes.append(Note("chart_type_changed", f"Not drawn as {hint.chart_type}: {objection}"))
    elif not hint.chart_type and _has_repeats(chart) and not (axes.x and axes.x.is_measure):
        chart.notes.append(Note("rows_not_summed", _repeats_message(chart)))
    if chart.type == ChartType.FIGURE and not title:
        chart.title = f"{axes.x.title}: {axes.x.values[0].text}" if axes.x else ""
    elif single and axes.x and len(axes.measures) > 1 and chart.type == ChartType.PIE:
        chart.x, chart.points = None, [Point(point.series or NULL, point.y) for point in chart.points]
    if axes.left_out:
        names = ", ".join(field.title for field in axes.left_out[:10])
        chart.notes.append(Note("columns_not_drawn", f"Not drawn: {names}. Name one as y_axis to see it."))
    fit(chart)
    return chart


def _caveat(note: Note) -> str | None:
    """An image travels without the notes of its answer."""
    if note.code in ("join_fan_out", "missing_join_condition"):
        return "A join repeats rows, so totals may be too large."
    return printable(note.message, 120) if note.code == "fallback" else None


def _points(axes: Axes) -> list[Point]:
    if axes.x is None:
        return [Point(Value(measure.title, None), measure.values[0]) for measure in axes.measures]
    return [
        Point(
            x,
            measure.values[row],
            axes.series.values[row] if axes.series else Value(measure.title, None) if axes.measures[1:] else None,
            axes.names.values[row].text if axes.names else "",
        )
        for row, x in enumerate(axes.x.values)
        for measure in axes.measures
    ]


def _has_repeats(chart: Chart) -> bool:
    return len({(point.x, point.series) for point in chart.points}) < len(chart.points)


def _number_namesakes(chart: Chart) -> None:
    """Two customers called Li Wei get a bar each."""
    if chart.x is None or chart.is_sequence or chart.x.distinct < MOSTLY * len(chart.x.values):
        return
    seen: Counter[tuple[Value, Value | None]] = Counter()
    for at, point in enumerate(chart.points):
        seen[point.x, point.series] += 1
        if (count := seen[point.x, point.series]) > 1:
            chart.points[at] = point._replace(x=Value(f"{point.x.text} ({count})", None))


def _repeats_message(chart: Chart) -> str:
    name = chart.x.title if chart.x else "label"
    return f"Several rows share one {name}, so each is a point. For totals, group by it and aggregate."


def _natural_type(chart: Chart, single: bool) -> ChartType:
    x, name, series = chart.x, chart.measures[0].name, len(chart.series_values)
    if single or x is None:
        return ChartType.FIGURE
    if _has_repeats(chart):
        return ChartType.SCATTER
    if x.is_measure:
        is_scale = x.is_whole and [point.x for point in chart.points] == sorted(chart.categories, key=_place)
        return ChartType.BAR if is_scale else ChartType.SCATTER
    if chart.is_sequence and x.distinct > 2 and series <= MOST_SERIES:
        return ChartType.AREA if _CUMULATIVE.search(name) and not series else ChartType.LINE
    if chart.series and (series > MOST_SERIES or series * x.distinct > _MOST_GROUPED_BARS):
        return ChartType.HEATMAP
    total = sum(point.y.at or 0 for point in chart.points)
    is_whole = _SHARE.search(name) and (abs(total - 1) < 0.01 or abs(total - 100) < 1)
    if is_whole and x.distinct <= _MOST_NATURAL_SLICES and not _objection(ChartType.PIE, chart, single):
        return ChartType.PIE
    return ChartType.BAR


def _place(value: Value) -> float:
    return value.at or 0


def _objection(asked: ChartType, chart: Chart, single: bool) -> str | None:
    if asked == ChartType.FIGURE:
        return None if single else "the result has several rows, and they are not added up."
    if not all(measure.role == "number" for measure in chart.measures):
        return "the result has no number to draw."
    if asked == ChartType.SCATTER:
        return None
    if _has_repeats(chart):
        return _repeats_message(chart).replace("Several", "several", 1)
    if asked == ChartType.HEATMAP and not chart.series_values:
        return "it needs two groupings and a number."
    if asked == ChartType.PIE:
        values = [point.y.at or 0 for point in chart.points]
        if chart.cuts:
            return "the result is cut, so its whole is not known."
        if chart.series:
            return "the rows are grouped in two ways."
        if min(values) < 0 or not any(values):
            return "its values are negative, or all zero."
        totals = [point.y.at or 0 for point in chart.points if _TOTAL.fullmatch(point.x.text)]
        if len(values) > 2 and any(math.isclose(2 * total, sum(values)) for total in totals):
            return "one row is the total of the others."
        if any(_NOT_ADDITIVE.search(measure.name) for measure in chart.measures):
            return f"values of {chart.y_title} are not parts of a whole."
    return None
