"""Every figure of the tickets pack, against the same figure worked out in Python from the rows."""

import json
from collections import Counter
from datetime import UTC, datetime
from statistics import mean

import pytest

from sqlward import Gateway
from sqlward.demos.tickets import DEMO, batches
from tests.support.demos import fill, tables_of

NOW = datetime.now(UTC)
TICKETS = tables_of(batches(NOW))["tickets"]
TICKETS[5] |= {"issue_type": "安装 | <b>服务</b>", "status": "on_hold"}
NEWEST_FIRST = sorted(TICKETS, key=lambda row: row["created_at"], reverse=True)
LISTED = ["ticket_no", "customer_name", "issue_type", "priority", "status", "subject", "created_at"]


def open_desk(server, rows):
    return Gateway(fill(server.create_database(), DEMO.schema, {"tickets": rows}).url, packs=["tickets"])


@pytest.fixture(scope="module")
def desk(each_server):
    with open_desk(each_server, TICKETS) as gateway:
        gateway._home.wait(gateway.validate())
        yield gateway


def read(gateway, uri):
    caller = gateway.caller(None)
    reading = gateway.perform("read", "schema", caller, lambda call: gateway.library(caller).read(call, uri))
    return gateway._home.wait(reading)[1]


def hours(rows):
    return [(row["resolved_at"] - row["created_at"]).total_seconds() / 3600 for row in rows if row["resolved_at"]]


def test_statistics(desk):
    reply = desk.call("get_ticket_statistics")
    assert reply.data == {
        "total": len(TICKETS),
        "today_new": sum(row["created_at"].date() == NOW.date() for row in TICKETS),
        "avg_satisfaction": pytest.approx(mean(filter(None, (r["satisfaction_score"] for r in TICKETS))), abs=0.00501),
        "by_status": Counter(row["status"] for row in TICKETS),
        "by_type": Counter(row["issue_type"] for row in TICKETS),
        "by_priority": Counter(row["priority"] for row in TICKETS),
    }
    assert "退款申请" in reply.text


def test_resolution_time(desk):
    times = hours(TICKETS)
    expected = {
        "resolved_count": len(times),
        "avg_hours": mean(times),
        "max_hours": max(times),
        "min_hours": min(times),
    }
    assert desk.call("analyze_resolution_time").data == pytest.approx(expected, abs=0.00501)


@pytest.mark.parametrize(
    ("tool", "key", "value"),
    [("status", "status", "open"), ("status", "status", "on_hold"), ("type", "issue_type", "物流查询")],
)
def test_lists(desk, tool, key, value):
    rows = desk.call(f"query_tickets_by_{tool}", **{key: value}).data
    assert [row["ticket_no"] for row in rows] == [row["ticket_no"] for row in NEWEST_FIRST if row[key] == value]
    assert list(rows[0]) == [name for name in LISTED if name != "issue_type" or tool == "status"]
    assert desk.call(f"query_tickets_by_{tool}", **{key: value}, offset=1, limit=2).data == rows[1:3]


def test_detail(desk):
    found, expected = desk.call("get_ticket_detail", ticket_no="TK000002").data, TICKETS[1]
    assert list(found) == list(expected)
    assert all(found[key] == value for key, value in expected.items() if not isinstance(value, datetime))
    assert desk.call("get_ticket_detail", ticket_no="TK' OR ''='").refusal.code == "not_found"


def test_the_list_has_every_ticket(desk):
    rows = json.loads(read(desk, "tickets://list"))
    assert ([row["ticket_no"] for row in rows], list(rows[0])) == ([row["ticket_no"] for row in NEWEST_FIRST], LISTED)


def test_the_report_follows_the_data(desk):
    report = read(desk, "tickets://report")
    count = sum(row["status"] == "open" for row in TICKETS)
    urgent = sum(row["status"] in ("open", "in_progress") and row["priority"] == "high" for row in TICKETS)
    times = {row["issue_type"]: hours(r for r in TICKETS if r["issue_type"] == row["issue_type"]) for row in TICKETS}
    longest, slowest = max((mean(some), name) for name, some in times.items() if some)
    assert f"| open | {count} | {round(100 * count / len(TICKETS), 1)}" in report
    assert f"有 {urgent} 个高优先级" in report
    assert f"「{slowest}」解决最慢，平均 {longest:.1f} 小时" in report
    assert r"| 安装 \| \<b\>服务\</b\> | 1 |" in report


def test_an_empty_table(each_server):
    with open_desk(each_server, []) as desk:
        maps = {"by_status": {}, "by_type": {}, "by_priority": {}}
        assert desk.call("get_ticket_statistics").data == {"total": 0, "today_new": 0, "avg_satisfaction": None, **maps}
        assert desk.call("analyze_resolution_time").data["message"] == "No ticket has been resolved yet."
        assert desk.call("query_tickets_by_type", issue_type="退款申请").data == []
        assert read(desk, "tickets://list") == "[]"
        assert "目前没有未完成的工单" in read(desk, "tickets://report")
