import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.serving import HttpServer, connect, write_config

SCRIPT = """
CREATE TABLE sales_summary (
    id INTEGER PRIMARY KEY, region TEXT, product_line TEXT, amount DECIMAL(12,2), report_date DATE);
INSERT INTO sales_summary VALUES (1, '华东', 'a', 0.1, '2024-03-01'), (2, '华东', 'b', 0.2, '2024-03-02'),
    (3, '华东', 'a', 5, '2024-02-29'), (4, '华北', 'a', 7, '2024-03-01');
CREATE VIEW endless AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n;
"""
EXAMPLE = {
    "version": "1.2",
    "session_id": "sess_9a3f7c1e-0b1c-4c7e-9d55-2f6a1c3e8b10",
    "action": "query",
    "target": "sales_summary",
    "filters": [
        {"field": "region", "op": "=", "value": "华东", "type": "string"},
        {"field": "report_date", "op": ">=", "value": "2024-03-01", "type": "date"},
    ],
    "aggregations": [{"func": "sum", "field": "amount"}],
}
TOTAL = {"target": "sales_summary", "aggregations": [{"func": "sum", "field": "amount"}]}


@pytest.fixture(scope="module")
def config(sqlite, tmp_path_factory):
    roles = {
        "director": {},
        "manager": {"rows": {"sales_summary": "region = :region"}, "sql": False},
        "clerk": {"write": ["sales_summary"], "confirm_writes": False},
    }
    callers = {
        "director": {"role": "director", "token": "director", "calls_per_minute": 100_000, "admin": True},
        "manager": {"role": "manager", "token": "manager", "attributes": {"region": "华北"}},
        "hasty": {"role": "director", "token": "hasty", "calls_per_minute": 2},
        "clerk": {"role": "clerk", "token": "clerk"},
    }
    settings = {"databases": {"ops": {"url": sqlite.create_database(SCRIPT).url, "roles": roles}}, "callers": callers}
    path = write_config(tmp_path_factory.mktemp("rest") / "sqlward.yaml", settings)
    subprocess.run([sys.executable, "-m", "sqlward", "journal", "init", "--config", path], check=True)
    return path


@pytest.fixture(scope="module")
def server(config):
    with HttpServer("--config", config) as server:
        yield server


def post(server, body, token="director", path="search", **options):
    headers = {"authorization": f"Bearer {token}"} if token else {}
    sent = {"content": body} if isinstance(body, bytes) else {"json": body}
    return server.http.post(f"{server.root}/mcp/v1/{path}", headers=headers, **sent, **options)


def test_a_query_and_its_refinement(server):
    body = post(server, EXAMPLE).json()
    assert (body["status"], body["data"], body["meta"]["row_count"]) == ("success", [{"sum_amount": 0.3}], 1)
    assert body["session_id"] == body["metadata"]["session_id"] == EXAMPLE["session_id"]
    refinement = {"action": "refine", "session_id": body["session_id"], "new_intent": "group_by: product_line"}
    assert [tuple(row.values()) for row in post(server, refinement).json()["data"]] == [("a", 0.1), ("b", 0.2)]


@pytest.mark.anyio
async def test_mcp_gives_the_same_answer_and_says_who_can_write(config):
    for caller, is_read_only in ("director", True), ("clerk", False):
        async with connect("--config", config, "--as", caller) as client:
            (tool,) = [tool for tool in (await client.list_tools()).tools if tool.name == "search_data"]
            result = await client.call_tool("search_data", EXAMPLE)
        assert tool.annotations.read_only_hint is is_read_only
        assert result.content[0].text == f"sum_amount\n0.3\n-- session: session_id={EXAMPLE['session_id']}"


@pytest.mark.parametrize(
    ("body", "token", "status", "code"),
    [
        (b"{", "director", 422, "invalid_argument"),
        (b"[]", "director", 422, "invalid_argument"),
        (TOTAL | {"limit": 0}, "director", 422, "invalid_argument"),
        (TOTAL | {"fields": ["nothing"]}, "director", 400, "unknown_column"),
        (TOTAL, None, 401, "unauthenticated"),
        (TOTAL | {"scope": {"region": "华东"}}, "manager", 403, "forbidden"),
        ({"target": "endless", "aggregations": "count", "timeout_ms": 100}, "director", 503, "timeout"),
    ],
)
def test_statuses(server, body, token, status, code):
    response = post(server, body, token)
    assert (response.status_code, response.json()["error"]["code"], response.json()["status"]) == (
        status,
        code,
        "error",
    )


def test_rate_limit_headers(server):
    responses = [post(server, TOTAL, "hasty") for _ in range(3)]
    seen = [(each.status_code, each.headers["x-ratelimit-remaining"]) for each in responses]
    assert seen == [(200, "1"), (200, "0"), (429, "0")]
    assert 0 < int(responses[-1].headers["retry-after"]) <= 60


def test_other_tools_follow_the_role(server):
    statement = {"sql": "SELECT count(*) AS n FROM sales_summary"}
    assert post(server, statement, path="tools/execute_sql").json()["data"] == [{"n": 4}]
    assert post(server, statement, "manager", "tools/execute_sql").json()["error"]["code"] == "unknown_tool"
    assert post(server, TOTAL, "manager").json()["data"] == [{"sum_amount": 7}]
    assert post(server, b"", path="tools/get_current_utc_date").status_code == 200
    listed = server.http.get(f"{server.root}/mcp/v1/tools", headers={"authorization": "Bearer manager"}).json()["tools"]
    assert {"search_data", "execute_sql"} & {tool["name"] for tool in listed} == {"search_data"}


def test_rollback_and_its_conflict(server):
    def change(line):
        arguments = {
            "operation": "update",
            "target": "sales_summary",
            "filters": "id = 3",
            "values": {"product_line": line},
        }
        return post(server, arguments, "clerk", "tools/change_data").json()["metadata"]["transaction_id"]

    first, second = change("x"), change("y")
    undone = [post(server, {"action": "rollback", "transaction_id": each}, "clerk") for each in (first, second, first)]
    assert [response.status_code for response in undone] == [409, 200, 200]
    assert post(server, {"target": "sales_summary", "filters": "id = 3"}).json()["data"][0]["product_line"] == "a"


def test_visualize(server):
    body = post(server, TOTAL | {"action": "visualize", "group_by": "region", "visualization_hint": "bar"}).json()
    assert (body["data"]["chart_type"], bool(body["vega_lite"]), bool(body["session_id"])) == ("bar", True, True)


def test_the_docs_need_no_other_host(server):
    page = server.http.get(f"{server.root}/docs")
    assert "default-src 'self'" in page.headers["content-security-policy"]
    files = re.findall(r'(?:src|href|url)(?:=|: )"(?!data:)([^"]+)"', page.text)
    assert [server.http.get(f"{server.root}/{name}").status_code for name in files] == [200, 200, 200]


def test_schemathesis_finds_no_fault(server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    (tmp_path / "schemathesis.toml").write_text(
        '[checks.not_a_server_error]\nexpected-statuses = ["2xx", "3xx", "4xx", 501, 503]\n'
    )
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.root}/openapi.json", "--checks", checks]
    command += ["--header", "Authorization: Bearer director", "--seed", "1", "--max-examples", "15"]
    command += ["--phases", "examples,fuzzing", "--suppress-health-check", "all"]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout
    assert "A call failed" not in server.log
