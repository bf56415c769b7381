"""Whole HTML pages that draw a chart and load nothing: one around a given chart, and the MCP App."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any

from sqlward.charts.renderer import RENDERER
from sqlward.errors import MISSING_EXTRA, Refusal
from sqlward.results.values import dump

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
{policy}<title>Chart</title>
<style>{style}</style>
</head>
<body>
<main id="chart" class="chart"></main>
<script type="application/json" id="given">{given}</script>
<script type="module">{vega}</script>
<script type="module">{script}</script>
</body>
</html>
"""


async def chart_page(chart: dict[str, Any]) -> str:
    vega, script = await vega_module(), _script("page.js")
    sources = f"default-src 'none'; style-src 'unsafe-inline'; script-src {_digest(vega)} {_digest(script)}"
    policy = f'<meta http-equiv="Content-Security-Policy" content="{sources}">\n'
    given = dump(chart).replace("<", "\\u003c")
    return _PAGE.format(policy=policy, style=_static("viewer.css"), given=given, vega=vega, script=script)


async def app_page() -> str:
    """Its host sets the security policy, and may add scripts of its own."""
    return _PAGE.format(
        policy="", style=_static("viewer.css"), given="", vega=await vega_module(), script=_script("app.js")
    )


async def vega_module() -> str:
    try:
        return await RENDERER.bundle()
    except Refusal as refusal:
        if refusal.code != MISSING_EXTRA:
            raise
        return ""  # the viewer then shows the summary, and how to install the rest


def _script(name: str) -> str:
    return _static("viewer.js") + _static(name)


@cache
def _static(name: str) -> str:
    return (files("sqlward.charts") / "static" / name).read_text(encoding="utf-8")


@cache
def _digest(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
