"""The one road to a database: guard, policy, admission, engine, sanitizer."""

import logging
from collections.abc import AsyncGenerator, Callable, Coroutine, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from functools import partial

from sqlward.accesses import Accesses
from sqlward.config.health import Safeguards
from sqlward.config.models import Config, DatabaseConfig, Limits, RoleConfig
from sqlward.engines.base import Engine, StaleCatalog
from sqlward.errors import (
    DATABASE_UNAVAILABLE,
    FORBIDDEN,
    FUNCTION_NOT_ALLOWED,
    INVALID_CONFIG,
    MASKED_COLUMN,
    STATEMENT_TOO_LARGE,
    TABLE_NOT_ALLOWED,
    UNKNOWN_FUNCTION,
    UNKNOWN_TABLE,
    Refusal,
)
from sqlward.health.admission import Admission, Visit
from sqlward.health.fallback import Fallbacks
from sqlward.health.gate import Verdict
from sqlward.health.monitor import Monitor
from sqlward.health.spans import Timing
from sqlward.policy.access import Access, Prepared
from sqlward.policy.callers import Caller
from sqlward.policy.caveats import caveats_of
from sqlward.policy.names import Misfit
from sqlward.policy.validation import unmatched_names
from sqlward.results.model import Rows, Window
from sqlward.results.plans import outline_plan
from sqlward.results.sanitize import redact_text
from sqlward.sql.lexer import Lexeme, lex, without_literals
from sqlward.stages import Admitted, Statement

_log = logging.getLogger("sqlward")
_EVERYTHING = RoleConfig()
_ATTEMPTS = range(4)  # each further one follows a change to the schema
_CHARACTERS_PER_ASKED_ROW = 1_000
_RESTS_ON_SCHEMA = (UNKNOWN_TABLE, UNKNOWN_FUNCTION, TABLE_NOT_ALLOWED, MASKED_COLUMN, FUNCTION_NOT_ALLOWED)


@dataclass(slots=True)
class Trace:
    """What one tool call does on the road, for admission and the audit log."""

    statements: list[str] = field(default_factory=list)  # without their literals
    tables: set[str] = field(default_factory=set)
    rows: int = 0
    prepared: Prepared | None = None  # the latest statement, if it was approved
    look_up: bool = False  # sqlward's own side query: gated, but counted in no breaker, fingerprint or metric
    target: str | None = None
    safeguards: Safeguards | None = None
    last_target: str | None = None
    timings: list[Timing] | None = None  # collected only for spans

    def aim(self, target: str | None, safeguards: Safeguards | None = None) -> None:
        """Name the declared target or tool of the next statements. Without one, each has its first table."""
        self.target, self.safeguards = target, safeguards


