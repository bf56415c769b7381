import json
import os
import pty
import signal
import socket
import sys

import pytest

from tests.support.serving import MODERN, StdioServer, handshake, query, request, write_config

COUNT = "SELECT count(*) AS n FROM fruit"

NOISY = """
import os
from sqlward.cli import main
from sqlward.gateway import Gateway
invoke = Gateway.invoke
async def noisy(*arguments, **options):
    os.write(1, b"noise from C")
    print("noise from Python", flush=True)
    return await invoke(*arguments, **options)
Gateway.invoke = noisy
main()
"""

STOCK_TRANSPORT = """
import asyncio, sys
from sqlward import Gateway
from sqlward.serve.stdio import StdioPeer
async def main():
    async with Gateway(sys.argv[2]) as gateway:
        await StdioPeer(gateway, None).serve()
asyncio.Runner(loop_factory=asyncio.SelectorEventLoop).run(main())
"""


def rows_in(response):
    return response["result"]["content"][0]["text"].splitlines()[1:]


def as_lines(*messages):
    return "\n".join(map(json.dumps, messages)).encode()


@pytest.fixture(scope="module")
def server(fruit):
    with StdioServer(fruit) as server:
        yield server.open()


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
def test_speaks_each_revision_with_a_handshake(fruit, revision):
    with StdioServer(fruit) as server:
        server.send(*handshake(revision))
        assert server.receive()["result"]["protocolVersion"] == revision
        assert rows_in(server.ask(query(1, COUNT))) == ["5"]


def test_the_direct_path_answers_as_the_sdk_does(fruit, era):
    calls = [
        query(1, "SELECT label, NULL, '果' FROM fruit", era),
        request(1, "tools/call", {"name": "get_table_schema", "arguments": {"table_name": "x", "format": "json"}}, era),
        request(1, "tools/call", {"name": "no_such_tool"}, era),
    ]
    with StdioServer(fruit) as server:
        server.open(era)
        for call in calls:
            through_the_sdk, direct = server.ask(call), server.ask(call)
            assert direct == through_the_sdk
            assert None not in direct.get("result", {}).values()


def test_a_call_before_the_handshake_is_refused(fruit):
    with StdioServer(fruit) as server:
        for _ in range(2):
            assert "before initialization" in server.ask(query(1, COUNT))["error"]["message"]


def test_a_changed_envelope_is_judged_afresh(fruit):
    future = query(2, COUNT, MODERN)
    future["params"]["_meta"] = {**future["params"]["_meta"], "io.modelcontextprotocol/protocolVersion": "2999-01-01"}
    with StdioServer(fruit) as server:
        assert rows_in(server.ask(query(1, COUNT, MODERN))) == ["5"]
        assert server.ask(future)["error"]["code"] == -32022
        assert server.ask(query(3, COUNT))["error"]["code"] == -32602


@pytest.mark.parametrize(
    ("line", "request_id", "code"),
    [
        (b"{not json", None, -32700),
        (b"\xff\xfe", None, -32700),
        pytest.param(b"[" * 100_000, None, -32700, id="nested"),
        pytest.param(b'"' + b"x" * 5_000_000 + b'"', None, -32600, id="oversized"),
        (b"[]", None, -32600),
        (b"7", None, -32600),
        ({"id": 3, "method": "ping"}, 3, -32600),
        ({"jsonrpc": "2.0", "id": [], "method": "ping"}, None, -32600),
        ({**query(4, COUNT), "id": True}, None, -32600),
        (request(5, "no/such"), 5, -32601),
        (request(6, "tools/call", {"name": "execute_sql", "arguments": []}), 6, -32602),
        (request(7, "tools/call", {"name": 7}), 7, -32602),
        (request(8, "tools/list", {"cursor": "next"}), 8, -32602),
    ],
)
def test_a_bad_line_gets_an_error_and_the_next_one_its_answer(server, line, request_id, code):
    response = server.ask(line)
    assert (response["id"], response["error"]["code"]) == (request_id, code)
    assert rows_in(server.ask(query(1, COUNT))) == ["5"]


@pytest.mark.parametrize("request_id", [0, -1, "", "a\nb", 2**70])
def test_any_id_comes_back(server, request_id):
    assert server.ask(query(request_id, COUNT))["id"] == request_id


def test_blank_lines_and_windows_line_ends_are_passed_over(server):
    assert rows_in(server.ask(b"\r\n \n" + as_lines(query(1, COUNT)) + b"\r")) == ["5"]


def test_a_client_that_reads_late_loses_nothing(server):
    wide = "SELECT printf('%.900c', '-') AS a, {} AS n FROM fruit"
    server.send(*[query(number, wide.format(number)) for number in range(300)])
    responses = [server.receive() for _ in range(300)]
    assert {(r["id"], rows_in(r)[0].split("\t")[1]) for r in responses} == {(n, str(n)) for n in range(300)}


