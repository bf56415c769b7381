"""A chart as a Vega-Lite spec.

Vega-Lite turns field names, field titles and sort lists into expressions. So fields have fixed names, and database text
stands only among the data's values and in the titles of the chart, its axes and its legend, which are plain text.
"""

import textwrap
from collections.abc import Callable
from typing import Any
from unicodedata import east_asian_width

from sqlward.charts.fields import Value
from sqlward.charts.fitting import is_on_scale, order
from sqlward.charts.hints import ChartType
from sqlward.charts.model import Chart, Point
from sqlward.charts.style import CJK_FONT, CONFIG, HEIGHT, INK, WIDTH
from sqlward.charts.summary import describe
from sqlward.charts.ticks import instant, time_axis
from sqlward.results.text import clip

Json = dict[str, Any]

_ROOM = WIDTH - 100  # for the plot, beside its axis
_TITLE_WIDTH = 500  # as `_width` measures, which is for smaller type
_FIGURES_IN_A_ROW = 3
_MOST_MARKED_POINTS = 40


def vega_lite(chart: Chart) -> Json:
    data = _data(chart)
    spec: Json = {
        "$schema": "https://vega.github.io/schema/vega-lite/v6.json",
        "width": WIDTH,
        "height": HEIGHT,
        "padding": 20,
        "autosize": {"type": "fit-x", "contains": "padding"},
        "data": {"values": data},
        **_BUILDERS[chart.type](chart, data),
        "config": CONFIG | ({"font": CJK_FONT} if _has_wide_text(chart, data) else {}),
    }
    if captions := [line for caption in chart.captions for line in _wrapped(caption)]:
        spec["title"] = {"text": _wrapped(chart.title or chart.y_title), "subtitle": captions}
    elif chart.title:
        spec["title"] = {"text": _wrapped(chart.title)}
    spec["encoding"] |= {"tooltip": {"field": "tip"}, "description": {"field": "tip"}}
    return spec


def _data(chart: Chart) -> list[Json]:
    series = chart.series_values
    if chart.series and (chart.series.role != "label" or chart.series.is_period):
        series.sort(key=order)
    series_places = {value: place for place, value in enumerate(series)}
    places = {value: place for place, value in enumerate(chart.categories)}
    on_scale, is_time = is_on_scale(chart), chart.x is not None and chart.x.role == "time"

    def row(point: Point) -> Json:
        at = point.x.at or 0
        row = {
            "x": (instant(at) if is_time else at) if on_scale else _key(point.x),
            "y": point.y.at,
            "place": places[point.x],
            "label": _rounded(point.y),
            "tip": f"{describe(point)}: {point.y.text}",
        }
        return row | {"series": _key(point.series), "rank": series_places[point.series]} if point.series else row

    return list(map(row, chart.points))


def _key(value: Value) -> str:
    """Vega groups rows in plain objects, where `constructor` and its like are taken. A final space is not drawn."""
    return f"{value.text} " if value.text in _OBJECT_MEMBERS or value.text.startswith("__") else value.text


_OBJECT_MEMBERS = frozenset(
    {"constructor", "hasOwnProperty", "isPrototypeOf", "propertyIsEnumerable", "toLocaleString", "toString", "valueOf"}
)


def _rounded(value: Value) -> str:
    if (number := value.at) is None:
        return value.text
    if abs(number) >= 1e15 or 0 < abs(number) < 1:
        return f"{number:.3g}"
    return f"{number:,.0f}" if number % 1 == 0 or abs(number) >= 10_000 else f"{number:,.2f}"


def _width(text: str) -> int:
    return sum(13 if east_asian_width(character) in "WF" else 7 for character in text)