class Database:
    def __init__(
        self,
        name: str,
        config: DatabaseConfig,
        engine: Engine,
        hash_key: Callable[[], str],
        monitor: Monitor | None = None,
    ) -> None:
        self.name = name
        self.config = config
        self.engine = engine
        self.primary = self  # another, where this one is a read replica
        self.admission = Admission(name, config, engine, monitor or Monitor(Config()))
        self._accesses = Accesses(engine, config, hash_key)
        self._fallbacks = Fallbacks(self)

    def role(self, caller: Caller) -> RoleConfig | None:
        return _EVERYTHING if caller.role is None else self.config.roles.get(caller.role)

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
        for _ in _ATTEMPTS:
            prepared = await self.prepare(caller, statement, trace)
            window = _window(limits, limit or prepared.own_limit, offset, exact=bool(limit))
            try:
                async with Visit(self.admission, caller, prepared, trace, window, timeout, bool(limit)) as admitted:
                    rows = await (
                        self._explain(prepared, admitted) if prepared.plan.explain else self.engine.run(admitted)
                    )
            except StaleCatalog:
                self._accesses.forget(prepared.approved.catalog)
                trace.statements.pop()
                continue
            rows.window = window
            rows.notes += caveats_of(prepared.plan)
            return _sanitized(rows, prepared, trace)
        raise _unsettled()

    async def query_together(self, caller: Caller, statements: Sequence[Statement], trace: Trace) -> list[Rows]:
        """Several results from one snapshot, each as large as a call may ask for."""
        limits, traced = self.config.limits, len(trace.statements)
        window = _window(limits, limits.max_rows, 0, exact=True)
        for _ in _ATTEMPTS:
            del trace.statements[traced:]
            batch = [await self.prepare(caller, statement, trace) for statement in statements]
            catalog = batch[0].approved.catalog
            if any(prepared.approved.catalog is not catalog for prepared in batch):
                continue
            try:
                async with (
                    visit := Visit(self.admission, caller, batch[0], trace, window, limits.timeout_seconds)
                ) as first:
                    results = await self.engine.run_together([first, *[await visit.admit(p) for p in batch[1:]]])
            except StaleCatalog:
                self._accesses.forget(catalog)
                continue
            return [_sanitized(rows, prepared, trace) for rows, prepared in zip(results, batch, strict=True)]
        raise _unsettled()

    async def stream(
        self, caller: Caller, statement: Statement, trace: Trace, *, limit: int | None = None
    ) -> AsyncGenerator[Rows]:
        limits = self.config.limits
        window = Window(min(limit or limits.export_rows, limits.export_rows), limits.max_characters)
        for _ in _ATTEMPTS:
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
                self._accesses.forget(prepared.approved.catalog)
                trace.statements.pop()
        raise _unsettled()

    async def weigh(self, caller: Caller, statement: Statement, trace: Trace) -> tuple[Prepared, Verdict]:
        """The statement's plan and the cost gate's verdict on it. Nothing is run."""
        limits = self.config.limits
        for _ in _ATTEMPTS:
            prepared = await self.prepare(caller, statement, trace)
            window = _window(limits, prepared.own_limit, 0, exact=False)
            try:
                return prepared, await self.admission.weigh(caller, prepared, trace, window)
            except StaleCatalog:
                self._accesses.forget(prepared.approved.catalog)
                trace.statements.pop()
        raise _unsettled()

    async def prepare(self, caller: Caller, statement: Statement, trace: Trace) -> Prepared:
        """Pass the guard and the policy."""
        trace.prepared = None
        if len(statement.sql) > (most := self.config.limits.statement_characters):
            hint = "Shorten it, or raise `limits.statement_characters`."
            raise Refusal(STATEMENT_TOO_LARGE, f"The statement is over {most:,} characters.", hint, risk="medium")
        for _ in _ATTEMPTS:
            access = self._accesses.cached(caller) or await self._access(caller)
            try:
                prepared = access.approve(statement, caller)
            except Refusal as refusal:
                lexemes = self._lexemes(statement)
                if refusal.code in _RESTS_ON_SCHEMA and await self._accesses.refresh(_names_near(lexemes, access)):
                    continue
                trace.statements.append(without_literals(lexemes))
                raise
            plan = prepared.plan
            if plan.check_first and await self._accesses.refresh(None if plan.lists_schema else plan.names):
                continue
            trace.statements.append(plan.fingerprint)
            trace.tables |= plan.tables
            trace.prepared = prepared
            return prepared
        raise _unsettled()

    async def _explain(self, prepared: Prepared, admitted: Admitted) -> Rows:
        approved = prepared.approved
        if prepared.access.book.confined:
            return outline_plan(await self.engine.plan(approved), prepared.access.visible)
        explained = replace(approved, sql=prepared.plan.explain + approved.sql, is_explain=True)
        return await self.engine.run(replace(admitted, statement=explained))

    async def access(self, caller: Caller) -> Access:
        """The caller's picture of the database as it is now."""
        await self._accesses.refresh(None)
        return await self._access(caller)

    async def last_access(self, caller: Caller) -> Access:
        """The caller's picture as of the last statement, which costs no round trip."""
        return self._accesses.cached(caller) or await self._access(caller)

    async def _access(self, caller: Caller) -> Access:
        if (role := self.role(caller)) is None:
            raise Refusal(FORBIDDEN, "Your role cannot see this database.", "Ask an administrator for access.")
        try:
            try:
                return await self._accesses.get(caller, role)
            except Misfit:
                await self._accesses.refresh(None)
                return await self._accesses.get(caller, role)
        except Misfit as misfit:
            _log.error("Role %s of database %s is refused: %s", caller.role, self.name, misfit)
            message = "Your role's rules no longer fit the database."
            raise Refusal(INVALID_CONFIG, message, "Ask an administrator to run `sqlward check`.") from None

    async def validate(self) -> None:
        """Hold every role against the live database. The refusal is for administrators."""
        if not (self.config.roles or self.config.unmask or self.config.keep_text or self.config.glossary):
            return
        await self._accesses.refresh(None)
        for name, role in [(None, _EVERYTHING), *self.config.roles.items()]:
            try:
                unmatched_names((await self._accesses.get(Caller("", name), role)).book, role)
            except Misfit as misfit:
                place = f"databases.{self.name}" + (f".roles.{name}" if name else "")
                raise Refusal(INVALID_CONFIG, f"{place}: {misfit}", "Correct the config to fit the database.") from None

    def _lexemes(self, statement: Statement) -> list[Lexeme]:
        try:
            return lex(statement.sql, self.engine.dialect)
        except Refusal:
            return []


def _names_near(lexemes: list[Lexeme], access: Access) -> frozenset[str]:
    """The names that a refusal could rest on: the statement's own, and those behind its views."""
    book = access.book
    names = {lexeme.name for lexeme in lexemes if lexeme.name}
    tables = [table for name in names for table in book.names.called(name) if book.allows(table)]
    return frozenset(names.union(*[book.ward(table).grounds.names for table in tables]))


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


def _unsettled() -> Refusal:
    return Refusal(DATABASE_UNAVAILABLE, "The schema keeps changing.", "Retry in a moment.", retry_after=1)
