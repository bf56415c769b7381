"""How every chart looks. static/viewer.js has the colours of the dark theme."""

from typing import Any

WIDTH = 720
HEIGHT = 300
INK = "#1c2430"
_MUTED = "#5b6675"
_RULE = "#e4e8ee"
_WARNING = "#a8500a"
_COLOURS = [
    "#2f7fd6", "#f08c2e", "#1fa187", "#d9546b", "#8a6fd1", "#c7a520", "#4fb8d8", "#a9714b", "#e283c0", "#8793a3",
]  # fmt: skip
_FONT = "Helvetica Neue, Arial, Liberation Sans, sans-serif"
# The PNG renderer takes the first family that is installed, and for a glyph that it lacks, any font at all.
CJK_FONT = f"PingFang SC, Microsoft YaHei, Noto Sans CJK SC, Noto Sans SC, WenQuanYi Micro Hei, {_FONT}"
_GUIDE = {
    "labelColor": _MUTED,
    "labelFontSize": 12,
    "titleColor": _MUTED,
    "titleFontSize": 12,
    "titleFontWeight": 600,
    "titleLimit": 280,
}

CONFIG: dict[str, Any] = {
    "font": _FONT,
    "background": "#ffffff",
    "view": {"stroke": None},
    "range": {"category": _COLOURS, "heatmap": ["#e6f0fb", "#7db3ea", "#2f7fd6", "#123f73"]},
    "mark": {"color": _COLOURS[0]},
    "text": {"color": INK, "fontSize": 12},
    "title": {
        "anchor": "start",
        "frame": "bounds",
        "offset": 18,
        "limit": WIDTH - 40,
        "color": INK,
        "fontSize": 15,
        "lineHeight": 21,
        "subtitleColor": _WARNING,
        "subtitleFontSize": 12.5,
        "subtitlePadding": 6,
    },
    "axis": {**_GUIDE, "gridColor": _RULE, "domainColor": _RULE, "ticks": False, "labelPadding": 8, "titlePadding": 12},
    "axisQuantitative": {"domain": False, "tickCount": 6, "labelFlush": False},
    "axisTemporal": {"grid": False},
    "legend": {**_GUIDE, "labelLimit": 200, "symbolType": "circle", "symbolOpacity": 1},
}
