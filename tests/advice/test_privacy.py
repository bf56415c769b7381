"""Advice shows nothing that the caller could not query."""

import json

import pytest

from sqlward import Gateway
from sqlward.config.models import Config
from tests.advice.conftest import SHOP
from tests.advice.test_notes import RIGHT, WRONG

pytestmark = pytest.mark.needs("keys", "updates")

ROLE = {
    "tables": ["customers", "orders", "order_items", "products", "tickets"],
    "rows": {
        "customers": "country = :country",
        "orders": "customer_id IN (SELECT id FROM customers WHERE country = :country)",
        "order_items": "order_id < 4",
    },
    "mask": {"customers.email": "hash"},
    "hide": ["tickets.minutes"],
}
HIDDEN_CHANGES = """
UPDATE customers SET email = 'changed@example.com';
UPDATE customers SET country = 'Germny', name = 'Adda', referrer_id = 2 WHERE country <> 'Germany';
UPDATE orders SET status = 'shiped', total = 21, placed_at = '2024-01-30 12:00:00' WHERE id = 4;
INSERT INTO order_items VALUES (4, 2, 2, 5);
UPDATE shipments SET carrier = 'Germny';
"""
PRYING = [
    "SELECT id FROM customers WHERE name = 'Adda'",
    "SELECT id FROM customers WHERE email = 'ada@example.org'",
    "SELECT id FROM orders WHERE status = 'in_progres'",
    "SELECT carrier FROM orders",
    "SELECT minuts FROM tickets",
    "SELECT * FROM shipment",
]
QUESTIONS = ["customers in Brazil or Germny", "Who is 'Adda' or Cy?", "ada@example.com", "shipment carrier, minutes"]


def replies(gateway):
    statements = [*RIGHT, *(sql for some in WRONG.values() for sql in some), *PRYING]
    return {
        **{sql: sorted(gateway.call("execute_sql", sql=sql).text.splitlines()) for sql in statements},
        **{question: gateway.call("search_schema", question=question).text for question in QUESTIONS},
    }


def test_hidden_rows_and_masked_values_change_no_note_hint_or_search(each_server, shop_database, open_gateway):
    changed = each_server.create_database().define(SHOP + HIDDEN_CHANGES)
    seen = replies(open_gateway(shop_database, ROLE))
    assert seen == replies(open_gateway(changed, ROLE))
    assert all(code in str(seen) for code in WRONG)


def test_nothing_hidden_is_suggested(shop_database, open_gateway):
    gateway = open_gateway(shop_database, ROLE, glossary={"shipments": "parcels", "tickets.minutes": "duration"})
    hints = [gateway.call("execute_sql", sql=sql) for sql in PRYING]
    said = [reply.refusal.hint if reply.refusal else reply.text for reply in hints]
    said += [gateway.call("search_schema", question=question).text for question in [*QUESTIONS, "parcel duration"]]
    for secret in ("shipments", "minutes", "example.com", "in_progress", "Brazil", "United States", "parcels"):
        assert secret not in str(said)


@pytest.mark.anyio
async def test_callers_of_one_role_share_no_values(shop_database, open_gateway):
    gateway = open_gateway(shop_database, ROLE)
    for name, own, other in [("north", "Germany", "Brazil"), ("south", "Brazil", "Germany")] * 2:
        calls = {
            "search_schema": {"question": "customers in Germany and Brazil"},
            "execute_sql": {"sql": "SELECT id FROM customers WHERE country = 'Peru'"},
        }
        for tool, arguments in calls.items():
            text = (await gateway.invoke(tool, arguments, gateway.caller(name))).text
            assert f"'{own}'" in text
            assert other not in text


@pytest.mark.parametrize("role", [{"sql": False}, {"tools": ["search_schema"]}])
def test_a_caller_without_sql_gets_no_values(shop_database, open_gateway, role):
    text = open_gateway(shop_database, role).call("search_schema", question="customers in Germany").text
    assert "customers:" in text or "customers (" in text
    assert "Germany" not in text


def test_look_ups_leave_no_trace_in_the_audit_record(shop_database, tmp_path):
    config = {"databases": {"shop": {"url": shop_database.url}}, "audit": {"path": tmp_path / "audit.jsonl"}}
    with Gateway(config=Config.model_validate(config)) as gateway:
        assert gateway.call("execute_sql", sql="SELECT id FROM customers WHERE country = 'Germny'").result.notes
    [record] = (tmp_path / "audit.jsonl").read_text().splitlines()
    assert (record.count("SELECT"), json.loads(record)["rows"]) == (1, 0)
