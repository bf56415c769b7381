"""The MCP App in a host page, and the self-contained page, in a browser with no network."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, watched_page
from tests.support.serving import MODERN, HttpServer, message_in, request

MARKUP = "</script><img src=x onerror=alert(1)>"
LABELS = f"SELECT '华东' AS \"a.b\", 3 AS n UNION ALL SELECT '{MARKUP}', 2 UNION ALL SELECT 'constructor', 1"
DAYS = "SELECT '2024-03-01' AS d, 1 AS n UNION ALL SELECT '2024-03-02', 2 UNION ALL SELECT '2024-03-03', 4"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def server(sqlite):
    with HttpServer(sqlite.create_database("CREATE TABLE t (a)").url) as server:
        yield server


def mcp(server, method, params=None):
    headers = {"mcp-name": params["uri"]} if params and "uri" in params else {}
    return message_in(server.post(request(1, method, params, MODERN), headers=headers))["result"]


def host(page, server, sql):
    assert "io.modelcontextprotocol/ui" in mcp(server, "server/discover")["capabilities"]["extensions"]
    [tool] = [tool for tool in mcp(server, "tools/list")["tools"] if tool["name"] == "visualize"]
    [app] = mcp(server, "resources/read", {"uri": tool["_meta"]["ui"]["resourceUri"]})["contents"]
    assert app["mimeType"] == "text/html;profile=mcp-app"
    result = mcp(server, "tools/call", {"name": "visualize", "arguments": {"sql": sql}})
    page.set_content(Path(__file__).with_name("host.html").read_text())
    page.evaluate("([html, result]) => host(html, result)", [app["text"], result])
    return page.frame_locator("iframe")


def test_the_app_draws_and_follows_its_host(browser, server):
    with watched_page(browser) as page:
        app = host(page, server, LABELS)
        bars = app.locator(".mark-rect.role-mark path")
        expect(bars).to_have_count(3)
        expect(page.locator("iframe")).not_to_have_attribute("height", "50")

        bars.nth(1).hover()
        expect(app.locator(".chart-tip")).to_have_text(f"{MARKUP}: 2")
        expect(app.locator("img")).to_have_count(0)

        page.evaluate("send({method: 'ui/notifications/host-context-changed', params: {theme: 'dark'}})")
        expect(app.locator(".role-title-text text")).to_have_attribute("fill", "#e6ebf2")

        page.evaluate("send({id: 'bye', method: 'ui/resource-teardown', params: {}})")
        page.wait_for_function("() => received.some(({id, result}) => id === 'bye' && result)")


@pytest.mark.parametrize(("sql", "said"), [("DELETE FROM t", "write_not_allowed"), ("SELECT * FROM t", "No rows")])
def test_the_app_says_why_there_is_no_chart(browser, server, sql, said):
    with watched_page(browser) as page:
        expect(host(page, server, sql).locator("main")).to_contain_text(said)


def open_chart(page, server, sql):
    page.set_content(server.http.post(f"{server.root}/mcp/v1/tools/visualize", json={"sql": sql}).json()["chart_html"])


def test_the_page_holds_all_that_it_needs(browser, server):
    with watched_page(browser) as page:
        open_chart(page, server, LABELS)
        expect(page.locator(".mark-rect.role-mark path")).to_have_count(3)
        expect(page.locator("svg")).to_contain_text("华东")
        expect(page.locator("img")).to_have_count(0)


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Pacific/Kiritimati"])
def test_the_viewers_zone_moves_no_date(browser, server, zone):
    with watched_page(browser, timezone_id=zone) as page:
        open_chart(page, server, DAYS)
        dates = page.locator(".role-axis-label text", has_text="2024")
        expect(dates).to_have_text(["2024-03-01", "2024-03-02", "2024-03-03"])
