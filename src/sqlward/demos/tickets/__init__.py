"""The support desk of an online shop, in Chinese, with two months of tickets that end today.

Its table has the columns of the one in mcp-mini-book's agent-mcp-demo (MIT). Every name is made up.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice
from random import Random
from typing import Any

from sqlward.config.models import CallerConfig, RoleConfig
from sqlward.demos.model import BATCH_ROWS, Batch, Demo, Step

TICKETS = 120
_DAYS = 60

# Each type's share of the tickets, its usual hours to resolve, and what customers write.
_ISSUES = {
    "物流查询": (
        26,
        8,
        ("包裹三天没有更新", "物流停在中转站，想知道何时能到。"),
        ("显示已签收但未收到", "门口和快递柜都找过了。"),
    ),
    "退款申请": (
        20,
        30,
        ("订单被重复扣款", "同一笔订单扣了两次，请退回一笔。"),
        ("取消订单后未退款", "已过五个工作日，钱还没到账。"),
    ),
    "商品质量问题": (15, 52, ("耳机一侧没有声音", "用了两天，左耳就不响了。"), ("保温杯漏水", "盖子拧紧后仍然渗水。")),
    "退货申请": (12, 36, ("外套尺码偏小", "吊牌未剪，想退货。"), ("颜色与图片不符", "页面是深蓝色，收到的是黑色。")),
    "商品咨询": (10, 3, ("帐篷能住几个人", "两个大人加一个孩子够用吗？"), ("何时补货", "想买的型号一直缺货。")),
    "账户问题": (7, 6, ("收不到验证码", "换了手机号以后无法登录。"), ("积分没有到账", "上周的订单没有累计积分。")),
    "发票申请": (6, 14, ("补开电子发票", "下单时忘了勾选，需要报销。"), ("发票抬头有误", "请作废后按公司名称重开。")),
    "投诉建议": (4, 44, ("客服等待时间太长", "排队半小时才有人回复。"), ("希望支持晚间配送", "白天家里没有人收货。")),
}
_SURNAMES, _TITLES = "赵钱孙李周吴郑王冯陈", ("先生", "女士")
_PACE = {"high": 0.5, "medium": 1.0, "low": 1.6}

_SCHEMA = """
CREATE TABLE tickets (
    id INTEGER PRIMARY KEY,
    ticket_no TEXT NOT NULL UNIQUE,
    customer_name TEXT NOT NULL,
    customer_email TEXT,
    issue_type TEXT NOT NULL,
    priority TEXT NOT NULL,
    status TEXT NOT NULL,
    subject TEXT NOT NULL,
    description TEXT,
    created_at TIMESTAMPTZ DEFAULT CURRENT_TIMESTAMP,
    resolved_at TIMESTAMPTZ,
    satisfaction_score INTEGER
);
"""
_FINISH = """
CREATE INDEX tickets_by_status ON tickets (status, created_at);
CREATE INDEX tickets_by_type ON tickets (issue_type, created_at);
"""


def batches(now: datetime, scale: float = 1) -> Iterator[Batch]:
    now, random, count = now.replace(microsecond=0), Random("tickets"), max(1, round(TICKETS * scale))
    tickets = (_ticket(random, number, count, now) for number in range(1, count + 1))
    while rows := list(islice(tickets, BATCH_ROWS)):
        yield Batch("tickets", rows)


def _ticket(random: Random, number: int, count: int, now: datetime) -> dict[str, Any]:
    created = now - timedelta(seconds=round(_DAYS * 86_400 * (count - number) * (1 + random.random() / count) / count))
    (issue,) = random.choices(list(_ISSUES), [share for share, *_ in _ISSUES.values()])
    _, usual_hours, *complaints = _ISSUES[issue]
    subject, description = random.choice(complaints)
    (priority,) = random.choices(list(_PACE), [25, 50, 25])
    hours = usual_hours * _PACE[priority] * random.lognormvariate(0, 0.6)
    resolved = created + timedelta(seconds=round(hours * 3_600))
    is_done = random.random() > 0.22 and resolved <= now
    status = random.choice(["resolved", "resolved", "closed"] if is_done else ["open", "in_progress"])
    score = min(5, max(1, round(random.gauss(4.9 - hours / 30, 0.7))))
    return {
        "id": number,
        "ticket_no": f"TK{number:06}",
        "customer_name": random.choice(_SURNAMES) + random.choice(_TITLES),
        "customer_email": f"customer{number}@example.com",
        "issue_type": issue,
        "priority": priority,
        "status": status,
        "subject": subject,
        "description": description,
        "created_at": created,
        "resolved_at": resolved if is_done else None,
        "satisfaction_score": score if random.random() < 0.85 and is_done else None,
    }


DEMO = Demo(
    schema=_SCHEMA,
    batches=batches,
    finish=_FINISH,
    measure=("tickets", TICKETS),
    roles={"agent": RoleConfig(mask={"tickets.customer_email": "partial"}, sql=False)},
    callers={"agent": CallerConfig(role="agent")},
    tour=[
        Step("An assistant asks how the queue stands", "get_ticket_statistics", {}),
        Step("It lists the newest open tickets", "query_tickets_by_status", {"status": "open", "limit": 3}),
        Step("An agent reads one, with the address masked", "get_ticket_detail", {"ticket_no": "TK000001"}, "agent"),
        Step("It asks how long tickets take", "analyze_resolution_time", {}),
        Step("A wrong value gets the right ones", "query_tickets_by_type", {"issue_type": "退款"}, refused=True),
    ],
    question="哪类工单解决得最慢？满意度怎么样？",
)
