"""Real `sqlward serve` processes, and clients for them."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import httpx2
import yaml
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

SQLWARD = [str(Path(sys.executable).with_name("sqlward"))]
MODERN = "2026-07-28"
ERAS = ["legacy", MODERN]
ENVELOPE = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}}
_PATIENCE_SECONDS = 60


def wait_until(condition):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


async def eventually(condition):
    return await anyio.to_thread.run_sync(wait_until, condition)


def write_config(path, config):
    path.write_text(yaml.safe_dump(config, sort_keys=False))
    return path


def request(request_id, method, params=None, era="legacy"):
    params = {**(params or {}), **({"_meta": ENVELOPE} if era == MODERN else {})}
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


def query(request_id, sql, era="legacy", **arguments):
    return request(request_id, "tools/call", {"name": "execute_sql", "arguments": {"sql": sql, **arguments}}, era)


def handshake(revision="2025-11-25"):
    opening = {"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": "tests", "version": "1"}}
    return [request("hello", "initialize", opening), {"jsonrpc": "2.0", "method": "notifications/initialized"}]


def cancellation(request_id):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request_id}}


class ServerProcess:
    """`sqlward serve ARGUMENTS`, stopped when the `with` block ends."""

    def __init__(self, *arguments, command=SQLWARD, stdin=subprocess.PIPE):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name) / "stderr"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*command, "serve", *map(str, arguments)],
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self._folder.name,
            )

    @property
    def log(self):
        return self._log.read_text()

    def wait_for_log(self, pattern):
        wait_until(lambda: re.search(pattern, self.log) or self.process.poll() is not None)
        match = re.search(pattern, self.log)
        assert match, self.log
        return match

    def reload(self, path, config):
        before = self.log.count("reloaded")
        write_config(path, config)
        wait_until(lambda: self.log.count("reloaded") > before)

    def exit_code(self):
        return self.process.wait(_PATIENCE_SECONDS)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with self.process, self._folder:
            self.process.terminate()
            try:
                self.exit_code()
            finally:
                self.process.kill()


class StdioServer(ServerProcess):
    """Spoken to line by line, for what the SDK's client would never send."""

    def send(self, *messages):
        for message in messages:
            self.process.stdin.write((message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n")
        self.process.stdin.flush()

    def receive(self):
        line = self.process.stdout.readline()
        assert line, self.log
        return json.loads(line)

    def ask(self, message):
        self.send(message)
        return self.receive()

    def open(self, era="legacy"):
        if era != MODERN:
            self.send(*handshake())
            self.receive()
        return self

    def rest(self):
        return [json.loads(line) for line in self.process.stdout]


class HttpServer(ServerProcess):
    """On a free port of loopback, at `url`."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, "--http", "0", **options)
        self.url = self.wait_for_log(r"Serving MCP at (\S+)")[1]
        self.root = self.url.removesuffix("/mcp")
        self.http = httpx2.Client(trust_env=False, timeout=_PATIENCE_SECONDS)

    def post(self, message, *, token=None, headers=None, **options):
        """Sends one message with the headers that its era requires."""
        sent = {"accept": "application/json, text/event-stream"}
        if "_meta" in message.get("params", {}):
            sent |= {"mcp-protocol-version": MODERN, "mcp-method": message["method"]}
            sent |= {"mcp-name": message["params"]["name"]} if "name" in message["params"] else {}
        sent |= {"authorization": f"Bearer {token}"} if token else {}
        return self.http.post(self.url, json=message, headers=sent | (headers or {}), **options)

    def open(self, era="legacy", token=None):
        """The further headers of each message: those of a new session, if the era has sessions."""
        if era == MODERN:
            return {}
        initialize, initialized = handshake()
        session = {"mcp-session-id": self.post(initialize, token=token).headers["mcp-session-id"]}
        self.post(initialized, token=token, headers=session)
        return session

    def __exit__(self, *exception):
        self.http.close()
        super().__exit__(*exception)


def message_in(response):
    """The JSON-RPC message of a response, whether it came as JSON or as an event stream."""
    return json.loads(re.search(r"^(?:data: )?(\{.*)", response.text, re.MULTILINE)[1])


@asynccontextmanager
async def http_client(url, era=MODERN, token=None, **options):
    headers = {"authorization": f"Bearer {token}"} if token else {}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=_PATIENCE_SECONDS) as http,
        Client(streamable_http_client(url, http_client=http), mode=era, **options) as client,
    ):
        yield client


@asynccontextmanager
async def connect(*arguments, transport="stdio", era=MODERN, token=None, **options):
    """The SDK's own client, connected to a new `sqlward serve ARGUMENTS`."""
    if transport == "http":
        with HttpServer(*arguments) as server:
            async with http_client(server.url, era, token, **options) as client:
                yield client
        return
    command = StdioServerParameters(command=SQLWARD[0], args=["serve", *map(str, arguments)], env=dict(os.environ))
    async with Client(stdio_client(command, errlog=sys.__stderr__), mode=era, **options) as client:
        yield client
