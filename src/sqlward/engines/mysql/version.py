"""Tells whether a catalog is still true. The server keeps no version of its schema.

The full check reads information_schema again, and takes a millisecond or more. So once a table has passed it, its
CREATE statement is kept as a stamp, which can be asked for in the round trip of each statement on that table.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from time import monotonic
from typing import NamedTuple

from sqlward.catalog.model import Table, TableKey
from sqlward.engines.base import StaleCatalog
from sqlward.engines.mysql.catalog_queries import EVERY_PART, Scope, SystemRows, read_rows
from sqlward.engines.mysql.connection import Connection
from sqlward.engines.mysql.values import one_of
from sqlward.engines.mysql.wire import Result, Row, query
from sqlward.sql.dialect import Dialect
from sqlward.stages import Approved

_CACHED = 1024
_OF_ANY_NAME = ("tables", "functions")
_OF_A_TABLE = (*_OF_ANY_NAME, "columns", "views", "indexes")
_NEXT_KEY = re.compile(r"^(\) ENGINE=\w+) AUTO_INCREMENT=\d+", re.MULTILINE)

_LESSER_STAMP = """SELECT 1, CONCAT_WS(' ',
    (SELECT GROUP_CONCAT(CONCAT_WS(' ', QUOTE(column_name), column_type, column_key, extra, generation_expression)
        ORDER BY ordinal_position) FROM information_schema.columns WHERE {0}),
    (SELECT GROUP_CONCAT(view_definition) FROM information_schema.views WHERE {0}))"""

_CHANGES = """alter_table create_table drop_table rename_table create_view drop_view create_index drop_index create_db
    drop_db create_function drop_function create_sequence drop_sequence analyze grant revoke revoke_all"""
COUNTERS = f"SHOW GLOBAL STATUS WHERE Variable_name IN {tuple(f'Com_{name}' for name in _CHANGES.split())}"
# The server counts a statement when it starts, so a change that was under way is missed. No verdict rests on this.
_TRUSTED_SECONDS, _TRUSTED_PER_SECOND_SPENT = 2.0, 20


class Probe(NamedTuple):
    tables: tuple[TableKey, ...]
    commands: tuple[bytes, ...]  # one for each table's stamp
    others: frozenset[str]  # the names that only the full check can settle


class Version:
    """`Catalog.version`: what the engine itself needs to know about the moment at which a catalog was read."""

    def __init__(self, scope: Scope, search_path: tuple[str, ...], rows: SystemRows, dialect: Dialect) -> None:
        self.search_path = search_path
        self._scope = scope
        self._dialect = dialect
        self._digests = _digests(rows)
        self._tables: dict[str, list[TableKey]] = defaultdict(list)
        self._fixed: set[str] = set()
        self._stamps: dict[TableKey, object] = {}
        self._denied: set[TableKey] = set()  # the login may not see their CREATE statements
        self._probes: dict[frozenset[str], Probe] = {}
        self._counters: list[Row] | None = None
        self._trusted_until = 0.0

    def know(self, tables: Iterable[Table], builtins: Collection[str]) -> None:
        self._fixed.update(builtins)
        for table in tables:
            self._fixed.add(table.name) if table.system else self._tables[table.name.lower()].append(table.key)

    def trust(self, counters: list[Row], since: float) -> None:
        """The whole schema was read, starting at that time and at these counts of changes."""
        now = monotonic()
        self._counters = counters
        self._trusted_until = now + max(_TRUSTED_SECONDS, (now - since) * _TRUSTED_PER_SECOND_SPENT)

    def probe(self, names: frozenset[str]) -> Probe:
        if (probe := self._probes.get(names)) is None:
            lower = {name.lower() for name in names}
            tables = tuple(key for name in sorted(lower) for key in self._tables.get(name, ()))
            others = {name for name in lower if name not in self._tables and name not in self._fixed}
            others |= {name for name in lower if ("functions", name) in self._digests}
            if len(self._probes) >= _CACHED:
                self._probes.clear()
            commands = tuple(query(self._stamp_query(key).encode()) for key in tables)
            probe = self._probes[names] = Probe(tables, commands, frozenset(others))
        return probe

    def confirms(self, probe: Probe, results: Sequence[Result]) -> bool:
        """False where only `verify` can tell."""
        for key, result in zip(probe.tables, results, strict=False):
            if self._stamps.get(key, False) != _stamp(result):
                return False
        return not probe.others

    async def verify(self, connection: Connection, names: frozenset[str] | None, deadline: float) -> None:
        """Raises `StaleCatalog`."""
        if names is None:
            await self._verify_all(connection, deadline)
            return
        probe = self.probe(names)
        results = await connection.attempt([self._stamp_query(key) for key in probe.tables], deadline)
        stamps = dict(zip(probe.tables, map(_stamp, results), strict=True))
        doubted = {key.name for key, stamp in stamps.items() if self._stamps.get(key, False) != stamp}
        if wanted := doubted | probe.others:
            parts = _OF_A_TABLE if doubted else _OF_ANY_NAME
            spellings = wanted.union(
                *[(name.lower(), *[k.name for k in self._tables.get(name, ())]) for name in wanted]
            )
            found = _digests(await read_rows(connection, self._scope, parts, spellings, deadline))
            places = [(part, name.lower()) for part in parts for name in wanted]
            if any(found.get(place) != self._digests.get(place) for place in places):
                self._trusted_until = 0
                raise StaleCatalog
        for key, stamp in stamps.items():
            if stamp is not None:
                self._stamps[key] = stamp
            elif key not in self._denied:
                self._denied.add(key)
                self._probes.clear()

    async def _verify_all(self, connection: Connection, deadline: float) -> None:
        started = monotonic()
        (counters,) = await connection.query([COUNTERS], deadline)
        if counters != self._counters or started > self._trusted_until:
            if _digests(await read_rows(connection, self._scope, EVERY_PART, None, deadline)) != self._digests:
                raise StaleCatalog
            self.trust(counters, started)

    def _stamp_query(self, key: TableKey) -> str:
        if key not in self._denied:
            return f"SHOW CREATE TABLE {self._dialect.quoted(*key)}"
        schema, name = (
            one_of("table_schema", [key.schema], self._dialect),
            one_of("table_name", [key.name], self._dialect),
        )
        return _LESSER_STAMP.format(f"{schema} AND {name}")


def version_of(statement: Approved) -> Version:
    version = statement.catalog.version
    if not isinstance(version, Version):
        raise StaleCatalog
    return version


def _stamp(result: Result) -> str | None:
    if not result.rows:
        return None
    text = result.rows[0][1] or ""
    return _NEXT_KEY.sub(r"\1", text, 1) if "AUTO_INCREMENT=" in text else text


def _digests(rows: SystemRows) -> dict[tuple[str, str], int]:
    """For each part and name. An estimate counts as changed when it has about doubled or halved."""
    digests: dict[tuple[str, str], int] = defaultdict(int)
    for part, found in rows.items():
        for row in found:
            counted = (*row[:2], round(math.log(int(row[2] or 0) + 2) * 1.5)) if part == "sizes" else row
            digests[part, row[1].lower()] += hash(counted)
    return dict(digests)
