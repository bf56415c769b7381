"""Operate and "view as", in Chromium and over plain HTTP."""

import json
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.console.steps import click, field, rows_shown, run_sql
from tests.support.serving import query, wait_until

SQL = "/mcp/v1/tools/execute_sql"
NORTH = quote(json.dumps({"role": "manager", "attributes": {"region": "华北"}}))
REGIONS = {"sql": "SELECT DISTINCT region FROM sales"}


def update(sale, product_line):
    filters = [{"field": "id", "op": "=", "value": sale}]
    return {"operation": "update", "target": "sales", "filters": filters, "values": {"product_line": product_line}}


def test_refusals_are_listed_with_their_reasons(console, call):
    call("ana", SQL, {"sql": "SELECT 1"})
    call("ana", SQL, {"sql": "DELETE FROM sales WHERE id = 4711"})
    page = console("root", "operate")
    allowed = page.locator("tbody").get_by_text("allowed", exact=True)
    expect(allowed.first).to_be_visible()
    field(page, "Outcome").select_option("refused")
    expect(allowed).to_have_count(0)
    refused = page.get_by_role("row").filter(has_text="write_not_allowed")
    expect(refused).to_contain_text("ana")
    expect(refused.locator(".reason")).not_to_be_empty()
    expect(refused).not_to_contain_text("4711")


def test_a_costly_statement_gets_index_advice(console, call):
    assert (
        call("root", SQL, {"sql": "SELECT * FROM events WHERE device = 7"}).json()["error"]["code"] == "too_expensive"
    )
    page = console("root", "operate/slow")
    expect(page.get_by_role("row").filter(has_text="device")).to_contain_text("too expensive")
    expect(page.locator(".advice")).to_contain_text("CREATE INDEX")


def test_an_open_breaker_is_reset(console, call):
    slow = {"target": "slow", "aggregations": [{"func": "count"}], "timeout_ms": 100}
    wait_until(lambda: call("root", "/mcp/v1/search", slow).json()["error"]["code"] == "circuit_open")
    page = console("root", "operate/breakers")
    expect(page.locator(".badge", has_text="open")).to_have_count(1)
    click(page, "Reset slow")
    expect(page.locator(".badge", has_text="closed").first).to_be_visible()
    expect(page.locator(".badge", has_text="open")).to_have_count(0)
    assert call("root", "/mcp/v1/search", slow).json()["error"]["code"] == "timeout"


def test_changes_are_approved_rolled_back_and_rejected(console, call, truth):
    def line():
        return truth("SELECT product_line FROM sales WHERE id = 1")[0][0]

    def decide(action):
        click(page, action)
        click(page.get_by_role("dialog"), action)

    before = line()
    page = console("root", "operate/changes")
    expect(page.get_by_role("tabpanel")).to_contain_text("No changes")
    call("ana", "/mcp/v1/tools/change_data", update(1, "<b>Drones</b>"))
    click(page, "Refresh")
    expect(page.locator("del")).to_have_text(before)
    expect(page.locator("ins")).to_have_text("<b>Drones</b>")

    click(page, "Approve")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert line() == before
    decide("Approve")
    expect(page.get_by_role("article")).to_contain_text("approved by root")
    assert line() == "<b>Drones</b>"
    decide("Roll back")
    expect(page.get_by_role("article")).to_contain_text("rolled back by root")
    assert line() == before

    call("ana", "/mcp/v1/tools/change_data", update(1, "Toys"))
    click(page, "Refresh")
    click(page, "Reject")
    expect(page.get_by_text("Nothing is waiting.")).to_be_visible()
    assert line() == before


def test_viewing_as_a_role(console, server):
    page = console("root")
    click(page, "View as")
    field(page, "Role").select_option("manager")
    expect(field(page, "region")).to_have_value("华东")
    field(page, "region").fill("华南")
    click(page, "View")
    expect(page.locator(".banner")).to_contain_text("Viewing as manager (region = 华南)")
    expect(page.locator("aside summary span")).to_have_text(["customers", "sales"])
    expect(page.get_by_role("link", name="Operate")).to_have_count(0)
    run_sql(page, "SELECT region, email FROM sales JOIN customers c ON c.id = customer_id LIMIT 1")
    assert rows_shown(page, 1) == [["华南", "[REDACTED]"]]
    click(page, "Stop viewing")
    expect(page.get_by_role("link", name="Operate")).to_be_visible()


def test_a_view_is_audited_under_the_admins_name(call, server):
    assert call("root", SQL, REGIONS, sqlward_view_as=NORTH).json()["data"] == [{"region": "华北"}]

    def audited():
        lines = map(json.loads, (server.folder / "audit.jsonl").read_text().splitlines())
        return [line for line in lines if "DISTINCT" in str(line["statements"]).upper()]

    [line] = wait_until(audited)
    assert (line["caller"], line["role"], line["view_as"]) == ("root", "manager", True)


def test_a_view_changes_nothing(call, truth):
    before = truth("SELECT * FROM sales")
    waiting = call("root", "/mcp/v1/tools/change_data", update(2, "Kites")).json()["metadata"]
    for path, body in [
        ("/mcp/v1/tools/change_data", update(2, "Kites")),
        (waiting["confirm_url"], {}),
        (f"/mcp/v1/changes/{waiting['change_id']}/reject", {}),
        (f"/admin/changes/{waiting['change_id']}/approve", {}),
        ("/mcp/v1/search", {"action": "rollback", "transaction_id": "any"}),
        ("/admin/breakers/reset", {}),
    ]:
        assert call("root", path, body, sqlward_view_as="director").status_code in (403, 404), path
    assert truth("SELECT * FROM sales") == before
    assert call("root", f"/mcp/v1/changes/{waiting['change_id']}/reject", {}).status_code == 200


@pytest.mark.parametrize(
    ("name", "header", "code"),
    [
        ("ana", "director", "forbidden"),
        ("root", "nobody", "invalid_argument"),
        ("root", "", "invalid_argument"),
        ("root", "%ff", "invalid_argument"),
        ("root", '{"role": "manager", "admin": true}', "invalid_argument"),
        ("root", "manager", "missing_attribute"),
    ],
)
def test_a_view_that_cannot_be_given_is_refused(call, name, header, code):
    assert call(name, SQL, REGIONS, sqlward_view_as=header).json()["error"]["code"] == code


def test_mcp_does_not_ignore_the_header(server):
    answer = server.post(query(1, "SELECT 1", "2026-07-28"), token="root-token", headers={"sqlward-view-as": "clerk"})
    assert answer.status_code == 422


def test_only_an_admin_learns_of_other_roles(call):
    assert call("ana", "/mcp/v1/me").json()["roles"] == []
    assert call("nobody", "/mcp/v1/me").status_code == 401


def test_only_the_consoles_own_files_are_served(server):
    page = server.http.get(server.root, follow_redirects=True)
    assert page.url.path == "/console/"
    assert "unsafe" not in page.headers["content-security-policy"]
    assert server.http.get(page.url, headers={"if-none-match": page.headers["etag"]}).status_code == 304
    for path in "%2e%2e/errors.py", "ui", "ui/../../errors.py", "%00":
        assert server.http.get(f"{server.root}/console/{path}").status_code == 404
