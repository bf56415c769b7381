import signal
import socket

import pytest

from sqlward.config.http import HttpConfig
from sqlward.errors import Refusal
from sqlward.serve.listening import parse_address
from sqlward.serve.origins import OriginCheck
from tests.support.serving import MODERN, HttpServer, ServerProcess, message_in, query, write_config

COUNT = "SELECT count(*) AS n FROM fruit"
SETTINGS = {
    "public_url": "https://db.example.com/",
    "allowed_hosts": ["*.corp.example", "Gateway:8443"],
    "allowed_origins": ["https://App.example.com:443/"],
}


@pytest.fixture(scope="module")
def server(fruit, tmp_path_factory):
    config = {"databases": {"shop": {"url": fruit}}, "http": SETTINGS}
    with HttpServer("--config", write_config(tmp_path_factory.mktemp("http") / "sqlward.yaml", config)) as server:
        yield server


@pytest.mark.parametrize(
    ("address", "parsed"),
    [("80", ("127.0.0.1", 80)), (":80", ("127.0.0.1", 80)), ("db:80", ("db", 80)), ("[::1]:80", ("::1", 80))],
)
def test_reads_an_address(address, parsed):
    assert parse_address(address) == parsed


@pytest.mark.parametrize("address", ["", "localhost", "70000", "http://localhost:80", "::1:80", "-1"])
def test_refuses_what_is_no_address(address):
    with pytest.raises(Refusal, match="cannot listen"):
        parse_address(address)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [(["--http", "0.0.0.0:0"], "needs authentication"), (["--http", "0", "--as", "ana"], "--as cannot go with --http")],
)
def test_refuses_to_start_open(fruit, arguments, reason):
    with ServerProcess(fruit, *arguments) as server:
        assert server.exit_code() == 1
        assert reason in server.log


def test_says_that_a_port_is_busy(fruit):
    with (
        socket.create_server(("127.0.0.1", 0)) as held,
        ServerProcess(fruit, "--http", held.getsockname()[1]) as server,
    ):
        assert server.exit_code() == 1
        assert "already in use" in server.log
        assert "Traceback" not in server.log


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:1", "origin": "http://127.0.0.1:2"}, 200),
        ({"host": "[::1]:1"}, 200),
        ({"host": "DB.example.com", "origin": "https://db.example.com"}, 200),
        ({"host": "gateway"}, 200),
        ({"host": "a.corp.example:9", "origin": "http://a.corp.example:9"}, 200),
        ({"origin": "https://app.example.com"}, 200),
        ({"host": "evil.example"}, 421),
        ({"host": "evil.example", "origin": "http://evil.example"}, 421),
        ({"host": "localhost.evil.example"}, 421),
        ({"host": "evil.example/.corp.example"}, 421),
        ({"host": "192.0.2.1"}, 421),
        ({"origin": "https://evil.example"}, 403),
        ({"origin": "http://app.example.com"}, 403),
        ({"origin": "http://localhost.evil.example"}, 403),
        ({"host": "db.example.com", "origin": "http://localhost"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": ""}, 403),
    ],
)
def test_checks_host_and_origin_on_every_route(server, headers, status):
    assert server.post(query(1, COUNT, MODERN), headers=headers).status_code == status
    elsewhere = server.http.get(f"{server.root}/elsewhere", headers=headers)
    reasons = {200: "not_found", 421: "host_not_allowed", 403: "origin_not_allowed"}
    assert elsewhere.json()["error"]["code"] == reasons[status]


def test_a_server_on_the_network_answers_to_its_addresses_but_not_to_any_name():
    origins = OriginCheck(HttpConfig(), "0.0.0.0")
    origins.check(b"192.0.2.1:8000", None)
    with pytest.raises(Refusal, match="host name"):
        origins.check(b"evil.example:8000", None)


@pytest.mark.parametrize(("origin", "is_allowed"), [("https://app.example.com", True), ("http://localhost:1", False)])
def test_only_listed_origins_may_read_answers_in_a_browser(server, origin, is_allowed):
    preflight = server.http.options(server.url, headers={"origin": origin, "access-control-request-method": "POST"})
    assert (preflight.headers.get("access-control-allow-origin") == origin) is is_allowed


def test_the_direct_path_answers_as_the_sdk_does(server, era):
    headers = server.open(era) | {"accept": "*/*"}
    through_the_sdk, direct = (server.post(query(1, "SELECT '果', NULL", era), headers=headers) for _ in range(2))
    assert message_in(direct) == message_in(through_the_sdk)
    # The SDK escapes the text or streams it, so this tells the two paths apart.
    assert [r.text.startswith("{") and "果" in r.text for r in (through_the_sdk, direct)] == [False, True]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"mcp-name": "get_table_schema"}, 400),
        ({"mcp-method": "tools/list"}, 400),
        ({"mcp-protocol-version": "2025-11-25"}, 400),
        ({"mcp-protocol-version": "2999-01-01"}, 400),
        ({"content-type": "text/plain"}, 400),
        ({"accept": "text/html"}, 406),
    ],
)
def test_the_direct_path_keeps_each_header_check(server, headers, status):
    assert [server.post(query(1, COUNT, MODERN)).status_code for _ in range(2)] == [200, 200]
    assert [server.post(query(1, COUNT, MODERN), headers=headers).status_code for _ in range(2)] == [status, status]


def test_a_session_that_ended_or_never_began_is_not_found(server):
    session = server.open()
    assert [server.post(query(1, COUNT), headers=session).status_code for _ in range(2)] == [200, 200]
    server.http.delete(server.url, headers=session)
    assert server.post(query(1, COUNT), headers=session).status_code == 404
    assert server.post(query(1, COUNT), headers={"mcp-session-id": "made-up"}).status_code == 404
    assert server.post(query(1, COUNT)).status_code == 400


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [(b"{", 400, -32700), (b"[]", 400, -32600), (b" " * 5_000_000, 413, -32600)],
    ids=range(3),
)
def test_a_bad_body_gets_a_protocol_error(server, body, status, code):
    response = server.http.post(server.url, content=body, headers={"content-type": "application/json"})
    assert (response.status_code, response.json()["error"]["code"]) == (status, code)


def test_a_repeated_credential_is_refused(server):
    response = server.http.post(server.url, headers=[("authorization", "Bearer a"), ("authorization", "Bearer b")])
    assert "repeated" in response.json()["error"]["message"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_it_cleanly_with_a_stream_open(fruit, number):
    with HttpServer(fruit) as server, server.http.stream("GET", server.url, headers=server.open()) as stream:
        server.process.send_signal(number)
        assert stream.read() == b""
        assert server.exit_code() == 0
        assert "ERROR" not in server.log
