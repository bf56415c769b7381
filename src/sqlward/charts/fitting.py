"""Ordering a chart's points and keeping as many as can be read. Whatever is left out is written on the chart."""

from collections import defaultdict
from collections.abc import Callable

from sqlward.charts.axes import MOST_SERIES
from sqlward.charts.fields import NULL, Value
from sqlward.charts.hints import ChartType
from sqlward.charts.model import Chart, Point

_MOST_CATEGORIES = 30
_MOST_BARS = 60
_MOST_SLICES = 10


def fit(chart: Chart) -> None:
    if chart.type == ChartType.FIGURE:
        return
    _drop_unplaceable(chart)
    if chart.type == ChartType.PIE:
        _gather_small_slices(chart)
        return
    if chart.series:
        most = _MOST_CATEGORIES if chart.type == ChartType.HEATMAP else MOST_SERIES
        _keep_largest(chart, lambda point: point.series or NULL, most, chart.series.title)
    if chart.is_sequence:
        chart.points.sort(key=lambda point: order(point.x))
    elif chart.x and chart.type in (ChartType.BAR, ChartType.HEATMAP, ChartType.SCATTER):
        per_category = len(chart.series_values) if chart.type == ChartType.BAR else 0
        most = min(_MOST_CATEGORIES, _MOST_BARS // max(per_category, 1))
        _keep_largest(chart, lambda point: point.x, most, chart.x.title)


def order(value: Value) -> tuple[bool, bool, float, str]:
    return value is NULL, value.at is None, value.at or 0, value.text


def is_on_scale(chart: Chart) -> bool:
    """Whether x is a position, and not a category."""
    continuous = chart.type in (ChartType.LINE, ChartType.AREA, ChartType.SCATTER)
    return continuous and chart.is_sequence and chart.x is not None and chart.x.role != "label"


def _drop_unplaceable(chart: Chart) -> None:
    if chart.x and is_on_scale(chart):
        placed = [point for point in chart.points if point.x.at is not None]
        if missing := (len(chart.points) - len(placed)) // len(chart.measures):
            chart.gaps.append(f"Not drawn: {_counted(missing, 'row')} with no usable {chart.x.title}.")
        chart.points = placed
    if empty := sum(point.y.at is None for point in chart.points):
        chart.gaps.append(f"Not drawn: {_counted(empty, 'value')}, NULL or not finite.")


def _keep_largest(chart: Chart, key: Callable[[Point], Value], most: int, title: str) -> None:
    peaks: dict[Value, float] = defaultdict(float)
    for point in chart.points:
        peaks[key(point)] = max(peaks[key(point)], abs(point.y.at or 0))
    if len(peaks) <= most:
        return
    values = [point.y.at for point in chart.points if point.y.at is not None]
    ranked = not chart.series_values and values in (sorted(values), sorted(values, reverse=True))
    kept = list(peaks) if ranked else sorted(peaks, key=lambda value: -peaks[value])
    places = {value: place for place, value in enumerate(kept[:most])}
    chart.points = sorted((point for point in chart.points if key(point) in places), key=lambda p: places[key(p)])
    chart.cuts.append(f"Only the {'first' if ranked else 'largest'} {most} of {len(peaks):,} values of {title}.")


def _gather_small_slices(chart: Chart) -> None:
    points = sorted((point for point in chart.points if point.y.at is not None), key=lambda point: -(point.y.at or 0))
    if len(points) > _MOST_SLICES:
        rest = points[_MOST_SLICES - 1 :]
        total = sum(point.y.at or 0 for point in rest)
        points[_MOST_SLICES - 1 :] = [Point(Value(f"({len(rest):,} others)", None), Value(f"{total:.12g}", total))]
    chart.points = points


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
