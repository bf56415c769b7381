"""The sizes of a database's tables, never more than a few seconds old."""

from collections.abc import Iterable
from math import inf, prod
from time import monotonic
from typing import NamedTuple

from sqlward.catalog.model import Catalog, Table, TableKey
from sqlward.engines.base import Engine, Size
from sqlward.policy.access import Prepared

FRESH_SECONDS = 5.0
_MOST_SCENES = 4_096
_SYSTEM_ROWS = 1_000  # their views hide how they are read, and no index of a user's would help


class Scene(NamedTuple):
    """The tables on which some statement rests, those behind its views and rules included."""

    until: float
    rows: dict[TableKey, float]  # for a view, the most that it is likely to read
    behind: float  # rows of the tables that only rules or functions read


def tables_behind(prepared: Prepared) -> list[Table]:
    """The statement's own tables, and any that its views, rules and functions could mean by their names."""
    book, plan = prepared.access.book, prepared.plan
    own = [book.catalog.tables[source.table.key] for source in plan.lineage.references if source.table]
    # Namesakes in other schemas, of which there may be one for each tenant, matter only behind a view.
    names = plan.names if any(table.definition for table in own) else plan.names - {table.name for table in own}
    return own + [table for name in names for table in book.names.called(name)]


class Sizes:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._start(None)

    def _start(self, catalog: Catalog | None) -> None:
        self._catalog = catalog
        self._read: dict[TableKey, tuple[float, Size | None]] = {}
        self._scenes: dict[object, Scene] = {}
        self._parents = {key for table in catalog.tables.values() for key in table.parents} if catalog else set()

    def held(self, prepared: Prepared, now: float) -> Scene | None:
        scene = self._scenes.get((prepared.plan.names, prepared.plan.tables))
        return scene if scene and now < scene.until and prepared.approved.catalog is self._catalog else None

    async def scene(self, prepared: Prepared) -> Scene:
        plan, book = prepared.plan, prepared.access.book
        own = {source.table.key for source in plan.lineage.references if source.table}
        tables = {table.key: table for table in tables_behind(prepared)}
        kinds = {tables[key].kind for key in own}
        if "materialized view" in kinds and "view" not in kinds:  # its sources are not read, and may even be locked
            tables = {key: tables[key] for key in own}
        stored = [table for table in tables.values() if table.kind != "view" and not table.system]
        sizes = await self.of(book.catalog, stored)
        # Only a plan tells which parts of a partitioned table are read.
        rows = {t.key: sizes[t.key].rows if t.key in sizes and t.key not in self._parents else inf for t in stored}
        through_view = prod([max([1, *rows.values()])] * max(2, len(rows)))
        has_view = any(tables[key].kind == "view" and not tables[key].system for key in own)
        behind = 0 if has_view else sum(count for key, count in rows.items() if key not in own)
        rows |= {key: _SYSTEM_ROWS if tables[key].system else through_view for key in own if key not in rows}
        scene = Scene(monotonic() + FRESH_SECONDS, rows, behind)
        if len(self._scenes) >= _MOST_SCENES:
            self._scenes.clear()
        if book.catalog is self._catalog:
            self._scenes[plan.names, plan.tables] = scene
        return scene

    async def of(self, catalog: Catalog, tables: Iterable[Table]) -> dict[TableKey, Size]:
        if catalog is not self._catalog:
            self._start(catalog)
        read, now, wanted = self._read, monotonic(), {table.key: table for table in tables}
        if stale := [table for key, table in wanted.items() if key not in read or now >= read[key][0]]:
            found = await self._engine.sizes(stale)
            read |= {table.key: (now + FRESH_SECONDS / 2, found.get(table.key)) for table in stale}
        return {key: size for key in wanted if (size := read[key][1])}
