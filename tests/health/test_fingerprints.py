import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sqlward.config.health import AlertConfig
from sqlward.health import fingerprints
from sqlward.health.fingerprints import BATCH, Fingerprint
from tests.support.serving import wait_until


def alerts(*batches_ms):
    fingerprint, raised = Fingerprint("shop", "sales", "SELECT ?"), []
    for second, batch in enumerate(batches_ms, 1_000):
        fingerprint.batch += [ms / 1000 for ms in (batch if isinstance(batch, list) else [batch] * BATCH)]
        raised.append(fingerprint.has_risen(second, AlertConfig()))
    return raised, fingerprint.alerting


def test_a_rise_of_300_percent_raises_one_alert():
    assert alerts(20, 20, 79) == ([False] * 3, False)
    assert alerts(20, 20, 81, 90, 200) == ([False, False, True, False, False], True)
    assert alerts(20, 81, 20, 81) == ([False, True, False, False], True)  # not again so soon


def test_noise_raises_none():
    assert alerts(0.2, 0.2, 5) == ([False] * 3, False)
    assert alerts(20, [20] * 8 + [5_000] * 2) == ([False] * 2, False)


def test_a_gradual_rise_does_not_drag_the_baseline_along():
    assert any(alerts(*range(20, 100))[0])


def test_statements_are_grouped_by_shape_with_no_value(shop, watch):
    gateway = watch(shop)
    for where in ("id IN (4711)", "id IN (4711, 2)", "id  IN (1,2,3) /* 4711 */", "idd = 4711"):
        gateway.call("execute_sql", sql=f"SELECT tier FROM customers WHERE {where}")
    reply = gateway.call("get_query_fingerprints")
    assert {(row["statement"], row["target"], row["calls"], row["errors"]) for row in reply.data} == {
        ("SELECT tier FROM customers WHERE id IN (?)", "customers", 3, 0),
        ("SELECT tier FROM customers WHERE idd = ?", "customers", 1, 1),
    }
    row = gateway.call("get_tool_statistics").data
    assert [(r["calls"], r["errors"]) for r in row if r["tool"] == "execute_sql"] == [(4, 1)]


def test_intents_are_grouped_by_shape_too(sqlite, shop_on, watch):
    gateway = watch(shop_on(sqlite))
    for tier in (1, 2):
        filters = [{"field": "tier", "operator": "eq", "value": tier}]
        gateway.call("search_data", action="query", target="customers", filters=filters).raise_for_refusal()
    assert [(row["target"], row["calls"]) for row in gateway.call("get_query_fingerprints").data] == [("customers", 2)]


def test_the_costliest_shapes_outlast_a_flood_of_new_ones(sqlite, shop_on, watch, monkeypatch):
    monkeypatch.setattr(fingerprints, "_MOST_FINGERPRINTS", 10)
    gateway = watch(shop_on(sqlite))
    gateway.call("execute_sql", sql="SELECT sum(amount) FROM sales")
    for number in range(50):
        gateway.call("execute_sql", sql=f"SELECT 1 AS n{number}")
    kept = gateway.call("get_query_fingerprints").data
    assert len(kept) <= 10
    assert kept[0]["refused"] == 1


@pytest.fixture
def webhook():
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/hook", received
        server.shutdown()


def test_an_alert_reaches_the_log_the_metrics_and_the_webhook(sqlite, watch, webhook, caplog, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (url, received), database = webhook, sqlite.create_database("CREATE TABLE t (n); INSERT INTO t VALUES (1)")
    gateway = watch(database, health={"alerts": {"webhook": url}}, scan_rows=None)
    for growth in ("", "INSERT INTO t SELECT * FROM t;" * 20):
        database.execute(growth)
        for _ in range(BATCH):
            gateway.call("execute_sql", sql="SELECT sum(n + 1) FROM t WHERE n < 4711").raise_for_refusal()
    (alert,) = wait_until(lambda: received)
    assert alert["fingerprint"]["recent_ms"] >= 4 * alert["fingerprint"]["baseline_ms"]
    assert alert["text"] in caplog.text
    assert "n < ?" in caplog.text
    assert "n < ?" in alert["fingerprint"]["statement"]

    from sqlward.health.metrics import exposition

    metrics = gateway._home.wait(exposition(gateway.deployment.monitor)).decode()
    assert 'mcp_latency_alerts_total{database="shop",target="t"} 1.0' in metrics
    assert 'mcp_fingerprints_alerting{database="shop"} 1.0' in metrics
