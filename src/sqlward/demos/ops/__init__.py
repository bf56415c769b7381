"""The operations desk of a company in China: daily sales since 2024, and a month of user activity."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import islice, product
from random import Random
from typing import Any

from sqlward.config.models import CallerConfig, RoleConfig
from sqlward.demos.model import BATCH_ROWS, Batch, Demo, Step

EVENTS = 20_000
_FIRST_DAY = date(2024, 1, 1)
_ACTIVE_SECONDS = 30 * 86_400
_REGIONS = {"华东": 1.6, "华南": 1.25, "华北": 1.1, "西南": 0.7, "东北": 0.45}
# Each line's usual day in yuan, and its growth in a year.
_LINES = {"手机": (21_000, 0.04), "家电": (14_000, -0.03), "电脑": (11_000, 0.02), "配件": (3_500, 0.22)}
_SEASONS = {2: 0.8, 6: 1.3, 11: 1.55, 12: 1.15}
# Each action's share, and its usual seconds.
_ACTIONS = {"view": (52, 40), "search": (22, 12), "login": (14, 3), "add_to_cart": (8, 6), "checkout": (4, 75)}

_SCHEMA = """
CREATE TABLE sales_summary (
    id INTEGER PRIMARY KEY,
    region VARCHAR(20) NOT NULL,
    product_line VARCHAR(20) NOT NULL,
    amount NUMERIC(12,2) NOT NULL,
    report_date DATE NOT NULL
);
CREATE TABLE user_activity (
    user_id INTEGER NOT NULL,
    action VARCHAR(20) NOT NULL,
    "timestamp" TIMESTAMP NOT NULL,
    duration INTEGER
);
"""
_FINISH = """
CREATE INDEX sales_by_region ON sales_summary (region, report_date);
CREATE INDEX sales_by_date ON sales_summary (report_date);
CREATE INDEX activity_by_user ON user_activity (user_id, "timestamp");
CREATE INDEX activity_by_time ON user_activity ("timestamp");
"""
_TARGETS = {
    "sales_summary": {
        "description": "Sales for each day, region and product line",
        "fields": {
            "id": "",
            "region": "华东 east, 华南 south, 华北 north, 西南 southwest, 东北 northeast",
            "product_line": "手机 phones, 家电 appliances, 电脑 computers, 配件 accessories",
            "amount": "Sales in yuan",
            "report_date": "",
        },
        "require_filter": True,
    },
    "user_activity": {
        "description": "One row for each thing that a user did",
        "fields": {"user_id": "", "action": "", "timestamp": "", "duration": "In seconds"},
        "measures": {"active_users": "count(DISTINCT user_id)"},
        "require_filter": True,
    },
}


def batches(now: datetime, scale: float = 1) -> Iterator[Batch]:
    events = _events(now.replace(microsecond=0, tzinfo=None), max(1, round(EVENTS * scale)))
    for table, rows in ("sales_summary", _sales(now.date())), ("user_activity", events):
        while batch := list(islice(rows, BATCH_ROWS)):
            yield Batch(table, batch)


def _sales(today: date) -> Iterator[dict[str, Any]]:
    random = Random("sales")
    for number, (age, region, line) in enumerate(product(range((today - _FIRST_DAY).days + 1), _REGIONS, _LINES), 1):
        day, (usual, growth) = _FIRST_DAY + timedelta(days=age), _LINES[line]
        pace = _SEASONS.get(day.month, 1) * (1.2 if day.weekday() >= 5 else 1) * (1 + growth) ** (age / 365)
        fen = round(100 * usual * _REGIONS[region] * pace * random.lognormvariate(0, 0.18))
        yield {"id": number, "region": region, "product_line": line, "amount": Decimal(fen) / 100, "report_date": day}


def _events(now: datetime, count: int) -> Iterator[dict[str, Any]]:
    random, shares = Random("activity"), [share for share, _ in _ACTIONS.values()]
    for left in range(count, 0, -1):
        (action,) = random.choices(list(_ACTIONS), shares)
        yield {
            "user_id": 1_001 + int(count / 25 * random.random() ** 2),
            "action": action,
            "timestamp": now - timedelta(seconds=round(_ACTIVE_SECONDS * (left - random.random()) / count)),
            "duration": 1 + round(random.expovariate(1 / _ACTIONS[action][1])),
        }


_LAST_MONTH = {
    "target": "sales_summary",
    "filters": [{"field": "report_date", "op": "=", "value": "last_month"}],
    "aggregations": [{"func": "sum", "field": "amount"}],
    "group_by": ["region"],
    "order_by": ["sum_amount desc"],
    "session_id": "tour",
}
_REFINED = {"action": "refine", "session_id": "tour", "new_intent": "group_by: product_line"}

DEMO = Demo(
    schema=_SCHEMA,
    batches=batches,
    finish=_FINISH,
    measure=("user_activity", EVENTS),
    roles={
        "director": RoleConfig(sql=False),
        "manager": RoleConfig(sql=False, rows={"sales_summary": "region = :region"}),
    },
    callers={
        "director": CallerConfig(role="director"),
        "manager": CallerConfig(role="manager", attributes={"region": "华东"}),
    },
    settings={"targets": _TARGETS},
    tour=[
        Step(
            "An assistant asks what there is",
            "search_data",
            {"action": "suggest", "target": "sales_summary"},
            "director",
        ),
        Step("The director asks for last month's sales by region", "search_data", _LAST_MONTH, "director"),
        Step("The same intent, for the manager of one region", "search_data", _LAST_MONTH, "manager"),
        Step("The manager splits it by product line", "search_data", _REFINED, "manager"),
        Step("A search with no filter is refused", "search_data", {"target": "user_activity"}, "director", True),
    ],
    question="How did each product line sell in the east last quarter, month by month?",
)
