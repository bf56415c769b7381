"""The first half of the road: the guard and the policy, against a catalog that is kept current."""

import logging
from collections.abc import Callable

from sqlward.accesses import Accesses
from sqlward.config.models import DatabaseConfig, RoleConfig
from sqlward.engines.base import Engine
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
from sqlward.policy.access import Access, Prepared
from sqlward.policy.callers import Caller
from sqlward.policy.names import Misfit
from sqlward.policy.validation import unmatched_names
from sqlward.sql.lexer import Lexeme, lex, without_literals
from sqlward.stages import Statement
from sqlward.trace import Trace

_log = logging.getLogger("sqlward")
_EVERYTHING = RoleConfig()
ATTEMPTS = range(4)  # each further one follows a change to the schema
_RESTS_ON_SCHEMA = (UNKNOWN_TABLE, UNKNOWN_FUNCTION, TABLE_NOT_ALLOWED, MASKED_COLUMN, FUNCTION_NOT_ALLOWED)


class Approval:
    def __init__(self, name: str, config: DatabaseConfig, engine: Engine, hash_key: Callable[[], str]) -> None:
        self.name = name
        self.config = config
        self.engine = engine
        self._accesses = Accesses(engine, config, hash_key)

    def role(self, caller: Caller) -> RoleConfig | None:
        return _EVERYTHING if caller.role is None else self.config.roles.get(caller.role)

    async def prepare(self, caller: Caller, statement: Statement, trace: Trace) -> Prepared:
        """Pass the guard and the policy."""
        trace.prepared = None
        if len(statement.sql) > (most := self.config.limits.statement_characters):
            hint = "Shorten it, or raise `limits.statement_characters`."
            raise Refusal(STATEMENT_TOO_LARGE, f"The statement is over {most:,} characters.", hint, risk="medium")
        for _ in ATTEMPTS:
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
        raise unsettled()

    def _start_over(self, prepared: Prepared, trace: Trace) -> None:
        """The schema has changed under this approval."""
        self._accesses.forget(prepared.approved.catalog)
        trace.statements.pop()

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


def unsettled() -> Refusal:
    return Refusal(DATABASE_UNAVAILABLE, "The schema keeps changing.", "Retry in a moment.", retry_after=1)
