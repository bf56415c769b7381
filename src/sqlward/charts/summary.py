"""A chart in a few words, for a reader who cannot see it."""

from collections.abc import Sequence

from sqlward.charts.hints import ChartType
from sqlward.charts.model import Chart, Point

_LEADING = 5
_KINDS = {ChartType.SCATTER: "Scatter plot", ChartType.HEATMAP: "Heat map"}


def summarize(chart: Chart) -> str:
    if chart.type == ChartType.FIGURE:
        pairs = zip(chart.measures, chart.points, strict=True)
        figures = ", ".join(f"{measure.title} = {point.y.text}" for measure, point in pairs)
        return f"Single figure{f' ({chart.title})' if chart.title else ''}: {figures}."
    points = [point for point in chart.points if point.y.at is not None]
    kind = _KINDS.get(chart.type, f"{chart.type.capitalize()} chart")
    sentences = [f"{kind} of {chart.title}, {len(points):,} value{'' if len(points) == 1 else 's'}."]
    if len(chart.measures) > 1 and chart.x:  # different measures are not ranked against each other
        points = [point for point in points if point.series == points[0].series]
    ranked = sorted(points, key=lambda point: -(point.y.at or 0))
    if chart.type == ChartType.PIE:
        total = sum(point.y.at or 0 for point in points)
        shares = (f"{_said([point])} ({(point.y.at or 0) / total:.1%})" for point in points[:_LEADING])
        sentences.append(f"Largest: {'; '.join(shares)}.")
    elif points and chart.is_sequence and chart.type in (ChartType.LINE, ChartType.AREA):
        leader = [point for point in points if point.series == ranked[0].series]
        sentences.append(f"From {_said(leader[:1])} to {_said(leader[-1:])}.")
        sentences.append(f"Highest: {_said(ranked[:1])}. Lowest: {_said(ranked[-1:])}.")
    elif points:
        sentences.append(f"Highest: {_said(ranked[:_LEADING])}.")
        if len(ranked) > _LEADING:
            sentences.append(f"Lowest{' drawn' if chart.cuts else ''}: {_said(ranked[-1:])}.")
    return " ".join(sentences)


def describe(point: Point) -> str:
    """Which point this is."""
    return ", ".join(dict.fromkeys(filter(None, (point.name, point.x.text, point.series and point.series.text))))


def _said(points: Sequence[Point]) -> str:
    return "; ".join(f"{describe(point)}: {point.y.text}" for point in points)
