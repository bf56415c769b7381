"""Tells whether a catalog is still true, at almost no cost while nobody writes.

A stamp is made of the transaction ids on the system rows that describe something, so any change to it gives another.
Functions are qualified wherever one in a user's schema could be a closer match.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from psycopg.pq.abc import PGresult

from sqlward.catalog.model import Kind, TableKey
from sqlward.engines.base import StaleCatalog
from sqlward.engines.postgres.values import array_text, encode_text
from sqlward.engines.postgres.wire import Command
from sqlward.results.model import ResultColumn

FIRST_USER_OID = 16384
_CACHED = 1024

# While this stays the same, no transaction has ended. A standby's leaves out those under way, so it proves nothing.
SNAPSHOT = "CASE WHEN NOT pg_catalog.pg_is_in_recovery() THEN pg_catalog.pg_current_snapshot()::text END"

_XMINS = "pg_catalog.sum(x.xmin::text::int8)"
_STAMP = "pg_catalog.sum(pg_catalog.hashtextextended(stamp, 0))"
_STAMPED = f"""
SELECT c.relname AS name, pg_catalog.concat_ws(' ', c.oid, c.xmin,
    (SELECT x.xmin FROM pg_catalog.pg_namespace x WHERE x.oid = c.relnamespace),
    pg_catalog.has_schema_privilege(session_user, c.relnamespace, 'USAGE'),
    (SELECT {_XMINS} FROM pg_catalog.pg_attribute x WHERE x.attrelid = c.oid AND x.attnum > 0),
    (SELECT {_XMINS} FROM pg_catalog.pg_rewrite x WHERE c.relkind IN ('v', 'm') AND x.ev_class = c.oid),
    (SELECT {_XMINS} FROM pg_catalog.pg_index x WHERE c.relhasindex AND x.indrelid = c.oid),
    (SELECT {_XMINS} FROM pg_catalog.pg_inherits x WHERE x.inhrelid = c.oid),
    (SELECT {_XMINS} FROM pg_catalog.pg_inherits x WHERE c.relhassubclass AND x.inhparent = c.oid)) AS stamp
