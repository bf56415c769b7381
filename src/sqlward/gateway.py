"""The public Python API, and what every front end calls."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from sqlward.config.loading import load_config
from sqlward.config.models import Config
from sqlward.config.packs import with_options
from sqlward.engines.base import Engine
from sqlward.errors import Refusal
from sqlward.health.rates import RateLimiter
from sqlward.policy.callers import Caller
from sqlward.results.model import Rows
from sqlward.results.reply import Reply
from sqlward.road import Database
from sqlward.tools.builtin import BUILT_IN
from sqlward.tools.choices import live_params, with_live_values
from sqlward.tools.deployment import Deployment
from sqlward.tools.home import HomeLoop
from sqlward.tools.library import Library
from sqlward.tools.model import Call, Confirm, Tool, ToolSpec
from sqlward.tools.registry import Offering
from sqlward.tools.runner import Run


class Gateway:
    """Tools over some databases. It connects on first use.

    >>> with Gateway("shop.db") as gateway:
    ...     gateway.call("execute_sql", sql="SELECT count(*) AS n FROM orders").data
    """

    def __init__(
        self,
        *databases: str | Path,
        config: str | Path | Config | None = None,
        caller: str | None = None,
        packs: Sequence[str | Path] = (),
        tools: Sequence[Offering] = BUILT_IN,
    ) -> None:
        if isinstance(config, Config) and databases:
            raise TypeError("Give databases or a Config object, not both.")
        self.on_reload: list[Callable[[], None]] = []
        self._tools = tools
        config = config if isinstance(config, Config) else load_config(config, databases)
        self._deployment = Deployment(with_options(config, list(map(str, packs)), None) if packs else config, tools)
        self._caller_name = None if caller is None else self.caller(caller).name
        self._limiter = RateLimiter()
        self._home = HomeLoop()
        self._reloading = asyncio.Lock()
        self._retiring: dict[Deployment, asyncio.Task[None]] = {}

    @property
    def config(self) -> Config:
        return self._deployment.config

    @property
    def databases(self) -> Mapping[str, Database]:
        return self._deployment.databases

    @property
    def deployment(self) -> Deployment:
        """What is in force now; a reload replaces it."""
        return self._deployment

    def caller(self, name: str | None) -> Caller:
        """A configured caller as the config now has them; for None, the local caller if there are no others."""
        return self._deployment.caller(name)

    def tools(self, caller: Caller | None = None) -> Sequence[ToolSpec]:
        return self._deployment.registry.menu(caller or self.caller(self._caller_name)).specs

    async def describe_tools(self, caller: Caller) -> Sequence[ToolSpec]:
        """Like `tools`, with the allowed values that are read from the data."""
        menu = self._deployment.registry.menu(caller)
        if any(map(live_params, menu.listed)):
            with suppress(Refusal):
                return await self.perform("tools/list", "schema", caller, lambda c: with_live_values(c, menu.listed))
        return menu.specs

    def register(self, function: Tool | Callable[..., Any]) -> Tool:
        """Add a tool, or a typed function as one. It also serves as a decorator."""
        from sqlward.tools.functions import tool

        declared = function if isinstance(function, Tool) else tool(function)
        self._deployment.offer(tools := (*self._tools, declared))
        self._tools = tools
        return declared

    def library(self, caller: Caller) -> Library:
        return self._deployment.registry.menu(caller).library

    def call(self, tool: str, /, **arguments: Any) -> Reply:
        """Run a tool as the gateway's own caller, from any thread. A refusal is returned, not raised."""
        return self._home.wait(self._call(tool, arguments))

    async def acall(self, tool: str, /, **arguments: Any) -> Reply:
        return await asyncio.wrap_future(self._home.submit(self._call(tool, arguments)))

    async def invoke(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        caller: Caller,
        *,
        as_json: bool = False,
        confirm: Confirm | None = None,
    ) -> Reply:
        """Run a tool for a front end, which vouches for the caller. Only cancellation is raised."""
        if self._home.loop is not asyncio.get_running_loop():
            return await self._home.run(self.invoke(tool, arguments, caller, as_json=as_json, confirm=confirm))
        return await Run(self._deployment, self._limiter, caller).invoke(tool, arguments, as_json, confirm)

    async def perform[T](self, label: str, category: str, caller: Caller, work: Callable[[Call], Awaitable[T]]) -> T:
        """Do work that is no tool's, limited and audited like a call. A refusal is raised."""
        return await self._home.run(Run(self._deployment, self._limiter, caller).perform(label, category, work))

    async def export(
        self, sql: str, caller: Caller | None = None, *, database: str | None = None, limit: int | None = None
    ) -> AsyncGenerator[Rows]:
        """A whole result in batches, limited and audited like a call. A refusal is raised."""
        run = Run(self._deployment, self._limiter, caller or self.caller(self._caller_name))
        batches = run.export(sql, database, limit)

        async def next_batch() -> Rows | None:
            return await anext(batches, None)

        try:
            while (batch := await self._home.run(next_batch())) is not None:
                yield batch
        finally:
            await self._home.run(batches.aclose())

    async def validate(self) -> None:
        """Check the rules and the packs against each database that is up."""
        await self._home.run(self._deployment.validate())

    async def reload(self, config: Config) -> None:
        """Put a config in force for new calls. One that does not fit the databases is refused, and changes nothing."""
        await self._home.run(self._reload(config))

    def close(self) -> None:
        if self._home.loop is not None:
            self._home.wait(self._close())
            self._home.stop()

    async def aclose(self) -> None:
        await self._home.run(self._close())
        self._home.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _call(self, tool: str, arguments: Mapping[str, Any]) -> Reply:
        try:
            return await self.invoke(tool, arguments, self.caller(self._caller_name))
        except Refusal as refusal:
            return Reply(refusal, arguments.get("format") == "json")
        finally:
            self._flush_audit()  # the program is not ours, so a signal may end it without warning

    async def _reload(self, config: Config) -> None:
        async with self._reloading:
            old = self._deployment
            new = Deployment(config, self._tools, old)
            try:
                await new.validate()
            except BaseException:
                await _close_all(new.engines - old.engines)
                raise
            self._deployment = new
            new.monitor.configure(config)
            self._retiring[old] = asyncio.create_task(self._retire(old))
            for listener in self.on_reload:
                listener()

    async def _retire(self, old: Deployment) -> None:
        await old.wait_until_idle()
        del self._retiring[old]
        await _close_all(old.engines.difference(*(live.engines for live in (self._deployment, *self._retiring))))

    async def _close(self) -> None:
        self._flush_audit()
        retiring, self._retiring = self._retiring, {}
        for task in retiring.values():
            task.cancel()
        await self._deployment.kept.close()
        await _close_all(self._deployment.engines.union(*(old.engines for old in retiring)))
        self._flush_audit()

    def _flush_audit(self) -> None:
        for deployment in (self._deployment, *self._retiring):
            if deployment.audit:
                deployment.audit.flush()


async def _close_all(engines: Iterable[Engine]) -> None:
    await asyncio.gather(*(engine.close() for engine in engines))