def _wrapped(title: str) -> list[str]:
    return textwrap.wrap(title, max(1, _TITLE_WIDTH * len(title) // max(_width(title), 1))) or [title]


def _has_wide_text(chart: Chart, data: list[Json]) -> bool:
    characters = set("".join([chart.title, chart.y_title, _x_title(chart) or "", *(row["tip"] for row in data)]))
    return any(east_asian_width(character) in "WF" for character in characters)


def _label_width(chart: Chart) -> int:
    return max((_width(value.text) for value in chart.categories), default=0)


def _x_title(chart: Chart) -> str | None:
    if chart.x is None:
        return None
    return chart.x.title + (f" ({chart.x.zone})" if chart.x.zone else "")


def _category(chart: Chart, *, sideways: bool = False) -> Json:
    axis: Json = {"title": _x_title(chart), "labelLimit": 220, "labelAngle": 0}
    if sideways:
        axis["title"] = None
    elif chart.is_sequence or len(chart.categories) > 30:
        axis |= {"labelOverlap": True, "labelSeparation": 10}
    elif (_label_width(chart) + 8) * len(chart.categories) > _ROOM - 100 * bool(chart.series_values):
        axis |= {"labelAngle": -40, "labelLimit": 140}
    return {"field": "x", "type": "ordinal", "sort": {"field": "place", "op": "min"}, "axis": axis}


def _position(chart: Chart) -> Json:
    if chart.x is None or not is_on_scale(chart):
        return _category(chart)
    axis: Json = {"title": _x_title(chart), "labelSeparation": 10}
    scale: Json = {"padding": 12, "nice": False}
    if chart.x.role == "time":
        axis |= time_axis({point.x.at or 0 for point in chart.points}) | {"labelFlush": False}
        return {"field": "x", "type": "temporal", "scale": scale | {"type": "utc"}, "axis": axis}
    if chart.x.is_whole:
        axis |= {"tickMinStep": 1} | ({"format": "d", "grid": False} if chart.x.is_period else {})
    return {"field": "x", "type": "quantitative", "scale": scale | {"zero": False}, "axis": axis}


def _measure(chart: Chart) -> Json:
    axis: Json = {"title": chart.y_title if len(chart.measures) == 1 else None}
    if all(measure.is_whole for measure in chart.measures):
        axis["tickMinStep"] = 1
    if any(abs(point.y.at or 0) >= 1e15 for point in chart.points):
        axis["format"] = ".3~g"
    return {"field": "y", "type": "quantitative", "stack": None, "axis": axis}


def _series() -> Json:
    return {"field": "series", "type": "nominal", "sort": {"field": "rank", "op": "min"}}


def _colour(chart: Chart) -> Json:
    legend = {"title": chart.series.title if chart.series else None}
    return {"color": _series() | {"legend": legend}} if chart.series_values else {}


def _bar(chart: Chart, data: list[Json]) -> Json:
    count, series = len(chart.categories), len(chart.series_values)
    fits = (_label_width(chart) + 12) * count <= _ROOM - 100 * bool(series) and count <= 12
    sideways = not chart.is_sequence and not fits
    along, across = "yx" if sideways else "xy"
    encoding = {along: _category(chart, sideways=sideways), across: _measure(chart)}
    encoding[along]["scale"] = {"paddingInner": 0.25, "paddingOuter": 0.2 if count > 3 or sideways else 0.8}
    if series:
        encoding[f"{along}Offset"] = _series()
    layers: list[Json] = [{"mark": {"type": "bar", "cornerRadiusEnd": 2}, "encoding": _colour(chart)}]
    widest = max((_width(row["label"]) for row in data), default=0)
    if sideways or (widest + 4) * count * max(series, 1) * (1.5 if series else 1) <= _ROOM:
        for test, sign in ("datum.y >= 0", 1), ("datum.y < 0", -1):
            if sideways:
                place: Json = {"align": "left" if sign > 0 else "right", "dx": 5 * sign}
            else:
                place = {"baseline": "bottom" if sign > 0 else "top", "dy": -4 * sign}
            mark = {"type": "text", "aria": False, "fontSize": 11 if series else 12, **place}
            layers.append({"transform": [{"filter": test}], "mark": mark, "encoding": {"text": {"field": "label"}}})
        values = [row["y"] or 0 for row in data]
        if min(values) < 0:  # room for a label between its bar and the axis
            margin = (max(*values, 0) - min(values)) * (widest / 350 if sideways else 0.08)
            encoding[across]["scale"] = {"domainMin": min(values) - margin}
    height = max(80, count * (8 + 17 * max(series, 1))) if sideways else HEIGHT
    return {"height": height, "layer": layers, "encoding": encoding}


def _line(chart: Chart, data: list[Json]) -> Json:
    layers: list[Json] = [{"mark": {"type": "line", "strokeWidth": 2, "strokeJoin": "round", "aria": False}}]
    if chart.type == ChartType.AREA:
        layers.insert(0, {"mark": {"type": "area", "opacity": 0.12 if chart.series_values else 0.25, "aria": False}})
    # A value between two gaps has no line, so where there are gaps every point is marked.
    marked = len(chart.categories) <= _MOST_MARKED_POINTS or any(row["y"] is None for row in data)
    layers.append({"mark": {"type": "circle", "size": 36 if marked else 100, "opacity": int(marked)}})
    return {"layer": layers, "encoding": {"x": _position(chart), "y": _measure(chart), **_colour(chart)}}


def _scatter(chart: Chart, data: list[Json]) -> Json:
    mark = {"type": "circle", "size": 64 if len(data) < 200 else 28, "opacity": 0.7 if len(data) < 200 else 0.5}
    return {"mark": mark, "encoding": {"x": _position(chart), "y": _measure(chart), **_colour(chart)}}


def _pie(chart: Chart, data: list[Json]) -> Json:
    total = sum(row["y"] for row in data)
    for row in data:
        share = row["y"] / total
        row |= {"label": f"{share:.1%}" if share >= 0.025 else "", "tip": f"{row['tip']} ({share:.1%})"}
    legend = {"title": _x_title(chart), "labelLimit": 260}
    colour = {"field": "x", "type": "nominal", "sort": {"field": "place", "op": "min"}, "legend": legend}
    arcs = {"type": "arc", "innerRadius": 68, "outerRadius": 124, "padAngle": 0.012}
    whole = {"label": _rounded(Value("", total)), "tip": f"total: {total:.12g}"}
    centre = [
        {
            "mark": {"type": "text", "fontSize": 18, "fontWeight": 700, "dy": -6},
            "encoding": {"text": {"field": "label"}},
        },
        {
            "mark": {"type": "text", "dy": 14, "opacity": 0.7, "aria": False},
            "encoding": {"text": {"value": "total shown"}},
        },
    ]
    slices = {
        "theta": {"field": "y", "type": "quantitative", "stack": True},
        "order": {"field": "place", "type": "quantitative"},
    }
    shares = {"type": "text", "radius": 148, "aria": False}
    return {
        "width": WIDTH if _width(chart.title) > _TITLE_WIDTH * 0.7 else 560,
        "layer": [
            {"mark": arcs, "encoding": slices | {"color": colour}},
            {"mark": shares, "encoding": slices | {"text": {"field": "label"}}},
            {"data": {"values": [whole]}, "layer": centre},
        ],
        "encoding": {},
    }


def _heatmap(chart: Chart, data: list[Json]) -> Json:
    values = [row["y"] for row in data if row["y"] is not None] or [0]
    low, high = min(values), max(values)
    legend = {"title": chart.y_title if chart.series else None, "titleLimit": 120, "gradientLength": 120}
    colour: Json = {"field": "y", "type": "quantitative", "legend": legend}
    if diverges := low < 0 < high:
        reach = max(-low, high)
        colour["scale"] = {"domain": [-reach, 0, reach], "range": ["#b3324a", "#f1f3f6", "#1d5fa8"]}
    layers: list[Json] = [{"mark": "rect", "encoding": {"color": colour}}]
    if (max((_width(row["label"]) for row in data), default=0) + 6) * len(chart.categories) <= _ROOM - 140:
        dark = f"abs(datum.y) > {reach * 0.6!r}" if diverges else f"datum.y >= {low + (high - low) * 0.55!r}"
        ink = {"condition": {"test": dark, "value": "#ffffff"}, "value": INK}
        mark = {"type": "text", "aria": False, "fontSize": 11}
        layers.append({"mark": mark, "encoding": {"text": {"field": "label"}, "color": ink}})
    gaps = {"scale": {"paddingInner": 0.04}}
    rows = _series() | gaps | {"axis": {"title": chart.series.title if chart.series else None, "labelLimit": 160}}
    return {
        "height": min(max(140, 36 * len(chart.series_values)), 560),
        "transform": [{"filter": "isValid(datum.y)"}],
        "layer": layers,
        "encoding": {"x": _category(chart) | gaps, "y": rows},
    }


def _figure(chart: Chart, data: list[Json]) -> Json:
    across = min(len(data), _FIGURES_IN_A_ROW)
    for at, (row, measure) in enumerate(zip(data, chart.measures, strict=True)):
        value = chart.points[at].y
        if not measure.is_measure:
            row["label"] = clip(value.text, 24)
        elif value.at is not None and abs(value.at) >= 1 and "e" not in value.text.lower():  # room for every digit
            whole, point, fraction = value.text.partition(".")
            row["label"] = f"{int(whole):,}{point}{fraction}" if len(fraction) <= 2 else f"{value.at:,.2f}"
        row |= {"name": measure.title, "column": at % across, "line": at // across}
    ems = max(_width(row["label"]) for row in data) / 11 * across
    size = min(64, int((WIDTH - 60) / ems))
    name = {
        "type": "text",
        "fontSize": 14,
        "dy": size // 2 + 8,
        "limit": {"expr": f"width / {across}"},
        "opacity": 0.7,
        "aria": False,
    }
    return {
        "height": 130 * (data[-1]["line"] + 1),
        "layer": [
            {
                "mark": {
                    "type": "text",
                    "fontSize": {"expr": f"min({size}, width / {ems:.2f})"},
                    "fontWeight": 700,
                    "dy": -12,
                },
                "encoding": {"text": {"field": "label"}},
            },
            {"mark": name, "encoding": {"text": {"field": "name"}}},
        ],
        "encoding": {
            "x": {"field": "column", "type": "ordinal", "axis": None},
            "y": {"field": "line", "type": "ordinal", "axis": None},
        },
    }


_BUILDERS: dict[ChartType, Callable[[Chart, list[Json]], Json]] = {
    ChartType.BAR: _bar,
    ChartType.LINE: _line,
    ChartType.AREA: _line,
    ChartType.SCATTER: _scatter,
    ChartType.PIE: _pie,
    ChartType.HEATMAP: _heatmap,
    ChartType.FIGURE: _figure,
}
