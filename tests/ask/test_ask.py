"""What sqlward does round a model, against an endpoint with scripted answers. benchmarks/ask.py tries a real one."""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import jsonschema
import pytest

from tests.support.serving import SQLWARD, HttpServer, write_config

SCRIPT = """
CREATE TABLE sales (id INTEGER PRIMARY KEY, region TEXT, line TEXT, amount DECIMAL(9,2), margin REAL, sold DATE);
INSERT INTO sales VALUES (1, 'east', 'canary-1', 4711.5, 1, '2024-03-01'), (2, 'east', 'canary-2', 2, 1, '2024-03-02'),
    (3, 'west', 'canary-1', 9, 1, '2024-03-01');
CREATE TABLE salaries (id INTEGER PRIMARY KEY, pay INTEGER);
"""
TOTAL = {
    "target": "sales",
    "filters": [{"field": "sold", "op": "=", "value": "2024-03"}],
    "aggregations": [{"func": "sum", "field": "amount"}],
    "group_by": [],
    "order_by": [],
    "limit": None,
}


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(body | {"path": self.path, "key": self.headers["authorization"]})
        answer = self.server.answers.pop(0)
        self.send_response(answer if isinstance(answer, int) else 200)
        self.end_headers()
        content = answer if isinstance(answer, str) else json.dumps({"intent": answer})
        self.wfile.write(json.dumps({"choices": [{"message": {"content": content}}]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def model():
    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        server.url = f"http://127.0.0.1:{server.server_port}"
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def server(model, sqlite, tmp_path_factory):
    role = {"tables": ["sales"], "rows": {"sales": "region = :region"}, "hide": ["sales.margin"], "sql": False}
    settings = {
        "databases": {"shop": {"url": sqlite.create_database(SCRIPT).url, "roles": {"manager": role}}},
        "callers": {"ana": {"role": "manager", "token": "ana", "attributes": {"region": "east"}}},
        "ask": {"url": model.url, "model": "small", "api_key": "k3y"},
    }
    with HttpServer("--config", write_config(tmp_path_factory.mktemp("ask") / "sqlward.yaml", settings)) as server:
        yield server


@pytest.fixture
def ask(server, model):
    def post(*answers, question="March's sales", **arguments):
        model.answers, model.requests = list(answers), []
        body, headers = {"question": question, **arguments}, {"authorization": "Bearer ana"}
        response = server.http.post(f"{server.root}/mcp/v1/ask", json=body, headers=headers)
        assert not model.answers
        return response.json()

    return post


def test_a_question_and_its_follow_up(ask, model):
    first = ask(TOTAL)
    assert first["data"] == [{"sum_amount": 4713.5}]
    assert first["metadata"]["reading"] == "Total amount in sales, where sold is 2024-03."
    second = ask(TOTAL | {"group_by": ["line"]}, question="split by line", session_id=first["session_id"])
    assert [row["line"] for row in second["data"]] == ["canary-1", "canary-2"]
    (request,) = model.requests
    assert (request["path"], request["model"], request["key"]) == ("/v1/chat/completions", "small", "Bearer k3y")
    assert '"value":"2024-03"' in request["messages"][-1]["content"]
    assert not [
        word for word in ("canary", "4711", "4713", "east", "margin", "salaries") if word in json.dumps(request)
    ]


def test_the_schema_admits_only_what_the_caller_sees(ask, model):
    ask(TOTAL)
    is_valid = jsonschema.Draft202012Validator(model.requests[0]["response_format"]["json_schema"]["schema"]).is_valid
    changes = [{}, {"group_by": ["sold:month"]}, {"target": "salaries"}, {"group_by": ["margin"]}, {"sql": "SELECT 1"}]
    assert [is_valid({"intent": TOTAL | change}) for change in changes] == [True, True, False, False, False]


def test_a_bad_intent_is_repaired_once(ask, model):
    wrong = TOTAL | {"group_by": ["regoin"]}
    assert ask(wrong, f"<think>{{}}</think>```json\n{json.dumps(TOTAL)}\n```")["success"]
    assert "Did you mean region?" in model.requests[1]["messages"][-1]["content"]
    assert ask("SELECT * FROM salaries", wrong)["error"]["code"] == "unknown_column"
    assert ask(None)["error"]["code"] == "not_understood"


def test_a_model_chooses_neither_action_nor_scope(ask):
    assert ask(TOTAL | {"action": "rollback", "scope": {"region": "west"}})["data"] == [{"sum_amount": 4713.5}]


def test_an_endpoint_that_rejects_options_or_fails(ask, model):
    assert ask(400, 400, TOTAL)["success"]
    assert [request["response_format"]["type"] for request in model.requests][1:] == ["json_schema", "json_object"]
    error = ask(401)["error"]
    assert (error["code"], "401" in error["message"]) == ("model_failed", True)


def test_the_command_with_and_without_a_model(model, sqlite, monkeypatch):
    tables = "".join(f"CREATE TABLE archive_{number} (note TEXT);" for number in range(30))
    command = [*SQLWARD, "ask", "total sales in March", "--db", sqlite.create_database(tables + SCRIPT).url]
    monkeypatch.delenv("SQLWARD_ASK_URL", raising=False)
    finished = subprocess.run(command, capture_output=True, text=True)
    assert (finished.returncode, "SQLWARD_ASK_URL" in finished.stdout) == (1, True)
    model.answers, model.requests = [TOTAL], []
    monkeypatch.setenv("SQLWARD_ASK_URL", f"{model.url}/v1/")
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert lines[:4] == ["Total amount in sales, where sold is 2024-03.", "", "sum_amount", "4722.5"]
    assert "Target sales" in model.requests[0]["messages"][0]["content"]