def test_piped_requests_are_answered_after_the_input_ends(fruit):
    with StdioServer(fruit) as server:
        server.process.stdin.write(as_lines(*handshake(), query(1, COUNT)))
        server.process.stdin.close()
        assert rows_in(server.rest()[1]) == ["5"]
        assert server.exit_code() == 0


def test_a_file_of_more_requests_than_are_read_at_once_is_answered(fruit, tmp_path):
    path = tmp_path / "requests.jsonl"
    path.write_bytes(as_lines(*[query(number, COUNT, MODERN) for number in range(2_500)]))
    with path.open("rb") as requests, StdioServer(fruit, stdin=requests) as server:
        responses = server.rest()
        assert {(r["id"], *rows_in(r)) for r in responses} == {(number, "5") for number in range(2_500)}
        assert server.exit_code() == 0


def test_a_terminal_is_served_and_left_blocking(fruit):
    keyboard, terminal = pty.openpty()
    with StdioServer(fruit, stdin=terminal) as server:
        os.write(keyboard, as_lines(query(1, COUNT, MODERN)) + b"\n\x04")
        assert rows_in(server.receive()) == ["5"]
        assert server.exit_code() == 0
    assert os.get_blocking(terminal)
    os.close(keyboard)
    os.close(terminal)


def test_stray_output_goes_to_stderr(fruit):
    with StdioServer(fruit, command=[sys.executable, "-c", NOISY]) as server:
        assert [rows_in(server.ask(query(1, COUNT, MODERN))) for _ in range(2)] == [["5"], ["5"]]
        assert "noise from Cnoise from Python" in server.log


def test_the_transport_for_windows_answers(fruit):
    with StdioServer(fruit, command=[sys.executable, "-c", STOCK_TRANSPORT]) as server:
        assert rows_in(server.open().ask(query(1, COUNT))) == ["5"]


@pytest.mark.parametrize("sql", ["SELECT 'canary' FROM", "VACUUM INTO 'canary'", "SELECT nope('canary')"])
def test_no_value_reaches_the_log(server, sql):
    assert server.ask(query(1, sql))["result"]["isError"]
    assert "canary" not in server.log


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_it_cleanly(fruit, number):
    with StdioServer(fruit) as server:
        server.open().process.send_signal(number)
        assert server.exit_code() == 0
        assert "Traceback" not in server.log


def test_it_does_not_load_the_web_framework(fruit):
    with StdioServer(fruit, command=[sys.executable, "-X", "importtime", "-c", NOISY]) as server:
        server.open()
        assert "mcp.server" in server.log
        assert "fastapi" not in server.log


@pytest.mark.parametrize("arguments", [[], ["--as", "nobody"]])
def test_with_callers_it_needs_a_known_one(config, tmp_path, arguments):
    with StdioServer("--config", write_config(tmp_path / "sqlward.yaml", config), *arguments) as server:
        assert server.exit_code() == 1
        assert "--as" in server.log or "nobody" in server.log
        assert server.rest() == []


def test_a_rule_that_does_not_fit_the_database_stops_the_start(config, tmp_path):
    config["databases"]["shop"]["roles"]["picker"]["rows"] = {"fruit": "colour = :fruit"}
    with StdioServer("--config", write_config(tmp_path / "sqlward.yaml", config), "--as", "ana") as server:
        assert server.exit_code() == 1
        assert "colour" in server.log


def test_its_caller_follows_the_config(config, tmp_path):
    path, labels = write_config(tmp_path / "sqlward.yaml", config), query(1, "SELECT label FROM fruit")
    with StdioServer("--config", path, "--as", "ana") as server:
        assert rows_in(server.open().ask(labels)) == ["fig"]
        config["callers"]["ana"]["attributes"]["fruit"] = 3
        server.reload(path, config)
        assert rows_in(server.ask(labels)) == ["lime"]
        del config["callers"]["ana"]
        server.reload(path, config)
        assert server.receive()["method"] == "notifications/tools/list_changed"
        assert server.ask(labels)["error"]["code"] == -32600


def test_a_silent_database_does_not_hold_up_the_others(config, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://127.0.0.1:{silent.getsockname()[1]}/db?connect_timeout=600"
        config["databases"]["silent"] = {"url": url, "roles": {"picker": {"rows": {"t": "id = :fruit"}}}}
        with StdioServer("--config", write_config(tmp_path / "sqlward.yaml", config), "--as", "ana") as server:
            assert rows_in(server.open().ask(query(1, COUNT, database="shop"))) == ["1"]
