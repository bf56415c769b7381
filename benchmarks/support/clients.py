"""Bare MCP clients, which cost far less than any server that they time."""

import asyncio
import itertools
import os
import subprocess
import time
from urllib.parse import urlsplit

import httptools
import httpx2
import orjson
import uvloop

from tests.support.serving import handshake, message_in, request

REVISION = "2025-06-18"  # the newest that every peer speaks


def call_message(number, tool, arguments):
    return orjson.dumps(request(number, "tools/call", {"name": tool, "arguments": arguments}))


def text_of(answer):
    """What a model would read of a tool's answer."""
    assert "result" in answer and not answer["result"].get("isError"), answer
    return "\n".join(block["text"] for block in answer["result"]["content"] if block["type"] == "text")


class StdioClient:
    def __init__(self, command, environment=None, folder=None):
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, **(environment or {})},
            cwd=folder,
        )
        self._numbers = itertools.count(1)
        initialize, initialized = handshake(REVISION)
        self._exchange(orjson.dumps(initialize))
        self.process.stdin.write(orjson.dumps(initialized) + b"\n")

    def ask(self, method, params=None):
        return self._exchange(orjson.dumps(request(next(self._numbers), method, params)))[1]["result"]

    def timed(self, tool, arguments):
        """Milliseconds until the whole answer had come, and its text."""
        took, answer = self._exchange(call_message(next(self._numbers), tool, arguments))
        return took, text_of(answer)

    def _exchange(self, message):
        started = time.perf_counter()
        self.process.stdin.write(message + b"\n")
        self.process.stdin.flush()
        while line := self.process.stdout.readline():
            took = (time.perf_counter() - started) * 1000
            if line.startswith(b"{") and "id" in (answer := orjson.loads(line)):
                return took, answer
        raise RuntimeError(f"{self.process.args[0]} stopped")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.terminate()


def open_session(url, token=None):
    """The headers of each further message, once the handshake is done."""
    headers = {"accept": "application/json, text/event-stream", "content-type": "application/json"}
    headers |= {"authorization": f"Bearer {token}"} if token else {}
    initialize, initialized = handshake(REVISION)
    response = httpx2.post(url, json=initialize, headers=headers, trust_env=False)
    headers["mcp-protocol-version"] = message_in(response)["result"]["protocolVersion"]
    if session := response.headers.get("mcp-session-id"):
        headers["mcp-session-id"] = session
    httpx2.post(url, json=initialized, headers=headers, trust_env=False)
    return headers


class KeptConnection(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport = transport
        self._parser = httptools.HttpResponseParser(self)

    def post(self, data):
        self._body, self._answered = [], asyncio.get_running_loop().create_future()
        self.transport.write(data)
        return self._answered

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_body(self, body):
        self._body.append(body)

    def on_message_complete(self):
        self._answered.set_result(b"".join(self._body))


def load(url, headers, connections, seconds, next_call):
    """Keep connections busy, and give each call's milliseconds.

    `next_call(number)` gives a request's body, and bytes that its answer must hold.
    """
    address = urlsplit(url)
    lines = [f"POST {address.path} HTTP/1.1", f"host: {address.netloc}", *(f"{k}: {v}" for k, v in headers.items())]
    head = "\r\n".join([*lines, "content-length: "]).encode()
    numbers, times = itertools.count(1), []

    async def keep_busy(until):
        _, connection = await asyncio.get_running_loop().create_connection(
            KeptConnection, address.hostname, address.port
        )
        while (started := time.perf_counter()) < until:
            body, expected = next_call(next(numbers))
            answer = await connection.post(b"%b%d\r\n\r\n%b" % (head, len(body), body))
            times.append((time.perf_counter() - started) * 1000)
            assert expected in answer, answer[:300]
        connection.transport.close()

    async def run():
        async with asyncio.timeout(seconds + 60):
            await asyncio.gather(*(keep_busy(time.perf_counter() + seconds) for _ in range(connections)))

    uvloop.run(run())
    return times
