"""What REST adds to the envelope of a chart."""

import base64
from typing import Any

from sqlward.charts import META_KEY
from sqlward.results.answer import Answer
from sqlward.results.reply import Reply


async def chart_fields(reply: Reply, request: object = None) -> dict[str, Any]:
    """Nothing, for any other reply."""
    chart = reply.result.meta.get(META_KEY) if isinstance(reply.result, Answer) else None
    if chart is None:
        return {}
    from sqlward.charts.pages import chart_page

    fields = {"vega_lite": chart["spec"]}
    if not chart["spec_only"]:
        fields["chart_html"] = await chart_page(chart)
    if reply.image:
        fields["chart_png"] = base64.b64encode(reply.image.content).decode()
    return fields
