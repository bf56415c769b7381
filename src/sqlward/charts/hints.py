"""What the caller asked a chart to be, in words or by name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlward.errors import INVALID_ARGUMENT, Refusal
from sqlward.tools.params import Param, choices_hint, shown


class ChartType(StrEnum):
    BAR = "bar"
    LINE = "line"
    AREA = "area"
    SCATTER = "scatter"
    PIE = "pie"
    HEATMAP = "heatmap"
    FIGURE = "figure"


@dataclass(frozen=True, slots=True)
class Hint:
    words: str = ""
    chart_type: ChartType | None = None
    x_axis: str | None = None
    y_axis: str | None = None  # one column, or several with commas between
    series: str | None = None
    title: str | None = None
    spec_only: bool = False  # for a client that draws the spec itself: no PNG and no page


# A type's own name outranks a purpose, so that "bar chart of the trend" is a bar chart.
_NAMES = (
    (ChartType.HEATMAP, r"\bheat[ _-]?maps?\b|热力|热图|熱力"),
    (ChartType.PIE, r"\b(?:pie|do(?:ugh)?nut)\b|饼|餅|环形|扇形"),
    (ChartType.SCATTER, r"\bscatter|\b(?:point|dot|bubble)[ _-]?(?:chart|plot|graph)|散点|散點"),
    (ChartType.BAR, r"\bbar(?:s|chart|plot)?\b|\bcolumn[ _-]?(?:chart|graph)|\bhistogram|柱|条形|條形|直方"),
    (ChartType.AREA, r"\barea[ _-]?(?:chart|graph|plot)|(?:^|\bas (?:an )?|\bstacked )area\b|面积图|面積圖|^面积$"),
    (ChartType.LINE, r"\bline[ _-]?(?:chart|graph|plot)|(?:^|\bas (?:a )?)lines?\b|折线|折線|曲线|线图"),
    (ChartType.FIGURE, r"\b(?:single|big)[ _-](?:figure|number|value)|\bkpi\b|^(?:figure|number|metric)$|指标卡|单值"),
)
_PURPOSES = (
    (ChartType.AREA, r"\bcumulative|\brunning total|累计"),
    (ChartType.LINE, r"\btrend|\bover time\b|\btime[ _-]?(?:series|line)|趋势|趨勢|走势|随时间"),
    (ChartType.PIE, r"\bshares?\b|\bproportion|\bcomposition|占比|比例|构成|份额"),
    (ChartType.SCATTER, r"\bcorrelat|\brelationship|相关|关系"),
    (ChartType.BAR, r"\bcompar|\brank|\btop\b|对比|比较|排名|排行"),
)
_TEXT = Param("", maximum=500)
_HINT = Param(
    "visualization_hint",
    "object",
    fields=(
        *(Param(name, maximum=500) for name in ("chart_type", "x_axis", "series", "title")),
        Param("y_axis", maximum=500, read=lambda given: _TEXT.check(_joined(given), "visualization_hint.y_axis")),
        Param("spec_only", "boolean", default=False),
    ),
)


def read_hint(given: Any) -> Hint:
    """From words, an object, or an object's JSON text."""
    if given is None or isinstance(given, Hint):
        return given or Hint()
    if not isinstance(given, Mapping) and not str(given).lstrip().startswith("{"):
        words = _TEXT.check(given, _HINT.name)
        return Hint(words, _type_in(words))
    fields = _HINT.check(given, _HINT.name)
    named = (fields.pop("chart_type") or "").strip()
    chart_type = _type_in(named)
    if chart_type is None and named.lower() not in ("", "auto"):
        raise Refusal(INVALID_ARGUMENT, f"There is no chart type {shown(named)}.", choices_hint(named, ChartType))
    return Hint(chart_type=chart_type, **fields)


def _type_in(words: str) -> ChartType | None:
    text = words.strip().lower().replace("_", " ")
    return next((chart_type for chart_type, pattern in _NAMES + _PURPOSES if re.search(pattern, text)), None)


def _joined(given: Any) -> Any:
    return ", ".join(map(str, given)) if isinstance(given, list | tuple) else given