FROM pg_catalog.pg_class c WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't'
UNION ALL SELECT x.proname, x.xmin::text FROM pg_catalog.pg_proc x WHERE x.oid >= {FIRST_USER_OID}
UNION ALL SELECT x.oprname, x.xmin::text FROM pg_catalog.pg_operator x WHERE x.oid >= {FIRST_USER_OID}
UNION ALL SELECT t.typname, x.xmin::text FROM pg_catalog.pg_cast x JOIN pg_catalog.pg_type t ON t.oid = x.casttarget
    WHERE x.oid >= {FIRST_USER_OID}"""

STAMPS_BY_NAME = f"SELECT name, {_STAMP} FROM ({_STAMPED}) s GROUP BY name"
SNAPSHOT_PROBE = Command(f"SELECT {SNAPSHOT}".encode(), name=b"sqlward_snapshot")
# The subquery hides the names from the planner, which then keeps one plan; OFFSET 0 makes that plan use the indexes.
NAMES_PROBE = Command(
    f"""SELECT {SNAPSHOT}, coalesce({_STAMP}, 0) FROM pg_catalog.unnest((SELECT $1::name[])) wanted,
    LATERAL (SELECT stamp FROM ({_STAMPED}) s WHERE name = wanted OFFSET 0) s""".encode(),
    name=b"sqlward_names",
)

_LASTING = "NOT IN (SELECT oid FROM pg_catalog.pg_class WHERE relpersistence = 't')"
_WATCHED = {
    "pg_class": "relpersistence <> 't'",
    "pg_attribute": f"attrelid >= {FIRST_USER_OID} AND attnum > 0 AND attrelid {_LASTING}",
    "pg_attrdef": f"adrelid {_LASTING}",
    "pg_constraint": f"conrelid {_LASTING}",
    "pg_index": f"indrelid {_LASTING}",
    "pg_inherits": f"inhrelid {_LASTING}",
    "pg_rewrite": f"ev_class {_LASTING}",
    "pg_namespace": "nspname !~ '^pg_(toast_)?temp_'",
    "pg_type": f"oid >= {FIRST_USER_OID} AND typrelid = 0 AND typelem = 0",
    "pg_description": f"objoid >= {FIRST_USER_OID}",
    "pg_proc": f"oid >= {FIRST_USER_OID}",
    "pg_operator": f"oid >= {FIRST_USER_OID}",
    "pg_cast": f"oid >= {FIRST_USER_OID}",
    "pg_enum": "true",
    "pg_auth_members": "true",
}
_PARTS = [f"(SELECT {_XMINS} FROM pg_catalog.{table} x WHERE {rows})" for table, rows in _WATCHED.items()]
# ANALYZE leaves transaction ids alone. An estimate counts as changed when it has about doubled or halved.
_PARTS.append(f"""(SELECT pg_catalog.sum(pg_catalog.round(pg_catalog.ln(reltuples::float8 + 2) * 1.5))
    FROM pg_catalog.pg_class WHERE oid >= {FIRST_USER_OID} AND relkind IN ('r', 'm') AND relpersistence <> 't')""")
WHOLE_PROBE = Command(
    f"SELECT {SNAPSHOT}, pg_catalog.hashtextextended(pg_catalog.concat_ws(' ', {', '.join(_PARTS)}), 0)".encode()
)


class Type(NamedTuple):
    name: str
    kind: Kind
    element: Kind | None
    groupable: bool
    enum_values: tuple[str, ...]


class Probe(NamedTuple):
    command: Command
    names: frozenset[str] | None
    expected: bytes  # the stamp; for `SNAPSHOT_PROBE`, the snapshot at which the names were last verified


@dataclass(slots=True, eq=False)
class Version:
    """`Catalog.version`: what the engine itself needs to know about the moment at which a catalog was read."""

    search_path: str
    stamps: dict[str, int]
    whole_stamp: bytes
    oids: dict[TableKey, int]
    types: dict[int, Type]
    snapshot: bytes | None  # the latest seen
    _verified: set[frozenset[str] | None] = field(default_factory=lambda: {None})  # at that snapshot
    _quiet: bool = True  # whether the last two probes saw the same one
    _probes: dict[frozenset[str] | None, Probe] = field(default_factory=dict)
    _columns: dict[tuple[object, ...], tuple[ResultColumn, ...]] = field(default_factory=dict)

    def distrust(self, names: list[str]) -> None:
        """Make every probe of these names, or of the whole schema, fail."""
        self.stamps |= dict.fromkeys(names, 1)
        self.whole_stamp = b""
        self._verified.clear()

    def probe(self, names: frozenset[str] | None) -> Probe:
        """The cheapest probe that is likely to settle the matter."""
        cheap_first = self._quiet or names is None
        if cheap_first and self.snapshot and (names in self._verified or None in self._verified):
            return Probe(SNAPSHOT_PROBE, names, self.snapshot)
        return self.full_probe(names)

    def full_probe(self, names: frozenset[str] | None) -> Probe:
        if names is None:
            return Probe(WHOLE_PROBE, None, self.whole_stamp)
        if (probe := self._probes.get(names)) is None:
            # The server keeps 63 bytes of a name, and so finds a table by any longer one that starts the same.
            kept = {encode_text(name)[:63].decode(errors="ignore") for name in names}
            command = NAMES_PROBE._replace(values=[array_text(kept).encode()])
            if len(self._probes) >= _CACHED:
                self._probes.clear()
            probe = self._probes[names] = Probe(command, names, b"%d" % sum(self.stamps.get(n, 0) for n in kept))
        return probe

    def confirms(self, probe: Probe, result: PGresult) -> bool:
        """False where only a full probe can tell. Raises `StaleCatalog`."""
        snapshot = result.get_value(0, 0)
        self._quiet = snapshot == self.snapshot
        if not self._quiet:
            self.snapshot, self._verified = snapshot, set()
        if probe.command is SNAPSHOT_PROBE:
            return snapshot == probe.expected
        if result.get_value(0, 1) != probe.expected:
            raise StaleCatalog
        if len(self._verified) >= _CACHED:
            self._verified.clear()
        self._verified.add(probe.names)
        return True

    def columns(self, result: PGresult) -> tuple[ResultColumn, ...]:
        positions = range(result.nfields)
        key = (*map(result.fname, positions), *map(result.ftype, positions))
        if (columns := self._columns.get(key)) is None:
            if len(self._columns) >= _CACHED:
                self._columns.clear()
            columns = self._columns[key] = tuple(self._column(result, position) for position in positions)
        return columns

    def _column(self, result: PGresult, position: int) -> ResultColumn:
        if (known := self.types.get(result.ftype(position))) is None:
            raise StaleCatalog
        return ResultColumn((result.fname(position) or b"").decode(), known.name, known.kind, known.element)
