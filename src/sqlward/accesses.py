"""Keeps a database's catalog current, and each role's access to it."""

import asyncio
from collections.abc import Callable

from sqlward.catalog.model import Catalog
from sqlward.config.models import DatabaseConfig, RoleConfig
from sqlward.engines.base import Engine
from sqlward.policy.access import Access
from sqlward.policy.callers import Caller
from sqlward.policy.names import Names
from sqlward.policy.rulebook import Rulebook


class Accesses:
    def __init__(self, engine: Engine, config: DatabaseConfig, hash_key: Callable[[], str]) -> None:
        self._engine = engine
        self._config = config
        self._hash_key = hash_key
        self._names: Names | None = None
        self._by_role: dict[object, Access] = {}
        self._loading: asyncio.Task[Names] | None = None

    def cached(self, caller: Caller) -> Access | None:
        return self._by_role.get((caller.role, caller.extra_rules))

    async def get(self, caller: Caller, role: RoleConfig) -> Access:
        """As of the last catalog. Raises `Misfit`."""
        names = self._names or await self._load()
        if not (access := self.cached(caller)):
            book = Rulebook(names, self._engine.dialect, self._config, role, caller.extra_rules)
            access = Access(book, role, self._hash_key)
            if names is self._names:
                self._by_role[caller.role, caller.extra_rules] = access
        return access

    async def refresh(self, names: frozenset[str] | None) -> bool:
        """Forget the catalog if these names (None: any) have changed. Returns whether they had."""
        if self._names is None:
            return True
        catalog = self._names.catalog
        if await self._engine.is_current(catalog, names):
            return False
        self.forget(catalog)
        return True

    def forget(self, catalog: Catalog) -> None:
        if self._names and self._names.catalog is catalog:
            self._names, self._by_role = None, {}

    async def _load(self) -> Names:
        # One load serves all who wait, and outlives any of them who is cancelled.
        if self._loading is None:
            self._loading = asyncio.create_task(self._read_catalog())
            self._loading.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._loading)

    async def _read_catalog(self) -> Names:
        try:
            self._names = Names(await self._engine.load_catalog(), self._engine.dialect)
            return self._names
        finally:
            self._loading = None
