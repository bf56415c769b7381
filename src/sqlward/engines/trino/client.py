"""Trino's protocol: post a statement, follow its pages, and delete it to cancel.

Trino's own Python client blocks, and cannot stop a statement whose first answer has not yet come.
"""

import asyncio
import base64
import math
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Coroutine
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from time import monotonic
from typing import Any, NamedTuple

import httpx2
import orjson

from sqlward.config.models import DatabaseConfig
from sqlward.engines.failures import out_of_time, too_large, unavailable
from sqlward.engines.route import LoginRejected, Route, Way
from sqlward.engines.trino.address import Address
from sqlward.engines.trino.errors import connection_refusal, refusal_for, status_refusal
from sqlward.errors import Refusal

Page = dict[str, Any]

_TRY_AGAIN = (429, 502, 503, 504)
_ATTEMPTS = 5
_CONNECT_SECONDS = 10
_CANCEL_SECONDS = 5
_LARGEST_PAGE = 128 * 2**20
_STARTED = "X-Trino-Started-Transaction-Id"
_PAGE_SIZE = {"targetResultSize": "1MB"}


class _Step(NamedTuple):
    """An answer, and the way by which it came."""

    page: Page
    way: Way


class Client:
    def __init__(self, database: str, address: Address, config: DatabaseConfig) -> None:
        self._database = database
        self._address = address
        self._route = Route(database, config)
        self._clients: dict[asyncio.AbstractEventLoop, httpx2.AsyncClient] = {}
        self._cancelling: set[asyncio.Task[None]] = set()
        headers = {
            "X-Trino-User": address.user,
            "X-Trino-Source": "sqlward",
            "X-Trino-Catalog": address.catalog,
            "X-Trino-Schema": address.schema,
            "X-Trino-Time-Zone": config.time_zone,
            "X-Trino-Client-Capabilities": "PARAMETRIC_DATETIME",  # or times are rounded to milliseconds
            "Host": str(httpx2.URL(host=address.host, port=address.port).netloc, "ascii"),
        }
        self._headers = {name: value.encode() for name, value in headers.items() if value}

    @property
    def _http(self) -> httpx2.AsyncClient:
        """Connections belong to the event loop that opened them."""
        if (loop := asyncio.get_running_loop()) not in self._clients:
            trust = ssl.create_default_context(cafile=self._address.ca) if self._address.tls else False
            timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
            self._clients = {loop: httpx2.AsyncClient(verify=trust, timeout=timeout, trust_env=False)}
        return self._clients[loop]

    @asynccontextmanager
    async def read_only(self, deadline: float) -> AsyncIterator[str]:
        """The id of a transaction in which Trino lets no connector write."""
        async with aclosing(self.pages("START TRANSACTION READ ONLY", deadline, "NONE")) as pages:
            started = [page[_STARTED] async for page in pages if page.get(_STARTED)]
        if not started:
            raise unavailable(self._database, "its coordinator, or a proxy before it, began no transaction")
        try:
            yield started[-1]
        finally:
            self._in_background(self._roll_back(started[-1], list(self._cancelling)))

    async def pages(self, sql: str, deadline: float, transaction: str | None = None) -> AsyncGenerator[Page]:
        """A statement that is left before its last page is cancelled."""
        # The post is never cut short: only its answer says what to cancel.
        posting = asyncio.ensure_future(self._post(sql, deadline, transaction))
        step = None
        try:
            async with asyncio.timeout(deadline - monotonic()):
                step = await asyncio.shield(posting)
            while True:
                if "error" in step.page:
                    raise refusal_for(self._database, step.page["error"])
                yield step.page
                if "nextUri" not in step.page:
                    return
                async with asyncio.timeout(deadline - monotonic()):
                    step = await self._request("GET", step.page["nextUri"], step.way)
        except TimeoutError:
            raise out_of_time() from None
        except LoginRejected as rejected:
            raise rejected.refusal from None
        finally:
            if step is None or "nextUri" in step.page:
                self._in_background(self._cancel(posting, step))

    async def rows(self, sql: str, deadline: float, transaction: str | None = None) -> list[list[Any]]:
        async with aclosing(self.pages(sql, deadline, transaction)) as pages:
            return [row async for page in pages for row in page.get("data", ())]

    async def close(self) -> None:
        while self._cancelling:
            await asyncio.wait(self._cancelling)
        if client := self._clients.pop(asyncio.get_running_loop(), None):
            await client.aclose()
        await self._route.close()

    def _in_background(self, work: Coroutine[None, None, None]) -> None:
        self._cancelling.add(task := asyncio.create_task(work))
        task.add_done_callback(self._cancelling.discard)

    async def _roll_back(self, transaction: str, earlier: list[asyncio.Task[None]]) -> None:
        if earlier:
            await asyncio.wait(earlier)
        with suppress(Refusal):  # Trino ends an idle one by itself
            await self.rows("ROLLBACK", monotonic() + _CANCEL_SECONDS, transaction)

    async def _post(self, sql: str, deadline: float, transaction: str | None) -> _Step:
        # Should this process die, Trino stops the statement by itself.
        headers = {"X-Trino-Session": f"query_max_run_time={math.ceil(deadline - monotonic()) + 1}s".encode()}
        headers |= {"X-Trino-Transaction-Id": transaction.encode()} if transaction else {}
        attempt = partial(self._request, "POST", "/v1/statement", content=sql.encode(), headers=headers)
        return await self._route.connect(attempt, self._address.host, self._address.port, deadline)

    async def _cancel(self, posting: asyncio.Future[_Step], step: _Step | None) -> None:
        with suppress(Refusal, LoginRejected, TimeoutError):
            async with asyncio.timeout(_CANCEL_SECONDS):
                step = step or await posting
                if "nextUri" in step.page:
                    await self._request("DELETE", step.page["nextUri"], step.way)

    async def _request(
        self, method: str, url: str, way: Way, content: bytes | None = None, headers: dict[str, bytes] | None = None
    ) -> _Step:
        address, sent = self._address, self._headers | self._login(way) | (headers or {})
        try:
            # Only the path of a page's address is taken, so that the password goes to no other host.
            path = httpx2.URL(url).path
            target = httpx2.URL(scheme="https" if address.tls else "http", host=way.host, port=way.port, path=path)
            request = self._http.build_request(
                method,
                target,
                params=_PAGE_SIZE if method == "GET" else None,
                content=content,
                headers={name.encode(): value for name, value in sent.items()},
                extensions={"sni_hostname": address.host},
            )
            response, body = await self._send(request)
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            raise connection_refusal(self._database, error) from None
        if (status := response.status_code) == 401:
            raise LoginRejected(status_refusal(self._database, status))
        if status == 204:
            return _Step({}, way)
        if status in (404, 410) and method == "GET":
            raise unavailable(self._database, "its coordinator has lost the statement")
        with suppress(orjson.JSONDecodeError):
            if status == 200 and isinstance(page := orjson.loads(body), dict) and "id" in page:
                return _Step(page | {_STARTED: response.headers.get(_STARTED)}, way)
        raise status_refusal(self._database, status)

    async def _send(self, request: httpx2.Request) -> tuple[httpx2.Response, bytearray]:
        """A page may be asked for again, and so may a statement that a proxy turned away."""
        attempt = 0
        while True:
            attempt += 1
            body = bytearray()
            try:
                async with aclosing(await self._http.send(request, stream=True)) as response:
                    async for chunk in response.aiter_bytes():
                        body += chunk
                        if len(body) > _LARGEST_PAGE:
                            raise too_large()
                if response.status_code not in _TRY_AGAIN or attempt == _ATTEMPTS:
                    return response, body
            except httpx2.ReadError, httpx2.RemoteProtocolError:
                if attempt == _ATTEMPTS:
                    raise
            await asyncio.sleep(0.05 * attempt)

    def _login(self, way: Way) -> dict[str, bytes]:
        password = self._address.password if way.password is None else way.password
        if password is None:
            return {}
        if self._address.bearer:
            return {"Authorization": f"Bearer {password}".encode()}
        return {"Authorization": b"Basic " + base64.b64encode(f"{self._address.user}:{password}".encode())}
