"""Spellings that are understood, and guesses that are refused."""

import json

import pytest

from sqlward.intent.request import read_intent
from tests.intent.shop import ROWS

PAID = {"field": "status", "op": "=", "value": "paid"}
BY_MONTH = {
    "filters": [PAID],
    "aggregations": [{"func": "sum", "field": "amount"}],
    "group_by": ["placed_at:month"],
    "order_by": ["sum_amount desc"],
}


@pytest.fixture
def search(small_shop, searcher):
    return searcher(small_shop)


@pytest.mark.parametrize(
    "respelled",
    [
        {"target": "main.Orders"},
        {"filters": PAID},
        {"filters": json.dumps([PAID])},
        {"filters": {"status": "paid"}},
        {"filters": {"status": {"$eq": "paid"}}},
        {"filters": [["status", "==", "paid"]]},
        {"filters": ["status", "=", "paid"]},
        {"filters": "Status = 'paid'"},
        {"filters": ["orders.status in (paid, 'x, y')"]},
        {"filters": [{"column": "status", "operator": "EQUALS", "value": ["paid"], "type": "string"}]},
        {"filters": [{"field": "status", "op": "In", "value": '["paid"]'}]},
        {"filters": [{"field": "status", "op": "IN", "value": "paid, lost"}]},
        {"filters": [{"field": "status", "op": "NOT IN", "value": ["new", "sent", None]}]},
        {"filters": [{"field": "status", "op": "starts_with", "value": "PA"}]},
        {"filters": None, "where": [PAID]},
        {"aggregations": "SUM(amount)"},
        {"aggregations": ["sum_amount"]},
        {"aggregations": {"sum": "amount"}},
        {"aggregations": [{"function": "Total", "column": "AMOUNT", "alias": None}]},
        {"aggregations": None, "fields": ["placed_at:month", "sum(amount)"], "group_by": []},
        {"group_by": "placedAt:Monthly"},
        {"group_by": ["month(placed_at)"]},
        {"group_by": ["placed_at_month"]},
        {"group_by": [{"field": "placed_at", "granularity": "month"}]},
        {"order_by": "-sum_amount"},
        {"order_by": ["amount DESC"]},
        {"order_by": ["sum(amount)", "desc"]},
        {"order_by": [{"field": "sum_amount", "direction": "DESC"}]},
        {"order_by": {"sum_amount": -1}},
        {"action": "QUERY", "version": 1.2, "limit": "50", "session_id": "", "cursor": "", "fields": [], "scope": {}},
    ],
    ids=json.dumps,
)
def test_another_spelling_gives_the_same_answer(search, respelled):
    expected = search("orders", **BY_MONTH).data
    assert list(expected[0]) == ["placed_at_month", "sum_amount"]
    reply = search(**{"target": "orders", **BY_MONTH, **respelled})
    assert reply.data == expected
    assert search(**reply.envelope["metadata"]["intent"]).data == expected


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ({"target": "order"}, "unknown_table", "Did you mean orders?"),
        ({"target": None}, "invalid_argument", "customers, orders"),
        ({"fields": ["amont"]}, "unknown_column", "Did you mean amount?"),
        ({"group_by": ["region"]}, "unknown_column", "customer.region"),
        ({"fields": ["parcels.grams"]}, "invalid_argument", "make parcels the target"),
        ({"fields": ["id"], "group_by": ["status"]}, "invalid_argument", "neither grouped nor aggregated"),
        ({"group_by": ["status"], "order_by": ["quantity"]}, "invalid_argument", "not in the result"),
        ({"group_by": ["placed_at:fortnight"]}, "invalid_argument", "no bucket"),
        ({"group_by": ["amount:month"]}, "invalid_argument", "has no month"),
        ({"aggregations": ["sum(status)"]}, "invalid_argument", "has no sum"),
        ({"aggregations": ["amount"]}, "invalid_argument", "not an aggregation"),
        ({"aggregations": [{"func": "median", "field": "amount"}]}, "invalid_argument", "no function"),
        ({"aggregations": [{"func": "sum", "field": "amount", "where": "x"}]}, "invalid_argument", "no key 'where'"),
        ({"aggregations": [{"func": "count", "alias": 'a" --'}]}, "invalid_argument", "cannot be a column's name"),
        ({"filters": ["sum_amount > 1"]}, "invalid_argument", "nothing is grouped"),
        ({"filters": ["status > 100"]}, "invalid_argument", "9 comes after 10"),
        ({"filters": ["amount > 1,234"]}, "invalid_argument", "not a plain number"),
        ({"filters": [["amount", "in", "1,234"]]}, "invalid_argument", "one number or several"),
        ({"filters": ["amount between 9 and 1"]}, "invalid_argument", "ends before it starts"),
        ({"filters": ["status = new or status = paid"]}, "invalid_argument", "several conditions"),
        ({"filters": ["placed_at = 03/04/2024"]}, "invalid_argument", "day or the month first"),
        ({"filters": ["placed_at = 2024-02-30"]}, "invalid_argument", "not in the calendar"),
        ({"filters": ["placed_at = recently"]}, "invalid_argument", "last_30_days"),
        ({"filters": [{"field": "status", "op": "="}]}, "invalid_argument", "needs a value"),
        ({"filters": [PAID | {"op": "~"}]}, "invalid_argument", "no op"),
        ({"filters": [PAID | {"logic": "or"}]}, "invalid_argument", "no key 'logic'"),
        ({"filters": [PAID | {"value": "x" * 257}]}, "invalid_argument", "over 256"),
        ({"filters": [PAID | {"op": "in", "value": []}]}, "invalid_argument", "1 to 1,000"),
        ({"filters": [PAID] * 101}, "invalid_argument", "over 100"),
        ({"limit": 201}, "invalid_argument", "at most 200"),
        ({"timeout_ms": 99}, "invalid_argument", "at least 100"),
        ({"version": "2.0"}, "invalid_argument", "1.2"),
        ({"action": "drop"}, "invalid_argument", "refine"),
        ({"action": "rollback", "transaction_id": "t"}, "forbidden", "no changes"),
    ],
    ids=lambda given: json.dumps(given)[:60],
)
def test_what_could_give_a_wrong_answer_is_refused(search, arguments, code, words):
    refusal = search(**{"target": "orders", **arguments}).refusal
    assert (refusal.code, words in f"{refusal.message} {refusal.hint}") == (code, True), refusal.message


def test_values_are_bound(search):
    hostile = "x' OR '1'='1"
    assert search("orders", filters={"status": hostile}).data == []
    explained = search("orders", action="explain", filters={"status": hostile}).data
    assert hostile not in explained["sql"]
    assert list(explained["values"].values()) == [hostile]


def test_fifty_rows_by_default(search):
    reply = search("orders")
    assert [row["id"] for row in reply.data] == [row["id"] for row in ROWS["orders"][:50]]
    assert reply.envelope["truncated"]


def test_an_intent_reads_back_from_its_own_json():
    intent = read_intent(
        {"target": "t", "having": "count > 1", "order_by": "-a, b desc", "aggregations": "revenue, count(*)"}
    )
    assert read_intent(intent.as_json()) == intent


def test_the_tool_is_short_to_list(search):
    (spec,) = [spec for spec in search.gateway.tools() if spec.name == "search_data"]
    listed = {"name": spec.name, "description": spec.description, "inputSchema": spec.input_schema}
    assert len(json.dumps(listed, separators=(",", ":"))) <= 1_300
