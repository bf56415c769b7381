"""`visualize`, and the MCP App that shows its charts."""

from sqlward.charts.hints import Hint, read_hint
from sqlward.errors import FORBIDDEN, INVALID_ARGUMENT, Refusal
from sqlward.results.answer import Answer
from sqlward.tools.model import Call, Tool
from sqlward.tools.params import Param
from sqlward.tools.query import advised_query
from sqlward.tools.resources import Resource

APP_URI = "ui://sqlward/chart"


async def visualize(call: Call, sql: str | None, session_id: str | None, visualization_hint: Hint | None) -> Answer:
    from sqlward.charts.answer import draw

    if sql and not session_id:
        role = call.database.role(call.caller)
        if role is None or not role.sql:
            raise Refusal(FORBIDDEN, "Your role may not send SQL.", "Run search_data, and give its session_id.")
        rows = await advised_query(call, sql, limit=call.database.config.limits.max_rows)
    elif session_id and not sql:
        from sqlward.intent.actions import last_result

        rows = await last_result(call, session_id)
    else:
        raise Refusal(INVALID_ARGUMENT, "Give either sql or session_id.", "A session_id comes from search_data.")
    return await draw(rows, visualization_hint or Hint())


async def _read_app(call: Call) -> str:
    from sqlward.charts.pages import app_page

    return await app_page()


VISUALIZE = Tool(
    "visualize",
    "Chart sql or a search_data session. Hint: pie, trend…",
    "analytics",
    visualize,
    (Param("sql"), Param("session_id"), Param("visualization_hint", read=read_hint)),
    meta={"ui": {"resourceUri": APP_URI}},
    resources=(
        Resource(
            APP_URI,
            "chart",
            "The interactive view of visualize.",
            _read_app,
            "text/html;profile=mcp-app",
            meta={"ui": {"prefersBorder": True}},
            uses_database=False,
        ),
    ),
)
