"""Everything that one version of the config puts in force."""

import asyncio
import logging
from collections.abc import Sequence
from functools import cache, cached_property, partial

from sqlward.config.models import Config, DatabaseConfig
from sqlward.config.state import hash_key, state_dir
from sqlward.engines.base import Engine
from sqlward.engines.registry import open_engine
from sqlward.errors import DATABASE_UNAVAILABLE, TIMEOUT, UNAUTHENTICATED, Refusal
from sqlward.health.audit import AuditLog
from sqlward.health.monitor import Monitor
from sqlward.policy.callers import LOCAL, Caller
from sqlward.road import Database
from sqlward.state.store import Store, open_store
from sqlward.tools.kept import Kept
from sqlward.tools.params import shown
from sqlward.tools.registry import Offering, Registry
from sqlward.tools.selection import load_packs, select

# Settings that no engine reads, so that a change to them keeps the pool.
_POLICY_SETTINGS = {"description", "unmask", "keep_text", "allow_functions", "roles", "targets", "glossary", "packs"}

log = logging.getLogger("sqlward")


class Deployment:
    def __init__(self, config: Config, tools: Sequence[Offering], previous: Deployment | None = None) -> None:
        self.config = config
        self.kept: Kept = previous.kept if previous else Kept()
        self.monitor: Monitor = self.kept.get(Monitor, partial(Monitor, config))
        self._hash_key = cache(partial(hash_key, config))
        self.databases = {name: self._reader(name, settings, previous) for name, settings in config.databases.items()}
        self.packs = load_packs(config, self.databases)
        self.offer(tools)
        self.audit: AuditLog | None = _audit_log(config, previous.audit if previous else None)
        self.running = 0
        self._callers = {name: Caller.configured(name, settings) for name, settings in config.callers.items()}
        self._idle: asyncio.Event | None = None

    @property
    def engines(self) -> set[Engine]:
        return {each.engine for database in self.databases.values() for each in (database, database.primary)}

    @cached_property
    def store(self) -> Store:
        return self.kept.get((Store, self.config.state, self.config.state_dir), partial(open_store, self.config))

    def offer(self, tools: Sequence[Offering]) -> None:
        """Serve these beside the packs."""
        chosen = self.config.tools
        self.registry = Registry(select(tools, self.packs, chosen), self.databases, hand_picked=chosen is not None)

    def caller(self, name: str | None) -> Caller:
        if name is None:
            if not self.config.has_callers:
                return LOCAL
            hint = "Name one of the configured callers with --as, or with Gateway(caller=...)."
            raise Refusal(UNAUTHENTICATED, "Callers are configured, so there is no anonymous access.", hint)
        if name not in self._callers:
            hint = "Use a name from the `callers` section of the config."
            raise Refusal(UNAUTHENTICATED, f"There is no caller {shown(name)}.", hint)
        return self._callers[name]

    async def validate(self) -> None:
        databases = list(self.databases.values())
        outcomes = await asyncio.gather(*map(self.validate_database, databases), return_exceptions=True)
        for database, outcome in zip(databases, outcomes, strict=True):
            if isinstance(outcome, Refusal) and outcome.code in (DATABASE_UNAVAILABLE, TIMEOUT):
                log.warning("The rules of %s will be checked once it is up. %s", database.name, outcome.message)
            elif outcome is not None:
                raise outcome

    async def validate_database(self, database: Database) -> None:
        await database.validate()
        if database.config.targets:
            from sqlward.intent.validation import validate_targets

            await validate_targets(database)
        for pack in self.packs:
            await pack.validate(database)

    def release(self) -> None:
        """End one of the `running` calls."""
        self.running -= 1
        if self._idle and not self.running:
            self._idle.set()

    async def wait_until_idle(self) -> None:
        if self.running:
            self._idle = asyncio.Event()
            await self._idle.wait()

    def _reader(self, name: str, settings: DatabaseConfig, previous: Deployment | None) -> Database:
        """The database, or else its read replica."""
        old = previous.databases.get(name) if previous else None
        primary = self._database(name, settings.model_copy(update={"replica_url": None}), previous, old and old.primary)
        if settings.replica_url is None:
            return primary
        kept = old if old and old.primary is primary else None
        replica = self._database(name, settings.model_copy(update={"url": settings.replica_url}), previous, kept)
        replica.primary = primary
        return replica

    def _database(
        self, name: str, settings: DatabaseConfig, previous: Deployment | None, old: Database | None
    ) -> Database:
        if previous and old:
            same_key = (previous.config.hash_key, previous.config.state_dir) == (
                self.config.hash_key,
                self.config.state_dir,
            )
            if old.config == settings and same_key:
                return old
            if old.config.model_dump(exclude=_POLICY_SETTINGS) == settings.model_dump(exclude=_POLICY_SETTINGS):
                return Database(name, settings, old.engine, self._hash_key, self.monitor)
        return Database(name, settings, open_engine(name, settings), self._hash_key, self.monitor)


def _audit_log(config: Config, previous: AuditLog | None) -> AuditLog | None:
    if not config.audit.enabled:
        return None
    path = (config.audit.path or state_dir(config) / "audit.jsonl").expanduser().absolute()
    if previous and (previous.path, previous.config) == (path, config.audit):
        return previous
    return AuditLog(path, config.audit)
