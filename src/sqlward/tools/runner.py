"""The one wrapper round every tool: limits, checks, timing, errors and audit."""

import logging
import sys
import time
import traceback
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import aclosing
from typing import Any

from sqlward.errors import INTERNAL_ERROR, INVALID_ARGUMENT, Refusal
from sqlward.health.audit import AUDIT_UNAVAILABLE, Entry
from sqlward.health.rates import RateLimiter, Usage
from sqlward.health.spans import SDK_MODULE, write_spans
from sqlward.policy.callers import LOCAL, Caller
from sqlward.results.model import Rows
from sqlward.results.reply import Reply
from sqlward.road import Trace
from sqlward.stages import Statement
from sqlward.tools.deployment import Deployment
from sqlward.tools.model import Call, Confirm
from sqlward.tools.params import Param, check_arguments
from sqlward.tools.query import EXECUTE_SQL, SQL
from sqlward.tools.registry import FORMAT

_EXPORT_PARAMS = {"sql": SQL, "limit": Param("limit", "integer", minimum=1)}

log = logging.getLogger("sqlward")


class Run:
    """One call from start to end. It stays with the deployment under which it began, whatever is reloaded."""

    __slots__ = ("_call", "_deployment", "_limiter", "_started", "_usage")

    def __init__(self, deployment: Deployment, limiter: RateLimiter, caller: Caller) -> None:
        self._deployment = deployment
        self._limiter = limiter
        self._call = Call(caller, Trace(), deployment=deployment)
        if SDK_MODULE in sys.modules:
            self._call.trace.timings = []
        self._usage: Usage | None = None
        self._started = time.perf_counter()

    async def invoke(self, name: str, arguments: Mapping[str, Any], as_json: bool, confirm: Confirm | None) -> Reply:
        call, registry = self._call, self._deployment.registry
        call.confirm = confirm
        reply = None
        try:
            call.wants_json = as_json or _asks_for_json(arguments)
            if counting := self._begin():
                await counting
            offer = registry.menu(call.caller).offer(name)
            tool, given = offer.tool, _as_dict(arguments)
            if "format" in offer.params:
                call.wants_json = as_json
            elif (form := given.pop("format", None)) is not None:
                FORMAT.check(form, "format")
            database = None if "database" in offer.params else given.pop("database", None)
            if tool.uses_database:
                call.target = offer.database(database)
            result = await tool.run(call, **check_arguments(offer.params, given))
            limits = (call.target or self._deployment).config.limits
            elapsed_ms = (time.perf_counter() - self._started) * 1000
            reply = Reply(result, call.wants_json, elapsed_ms, limits, "offset" in offer.params)
        except Exception as error:
            reply = Reply(_as_refusal(error), call.wants_json)
        finally:
            known = registry.tools.get(name)
            label, category = (known.name, known.category) if known else (None, None)
            self._end(label, category, reply.refusal if reply else None, finished=reply is not None)
        reply.calls_remaining = self._limiter.remaining(call.caller)
        return reply

    async def perform[T](self, label: str, category: str, work: Callable[[Call], Awaitable[T]]) -> T:
        """Work that is no tool's, such as reading a resource. A refusal is raised."""
        refusal, finished = None, False
        try:
            if counting := self._begin():
                await counting
            result = await work(self._call)
            finished = True
            return result
        except Exception as error:
            refusal, finished = _as_refusal(error), True
            raise refusal from None
        finally:
            self._end(label, category, refusal, finished)

    async def export(self, sql: str, database: str | None, limit: int | None) -> AsyncGenerator[Rows]:
        """A whole result, for whoever has `execute_sql` on that database."""
        call, refusal, finished = self._call, None, False
        try:
            if counting := self._begin():
                await counting
            call.target = self._deployment.registry.menu(call.caller).offer(EXECUTE_SQL.name).database(database)
            checked = check_arguments(_EXPORT_PARAMS, {"sql": sql, "limit": limit})
            batches = call.target.stream(call.caller, Statement(checked["sql"]), call.trace, limit=checked["limit"])
            async with aclosing(batches):
                async for batch in batches:
                    yield batch
            finished = True
        except Exception as error:
            refusal, finished = _as_refusal(error), True
            raise refusal from None
        finally:
            self._end("export", "query", refusal, finished)

    def _begin(self) -> Awaitable[None] | None:
        deployment, caller = self._deployment, self._call.caller
        deployment.running += 1
        if deployment.audit and deployment.audit.failing:
            deployment.audit.require_working()
        if caller.role is None and caller.name == LOCAL.name:
            deployment.caller(None)  # a reload may have ended anonymous access
        if caller.calls_per_minute is not None or caller.concurrent_calls is not None:
            self._usage = self._limiter.enter(caller, time.monotonic())
            return self._limiter.among_processes(caller, self._usage, deployment)
        return None

    def _end(self, tool: str | None, category: str | None, refusal: Refusal | None, finished: bool) -> None:
        call, deployment = self._call, self._deployment
        if self._usage:
            self._usage.running -= 1
        code, risk = (refusal.code, refusal.risk) if refusal else (None if finished else "cancelled", None)
        trace, database = call.trace, call.target.name if call.target else None
        details = trace.statements, trace.tables, trace.rows, time.perf_counter() - self._started, code, risk
        entry = Entry(time.time(), call.caller, tool, category, database, *details)
        if deployment.audit and code != AUDIT_UNAVAILABLE:
            deployment.audit.record(entry)
        deployment.monitor.record(entry, trace.last_target, refusal)
        deployment.release()
        if trace.timings is not None:
            write_spans(entry, trace.timings)


def _asks_for_json(arguments: object) -> bool:
    """Known before any check, so that every refusal comes in the form that was asked for."""
    form = arguments.get("format") if isinstance(arguments, Mapping) else None
    return isinstance(form, str) and form.lower() == "json"


def _as_dict(arguments: object) -> dict[str, Any]:
    if isinstance(arguments, Mapping):
        return dict(arguments)
    raise Refusal(INVALID_ARGUMENT, "The arguments must be an object.", 'Give them by name: {"sql": "SELECT 1"}.')


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    # An exception's message can quote a value, so the log gets only its type and where it was raised.
    log.error("A call failed with %s:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return Refusal(INTERNAL_ERROR, "sqlward failed on this call.", "Tell the administrator; the server's log has more.")
