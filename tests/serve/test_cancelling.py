"""However a call is given up, its query stops in the database."""

import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import anyio
import pytest

from tests.support.serving import (
    MODERN,
    HttpServer,
    StdioServer,
    cancellation,
    connect,
    eventually,
    query,
    wait_until,
    write_config,
)

ENDLESS = "SELECT count(*) AS endless FROM generate_series(1, 100000) a, generate_series(1, 1000000) b"
ACTIVE = (
    "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND state = 'active' AND query ~ '[e]ndless'"
)


class Watched:
    """A database whose statements never time out, so that only a cancellation can end one."""

    def __init__(self, database, path):
        self._database = database
        self.config = {"databases": {"db": {"url": database.url}}, "limits": {"timeout_seconds": 600}}
        self.path = write_config(path, self.config)
        self.arguments = ["--config", path]

    def is_running(self):
        return bool(self._database.query(ACTIVE)[1])

    def is_idle(self):
        return not self.is_running()


@pytest.fixture
def watched(postgres, tmp_path):
    database = postgres.create_database()
    yield Watched(database, tmp_path / "sqlward.yaml")
    postgres.drop_database(database)


@pytest.mark.anyio
async def test_the_client_cancels_while_other_calls_go_on(watched, transport, era):
    async with connect(*watched.arguments, transport=transport, era=era) as client:
        for _ in ("through the SDK", "on the direct path"):
            async with anyio.create_task_group() as calls:
                calls.start_soon(client.call_tool, "execute_sql", {"sql": ENDLESS})
                await eventually(watched.is_running)
                assert "42" in (await client.call_tool("execute_sql", {"sql": "SELECT 6 * 7"})).content[0].text
                calls.cancel_scope.cancel()
            await eventually(watched.is_idle)


def test_a_cancelled_call_gets_no_answer(watched):
    with StdioServer(*watched.arguments) as server:
        server.open()
        for number in range(2):
            server.send(query(number, ENDLESS))
            wait_until(watched.is_running)
            server.send(cancellation(number))
            wait_until(watched.is_idle)
        assert server.ask(query("last", "SELECT 1"))["id"] == "last"


@pytest.mark.parametrize("earlier_calls", [0, 1])
@pytest.mark.parametrize("leave", [lambda process: process.stdin.close(), lambda process: process.terminate()])
def test_the_stdio_client_goes_away(watched, earlier_calls, leave):
    with StdioServer(*watched.arguments) as server:
        for _ in range(earlier_calls):
            server.ask(query(1, "SELECT 1", MODERN))
        server.send(query(2, ENDLESS, MODERN))
        wait_until(watched.is_running)
        leave(server.process)
        assert server.exit_code() == 0
        wait_until(watched.is_idle)
        assert "Traceback" not in server.log


def test_the_http_connection_drops(watched, era):
    with HttpServer(*watched.arguments) as server:
        headers = server.open(era) or {
            "mcp-protocol-version": era,
            "mcp-method": "tools/call",
            "mcp-name": "execute_sql",
        }
        body = json.dumps(query(1, ENDLESS, era))
        headers |= {
            "host": "localhost",
            "accept": "*/*",
            "content-type": "application/json",
            "content-length": len(body),
        }
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        for _ in ("through the SDK", "on the direct path"):
            with closing(socket.create_connection(("127.0.0.1", int(server.root.rpartition(":")[2])))) as connection:
                connection.sendall(f"POST /mcp HTTP/1.1\r\n{head}\r\n{body}".encode())
                wait_until(watched.is_running)
            wait_until(watched.is_idle)
        assert "ERROR" not in server.log


@pytest.mark.parametrize("earlier_calls", [0, 1])
@pytest.mark.parametrize("how", ["notification", "session ended", "token revoked", "signal"])
def test_an_http_call_is_ended_from_outside(watched, earlier_calls, how):
    watched.config["databases"]["db"]["roles"] = {"reader": {}}
    watched.config["callers"] = {"ana": {"role": "reader", "token": "ana-0123456789abcdef"}}
    write_config(watched.path, watched.config)
    with HttpServer(*watched.arguments) as server, ThreadPoolExecutor() as threads:
        headers = server.open(token="ana-0123456789abcdef") | {"authorization": "Bearer ana-0123456789abcdef"}
        for _ in range(earlier_calls):
            server.post(query(1, "SELECT 1"), headers=headers)
        call = threads.submit(server.post, query(2, ENDLESS), headers=headers)
        wait_until(watched.is_running)
        if how == "notification":
            server.post(cancellation(2), headers=headers)
        elif how == "session ended":
            server.http.delete(server.url, headers=headers)
        elif how == "token revoked":
            watched.config["callers"]["ana"]["token"] = "new-0123456789abcdef"
            server.reload(watched.path, watched.config)
        else:
            server.process.send_signal(signal.SIGTERM)
            assert server.exit_code() == 0
        wait_until(watched.is_idle)
        response = call.result()
        # The SDK closes the streams of a session that has ended without a last word.
        assert "Request cancelled" in response.text or (how, response.text) == ("session ended", "")
        assert "ERROR" not in server.log
