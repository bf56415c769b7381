"""Refining, paging, and whose a session is."""

import time

import pytest

from tests.intent.shop import ROWS

RULED = {"manager": {"rows": {"customers": "region IN (:region)"}, "sql": False}}
CALLERS = {
    "ana": {"role": "manager", "attributes": {"region": ["east", "north"]}},
    "bo": {"role": "manager", "attributes": {"region": "west"}},
}
PAID_TOTAL = {"filters": ["status = paid", "quantity >= 2"], "aggregations": ["sum(amount)"]}


@pytest.mark.parametrize(
    ("change", "whole"),
    [
        ({"new_intent": "group_by: customer.region"}, {"group_by": "customer.region"}),
        (
            {"new_intent": "group by quantity; order_by: -sum_amount; limit: 2"},
            {"group_by": "quantity", "order_by": "-sum_amount", "limit": 2},
        ),
        ({"new_intent": {"add_aggregation": "count"}}, {"aggregations": "sum(amount), count"}),
        ({"new_intent": "set_aggregation: count"}, {"aggregations": "count"}),
        ({"filters": "Status = new"}, {"filters": ["quantity >= 2", "status = new"]}),
        ({"filters": "status != paid"}, {"filters": ["quantity >= 2", "status != paid"]}),
        ({"filters": "quantity > 3"}, {"filters": ["status = paid", "quantity > 3"]}),
        ({"filters": "quantity < 4"}, {"filters": ["status = paid", "quantity between 2 and 3"]}),
        ({"new_intent": "filter: amount > 100"}, {"filters": [*PAID_TOTAL["filters"], "amount > 100"]}),
        ({"drop": ["status"]}, {"filters": ["quantity >= 2"]}),
        ({"new_intent": "drop_filter: quantity"}, {"filters": ["status = paid"]}),
        ({"drop": "filters"}, {"filters": []}),
    ],
    ids=str,
)
def test_a_refinement_equals_the_whole_intent(small_shop, searcher, change, whole):
    search = searcher(small_shop)
    first = search("orders", **PAID_TOTAL)
    refined = search(action="refine", session_id=first.envelope["metadata"]["session_id"], **change)
    assert refined.data == search("orders", **PAID_TOTAL | whole).data != first.data


def test_a_conversation(small_shop, searcher):
    search = searcher(small_shop)

    def refine(**change):
        return search(action="refine", session_id="mine", **change)

    text = search("orders", fields="id, amount", order_by="-id", session_id="mine", format="text").text
    assert "-- session: session_id=mine" in text
    assert list(refine(group_by="placed_at:month").data[0]) == ["placed_at_month", "count"]
    assert list(refine(group_by="placed_at:year, status").data[0]) == ["placed_at_year", "status", "count"]
    assert refine(group_by="nothing").refusal.code == "unknown_column"
    assert "no 'amount' to drop" in refine(drop="amount").refusal.message
    assert "was on orders" in refine(target="customers").refusal.message
    assert list(refine(drop="placed_at").data[0]) == ["status", "count"]
    assert "GROUP BY" in search(action="explain", session_id="mine").data["sql"]
    assert all("status" in str(each) for each in search(action="suggest", session_id="mine").data["next"][:2])


def test_a_session_is_its_callers_keeps_its_scope_and_survives_a_restart(small_shop, searcher):
    def start(caller):
        return searcher(small_shop, caller, {"callers": CALLERS}, roles=RULED)

    ana = start("ana")
    assert [row["region"] for row in ana("customers", group_by="region").data] == ["east", "north"]
    assert ana("customers", scope={"region": "west"}).refusal.code == "forbidden"
    first = ana("customers", scope={"region": "east"}, session_id="s", limit=1)
    ana.gateway.close()
    assert [
        row["region"] for row in start("ana")(action="refine", session_id="s", group_by="region", limit=5).data
    ] == ["east"]
    assert start("bo")(action="refine", session_id="s").refusal.code == "unknown_session"
    assert start("bo")(cursor=first.envelope["metadata"]["next_cursor"]).refusal.code == "unknown_session"


def test_sessions_are_bounded_and_expire(small_shop, searcher):
    search = searcher(small_shop, top={"sessions": {"per_caller": 2}})
    for name in "abc":
        search("customers", session_id=name)
    assert [search(action="explain", session_id=name).success for name in "abc"] == [False, True, True]
    search = searcher(small_shop, top={"sessions": {"lifetime_seconds": 0.01}})
    search("customers", session_id="brief")
    time.sleep(0.05)
    assert search(action="refine", session_id="brief").refusal.code == "unknown_session"


def pages(search, first, between=lambda: None):
    reply, rows = first, list(first.data)
    while cursor := reply.envelope["metadata"].get("next_cursor"):
        between()
        reply = search(cursor=cursor)
        rows += reply.data
    return rows


def test_a_page_that_is_cut_for_size_skips_no_row(small_shop, searcher):
    search = searcher(small_shop, limits={"max_characters": 2_500})
    first = search("orders", limit=100)
    assert 0 < len(first.data) < 20
    assert first.envelope["metadata"]["next_cursor"] in first.envelope["notes"][-1]["message"]
    assert [row["id"] for row in pages(search, first)] == [row["id"] for row in ROWS["orders"]]
    assert "differs" in search(cursor=first.envelope["metadata"]["next_cursor"], filters="id > 3").refusal.message


def test_what_cannot_be_cut_to_size_asks_for_more_filters(small_shop, searcher):
    error = searcher(small_shop, limits={"max_characters": 100})("orders").envelope["error"]
    assert (error["code"], error["suggestion"]) == ("result_too_large", "add_more_filters")


@pytest.mark.needs("writes")
def test_new_rows_do_not_shift_the_pages(make_database, searcher):
    rows = ", ".join(f"({id}, {id // 2})" for id in range(10))
    database = make_database().define(
        f"CREATE TABLE log (id int PRIMARY KEY, score int); INSERT INTO log VALUES {rows}"
    )
    search, numbers = searcher(database), iter(range(100, 200))
    first = search("log", order_by="score desc", limit=3)
    found = pages(search, first, lambda: database.execute(f"INSERT INTO log VALUES ({next(numbers)}, 50)"))
    assert [row["id"] for row in found] == list(range(9, -1, -1))


def test_without_its_store_a_plain_query_still_answers(small_shop, searcher, tmp_path):
    (tmp_path / "state.sqlite").write_bytes(b"damaged" * 1_000)
    search = searcher(small_shop, top={"state_dir": tmp_path})
    assert [note["code"] for note in search("orders").envelope["notes"]] == ["state_unavailable", "truncated"]
    assert search("orders", session_id="named").refusal.code == "state_unavailable"


def test_what_was_explained_can_be_run(small_shop, searcher):
    search = searcher(small_shop)
    session_id = search("orders", action="explain", **PAID_TOTAL).envelope["metadata"]["session_id"]
    search("customers", action="explain", session_id=session_id)
    assert search(action="refine", session_id=session_id).data == search("orders", **PAID_TOTAL).data
