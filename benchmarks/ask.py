"""How often a language model turns a question into an intent that gives the right answer.

Method: 30 questions on the ops demo, of which 4 are in Chinese and 5 follow up on the one before. The questions and
their intents are model-labelled. A question counts as right when its rows equal those of the labelled intent (in any
order unless that sorts or limits; columns by position). A follow-up starts from the labelled intent before it, so that
one miss is not counted twice. The one repair is allowed. The model is the one that SQLWARD_ASK_URL and
SQLWARD_ASK_MODEL name, such as `llama-server -m MODEL.gguf` at http://127.0.0.1:8080/v1.
"""

import asyncio
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.support.report import table
from sqlward import Gateway
from sqlward.ask.asking import ask
from sqlward.ask.endpoint import HOW_TO_CONFIGURE, configured_model
from sqlward.config.models import Config
from sqlward.demos.ops import DEMO
from sqlward.demos.sqlite import load


def sales(*filters, total="sum(amount)", by=None, **rest):
    return {"target": "sales_summary", "filters": list(filters), "aggregations": total, "group_by": by, **rest}


def activity(*filters, total="count", by=None, **rest):
    return sales(*filters, total=total, by=by, **rest) | {"target": "user_activity"}


LAST_MONTH, IN_2024, EAST = "report_date = last_month", "report_date = 2024", "region = 华东"
YESTERDAY, LAST_7_DAYS = "timestamp = yesterday", "timestamp = last_7_days"
FOLLOWS = "… "
QUESTIONS = {
    "last month's sales in the east": sales(LAST_MONTH, EAST),
    "… split by product line": sales(LAST_MONTH, EAST, by="product_line"),
    "… and for the south instead?": sales(LAST_MONTH, "region = 华南", by="product_line"),
    "total sales in 2024": sales(IN_2024),
    "… month by month": sales(IN_2024, by="report_date:month"),
    "sales by region in March 2024": sales("report_date = 2024-03", by="region"),
    "… only phones": sales("report_date = 2024-03", "product_line = 手机", by="region"),
    "how much did we sell yesterday?": sales("report_date = yesterday"),
    "sales of accessories last year": sales("report_date = last_year", "product_line = 配件"),
    "average amount per product line last quarter": sales(
        "report_date = last_quarter", total="avg(amount)", by="product_line"
    ),
    "top 2 regions by sales in 2024": sales(IN_2024, by="region", order_by="-sum_amount", limit=2),
    "which product line sold least last month?": sales(LAST_MONTH, by="product_line", order_by="sum_amount", limit=1),
    "daily sales over the last 7 days": sales("report_date = last_7_days", by="report_date:day"),
    "quarterly computer sales in 2024": sales(IN_2024, "product_line = 电脑", by="report_date:quarter"),
    "the highest amount in the north in 2024": sales(IN_2024, "region = 华北", total="max(amount)"),
    "total sales since 2024-06-01": sales("report_date >= 2024-06-01"),
    "list the sales rows with an amount over 70000": sales("amount > 70000", total=None),
    "how many logins were there yesterday?": activity(YESTERDAY, "action = login"),
    "number of events per action in the last 7 days": activity(LAST_7_DAYS, by="action"),
    "… just for user 1001": activity(LAST_7_DAYS, "user_id = 1001", by="action"),
    "how many active users yesterday?": activity(YESTERDAY, total="active_users"),
    "average duration of checkout": activity("action = checkout", total="avg(duration)"),
    "total duration for user 1005": activity("user_id = 1005", total="sum(duration)"),
    "top 5 users by number of events last week": activity(
        "timestamp = last_week", by="user_id", order_by="-count", limit=5
    ),
    "checkouts per day over the last 7 days": activity(LAST_7_DAYS, "action = checkout", by="timestamp:day"),
    "how many events had a duration above 300?": activity("duration > 300"),
    "上个月华东的销售额": sales(LAST_MONTH, EAST),
    "2024年各地区的销售额": sales(IN_2024, by="region"),
    "去年手机的销售额是多少": sales("report_date = last_year", "product_line = 手机"),
    "2024年3月各产品线的销售额": sales("report_date = 2024-03", by="product_line"),
}


def rows_of(reply, is_ordered):
    rows = [tuple(row.values()) for row in reply.data]
    return rows if is_ordered else sorted(rows, key=str)


async def score(gateway):
    caller, outcomes = gateway.caller(None), []
    for question, intent in QUESTIONS.items():
        arguments = {"question": question.removeprefix(FOLLOWS), "session_id": "s" if FOLLOWS in question else None}
        started = time.perf_counter()
        reply = await ask(gateway, caller, arguments)
        seconds = time.perf_counter() - started
        expected = await gateway.invoke("search_data", intent | {"session_id": "s", "timeout_ms": 10_000}, caller)
        is_ordered = "order_by" in intent
        assert expected.data, question
        is_right = reply.success and rows_of(reply, is_ordered) == rows_of(expected, is_ordered)
        outcomes.append(("right" if is_right else "wrong" if reply.success else "refused", seconds))
        said = reply.envelope["metadata"]["reading"] if reply.success else reply.refusal.message
        print(f"{outcomes[-1][0]:8}{question}\n        {said}", file=sys.stderr, flush=True)
    return outcomes


async def main():
    if (model := configured_model(Config())) is None:
        print(f"No model is set, so nothing was measured. {HOW_TO_CONFIGURE}")
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ops.db")
        load(DEMO, path, DEMO.batches(datetime.now(UTC), 1))
        settings = {"databases": {"ops": {"url": str(path), **DEMO.settings}}, "state_dir": folder}
        async with Gateway(config=Config.model_validate(settings)) as gateway:
            verdicts, seconds = zip(*await score(gateway), strict=True)
    counts = [verdicts.count(verdict) for verdict in ("right", "wrong", "refused")]
    header = ["Model", "Questions", "Right", "Ran, but wrong", "Refused", "Median seconds"]
    table(header, [[model.model, len(verdicts), *counts, statistics.median(seconds)]])


if __name__ == "__main__":
    asyncio.run(main())
