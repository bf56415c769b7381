"""Through a real server."""

import os
import re
import signal
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families

from sqlward.health import monitor
from tests.health.shop import LIMIT
from tests.health.test_breaker import SLOW
from tests.support.faults import children_of
from tests.support.needs import free_port
from tests.support.serving import MODERN, HttpServer, query, wait_until, write_config

ADMIN = {"authorization": "Bearer token-of-the-admin"}
VIEWS = ["/metrics", *(f"/admin/{view}" for view in ("calls", "tools", "fingerprints", "advice", "health", "breakers"))]


@pytest.fixture(scope="module")
def config(sqlite, shop_on, tmp_path_factory):
    limits = {"scan_rows": LIMIT, "timeout_seconds": 1}
    settings = {
        "databases": {"shop": {"url": shop_on(sqlite).url, "limits": limits, "roles": {"staff": {}}}},
        "callers": {
            "ana": {"role": "staff", "token": "token-of-ana"},
            "root": {"role": "staff", "token": "token-of-the-admin", "admin": True},
        },
        "health": {"breaker": {"min_calls": 1, "retry_seconds": 600}},
    }
    return write_config(tmp_path_factory.mktemp("config") / "sqlward.yaml", settings)


@pytest.fixture(scope="module")
def server(config):
    with HttpServer("--config", config) as running:
        yield running


def get(server, path):
    """On a new connection, which any worker may take."""
    return httpx2.get(server.root + path, headers=ADMIN, trust_env=False, timeout=60).raise_for_status()


def run(server, sql):
    headers = {"authorization": "Bearer token-of-ana", "connection": "close"}
    return server.http.post(f"{server.root}/mcp/v1/tools/execute_sql", json={"sql": sql}, headers=headers)


def sample(server, name, **labels):
    families = text_string_to_metric_families(get(server, "/metrics").text)
    return sum(s.value for f in families for s in f.samples if s.name == name and labels.items() <= s.labels.items())


def test_views_need_an_admin_and_probes_need_nobody(server):
    for method, path in [*(("GET", view) for view in VIEWS), ("POST", "/admin/breakers/reset")]:
        callers = {}, {"authorization": "Bearer token-of-ana"}, ADMIN
        assert [server.http.request(method, server.root + path, headers=h).status_code for h in callers] == [
            401,
            403,
            200,
        ]
    assert server.http.get(f"{server.root}/healthz").json() == {"status": "alive"}
    assert server.http.get(f"{server.root}/readyz").json() == {"status": "ready"}
    assert server.http.get(f"{server.root}/admin/health?database=none", headers=ADMIN).status_code == 400


def test_views_give_reasons_and_advice_and_no_value(server):
    for sql in ("SELECT * FROM sales WHERE receipt = 987654", "SELECT json('987654x')", "SELECT '987654' FROM WHERE"):
        assert run(server, sql).status_code == 400
    calls = get(server, "/admin/calls?decision=refused").json()["calls"]
    assert [call["code"] for call in calls[:3]] == ["syntax_error", "query_failed", "too_expensive"]
    assert "rows of sales without an index" in calls[2]["reason"]
    worst = get(server, "/admin/fingerprints").json()["fingerprints"][0]
    assert worst["advice"] == ['CREATE INDEX "sales_receipt_idx" ON "sales" ("receipt");']
    assert not [view for view in VIEWS if re.search(r"(?<![.\d])987654", get(server, view).text)]
    assert sample(server, "mcp_query_errors_total", target="sales", code="too_expensive") == 1


def test_totals_and_resets_cover_every_worker(config):
    with HttpServer("--config", config, "--workers", 2) as server:
        wait_until(lambda: sample(server, "mcp_workers") == 2)
        for _ in range(30):
            run(server, "SELECT * FROM customers WHERE id = 1").raise_for_status()
        for _ in range(4):
            assert sample(server, "mcp_query_duration_seconds_count", target="customers") == 30
        assert get(server, "/admin/tools").json()["tools"][0]["calls"] == 30

        codes = Counter()
        wait_until(lambda: codes.update([run(server, SLOW).json()["error"]["code"]]) or codes["timeout"] == 2)
        refused = run(server, "SELECT * FROM digits")
        assert (refused.status_code, round(int(refused.headers["retry-after"]), -2)) == (503, 600)
        assert sample(server, "mcp_circuit_open", target="digits") == 1
        reset = server.http.post(f"{server.root}/admin/breakers/reset", json={"target": "digits"}, headers=ADMIN)
        assert reset.json() == {"reset": 2}
        assert {run(server, "SELECT * FROM digits").status_code for _ in range(10)} == {200}

        before = children_of(server.process.pid)
        os.kill(before[0], signal.SIGKILL)
        wait_until(lambda: set(children_of(server.process.pid)) - set(before) and sample(server, "mcp_workers") == 2)
        assert sample(server, "mcp_query_duration_seconds_count", target="customers") == 30


def test_a_server_whose_database_is_down_is_alive_and_not_ready():
    with HttpServer(f"postgresql://nobody@127.0.0.1:{free_port()}/none") as server:
        assert server.http.get(f"{server.root}/healthz").status_code == 200
        ready = server.http.get(f"{server.root}/readyz")
        assert (ready.status_code, ready.json()) == (503, {"status": "unavailable"})
        assert not server.http.get(f"{server.root}/admin/health").json()["databases"][0]["reachable"]


def test_target_labels_are_bounded(sqlite, watch, monkeypatch):
    monkeypatch.setattr(monitor, "_MOST_LABELS", 3)
    gateway = watch(sqlite.create_database("".join(f"CREATE TABLE t{n} (n);" for n in range(9))))
    for n in range(9):
        gateway.call("execute_sql", sql=f"SELECT * FROM t{n}")
        gateway.call(f"tool_{n}")
    counters = gateway.deployment.monitor.answer("counters", {})
    assert {own["target"]: sum(own["buckets"]) for own in counters["targets"]} == {
        "t0": 1,
        "t1": 1,
        "t2": 1,
        "(other)": 6,
    }
    assert {tool for tool, *_ in counters["tools"]} == {"execute_sql", None}


def test_spans_reach_a_collector_without_values(sqlite, shop_on, monkeypatch):
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    bodies = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{collector.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        with HttpServer(shop_on(sqlite).url) as server:
            server.post(query(1, "SELECT * FROM sales WHERE id = 987654", MODERN))
        collector.shutdown()
    requests = [ExportTraceServiceRequest.FromString(body) for body in bodies]
    spans = {s.name: s for r in requests for group in r.resource_spans for own in group.scope_spans for s in own.spans}
    call, statement = spans["tools/call execute_sql"], spans["SELECT sales"]
    assert statement.parent_span_id == call.span_id
    assert "WHERE id = ?" in str(statement)
    assert b"987654" not in b"".join(bodies)
