"""The one road to a database: guard, policy, admission, engine, sanitizer."""

from collections.abc import AsyncGenerator, Callable, Coroutine, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from sqlward.approval import ATTEMPTS, Approval, unsettled
from sqlward.config.models import DatabaseConfig, Limits
from sqlward.engines.base import Engine, StaleCatalog
from sqlward.health.admission import Admission, Visit
from sqlward.health.fallback import Fallbacks
from sqlward.health.gate import Verdict
from sqlward.health.monitor import Monitor
from sqlward.policy.access import Prepared
from sqlward.policy.callers import Caller
from sqlward.policy.caveats import caveats_of
from sqlward.results.model import Rows, Window
from sqlward.results.plans import outline_plan
from sqlward.results.sanitize import redact_text
from sqlward.stages import Admitted, Statement
from sqlward.trace import Trace as Trace

_CHARACTERS_PER_ASKED_ROW = 1_000


class Database(Approval):
    def __init__(
        self,
        name: str,
        config: DatabaseConfig,
        engine: Engine,
        hash_key: Callable[[], str],
        monitor: Monitor,
    ) -> None:
        super().__init__(name, config, engine, hash_key)
        self.primary = self  # another, where this one is a read replica
        self.admission = Admission(name, config, engine, monitor)
        self._fallbacks = Fallbacks(self)

    def query(
        self,
        caller: Caller,
        statement: Statement,
        trace: Trace,
        *,
        limit: int | None = None,
        offset: int = 0,
        timeout: float | None = None,
    ) -> Coroutine[None, None, Rows]:
        if trace.safeguards and (fallback := trace.safeguards.fallback):
            ask = partial(self._query, caller, limit, offset, timeout)
            return self._fallbacks.answer(fallback, caller, statement, trace, (limit, offset), ask)
        return self._query(caller, limit, offset, timeout, statement, trace)

    async def _query(
        self, caller: Caller, limit: int | None, offset: int, timeout: float | None, statement: Statement, trace: Trace
    ) -> Rows:
        limits = self.config.limits
        timeout = min(timeout, limits.timeout_seconds) if timeout else limits.timeout_seconds
        for _ in ATTEMPTS:
            prepared = await self.prepare(caller, statement, trace)
            window = _window(limits, limit or prepared.own_limit, offset, exact=bool(limit))
            try:
                async with Visit(self.admission, caller, prepared, trace, window, timeout, bool(limit)) as admitted:
                    is_explain = prepared.plan.explain
                    rows = await (self._explain(prepared, admitted) if is_explain else self.engine.run(admitted))
            except StaleCatalog:
                self._start_over(prepared, trace)
                continue
            rows.window = window
            rows.notes += caveats_of(prepared.plan)
            return _sanitized(rows, prepared, trace)
        raise unsettled()

    async def query_together(self, caller: Caller, statements: Sequence[Statement], trace: Trace) -> list[Rows]:
        """Several results from one snapshot, each as large as a call may ask for."""
        limits, traced = self.config.limits, len(trace.statements)
        window = _window(limits, limits.max_rows, 0, exact=True)
        for _ in ATTEMPTS:
            del trace.statements[traced:]
            batch = [await self.prepare(caller, statement, trace) for statement in statements]
            catalog = batch[0].approved.catalog
            if any(prepared.approved.catalog is not catalog for prepared in batch):
                continue
            visit = Visit(self.admission, caller, batch[0], trace, window, limits.timeout_seconds)
            try:
                async with visit as first:
                    results = await self.engine.run_together([first, *[await visit.admit(p) for p in batch[1:]]])
            except StaleCatalog:
                self._accesses.forget(catalog)
                continue
            return [_sanitized(rows, prepared, trace) for rows, prepared in zip(results, batch, strict=True)]
        raise unsettled()

    async def stream(
        self, caller: Caller, statement: Statement, trace: Trace, *, limit: int | None = None
    ) -> AsyncGenerator[Rows]:
        limits = self.config.limits
        window = Window(min(limit or limits.export_rows, limits.export_rows), limits.max_characters)
        for _ in ATTEMPTS:
            prepared = await self.prepare(caller, statement, trace)
            timeout = limits.timeout_seconds if prepared.plan.explain else limits.export_timeout_seconds
            try:
                async with Visit(self.admission, caller, prepared, trace, window, timeout, bool(limit)) as admitted:
                    if prepared.plan.explain:
                        yield await self._explain(prepared, admitted)
                        return
                    async with aclosing(self.engine.stream(admitted)) as batches:
                        async for rows in batches:
                            yield _sanitized(rows, prepared, trace)
                return
            except StaleCatalog:
                self._start_over(prepared, trace)
        raise unsettled()

    async def weigh(self, caller: Caller, statement: Statement, trace: Trace) -> tuple[Prepared, Verdict]:
        """The statement's plan and the cost gate's verdict on it. Nothing is run."""
        limits = self.config.limits
        for _ in ATTEMPTS:
            prepared = await self.prepare(caller, statement, trace)
            window = _window(limits, prepared.own_limit, 0, exact=False)
            try:
                return prepared, await self.admission.weigh(caller, prepared, trace, window)
            except StaleCatalog:
                self._start_over(prepared, trace)
        raise unsettled()

    async def _explain(self, prepared: Prepared, admitted: Admitted) -> Rows:
        approved = prepared.approved
        if prepared.access.book.confined:
            return outline_plan(await self.engine.plan(approved), prepared.access.visible)
        explained = replace(approved, sql=prepared.plan.explain + approved.sql, is_explain=True)
        return await self.engine.run(replace(admitted, statement=explained))


def _window(limits: Limits, asked: int | None, offset: int, exact: bool) -> Window:
    if not asked:
        return Window(limits.rows, limits.characters, offset)
    rows = min(asked if exact else max(asked, limits.rows), max(limits.max_rows, limits.rows))
    characters = limits.max_characters if asked >= limits.rows else asked * _CHARACTERS_PER_ASKED_ROW
    return Window(rows, max(limits.characters, min(characters, limits.max_characters)), offset)


def _sanitized(rows: Rows, prepared: Prepared, trace: Trace) -> Rows:
    redact_text(rows, prepared.plan.unscanned)
    trace.rows += len(rows.rows)
    return rows
