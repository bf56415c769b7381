"""Reads the served schemas from each catalog's information_schema.

Trino has no counter of schema changes, so a table's version is its list of columns and, for a view, its text.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import NamedTuple

from sqlward.catalog.model import Catalog, Column, Table, TableKey
from sqlward.engines.failures import unavailable
from sqlward.engines.trino.address import Address
from sqlward.engines.trino.client import Client
from sqlward.engines.trino.dialect import TRINO
from sqlward.engines.trino.values import kind_of
from sqlward.errors import TIMEOUT, Refusal
from sqlward.sql.dialect import text_literal

_log = logging.getLogger("sqlward")
_SYSTEM = "information_schema"
_QUICK_SECONDS = 2.0  # a listing that takes longer is trusted for a while
_REST_FACTOR = 30


class Shape(NamedTuple):
    columns: tuple[tuple[str, str, bool, str | None], ...]  # name, type, whether nullable, comment
    definition: str | None


Listing = Mapping[TableKey, Shape]


@dataclass(slots=True)
class Version:
    catalogs: list[str]
    shapes: Listing
    trusted_until: float  # for the schema as a whole; each statement's own tables are always checked


def _among(column: str, values: Collection[str]) -> str:
    return f"{column} IN ({', '.join(map(text_literal, sorted(values)))})"


class Schemas:
    def __init__(self, database: str, address: Address, client: Client) -> None:
        self._database = database
        self._address = address
        self._client = client

    async def load(self, deadline: float) -> Catalog:
        address, started = self._address, monotonic()
        catalogs, shapes = await self._everything(deadline)
        version = Version(catalogs, shapes, _trusted_until(started))
        comments = await self._comments(catalogs, deadline)
        tables = {key: _table(key, shape, comments.get(key)) for key, shape in shapes.items()}
        return Catalog(tables, (address.schema,) if address.schema else (), version=version, name=address.catalog)

    async def is_current(self, catalog: Catalog, names: frozenset[str] | None, deadline: float) -> bool:
        version, started = catalog.version, monotonic()
        assert isinstance(version, Version)
        if names is None:
            if started < version.trusted_until:
                return True
            catalogs, shapes = await self._everything(deadline)
            version.trusted_until = _trusted_until(started)
            return (catalogs, shapes) == (version.catalogs, version.shapes)
        known = {key: shape for key, shape in version.shapes.items() if key.name in names}
        wanted = {name for name in names if name.strip() and name == name.lower()}
        wanted |= {key.name for key in known}
        return not wanted or await self._list(version.catalogs, wanted, deadline) == known

    async def _everything(self, deadline: float) -> tuple[list[str], Listing]:
        address = self._address
        present = [name for (name,) in await self._client.rows("SHOW CATALOGS", deadline)]
        if address.catalog not in present:
            raise unavailable(self._database, "it has no catalog of that name for this user", "Check the URL.")
        catalogs = [name for name in present if (address.serves(name) or name == address.catalog) and "." not in name]

        async def listed(name: str) -> Listing | None:
            try:
                return await self._list([name], None, deadline)
            except Refusal as refusal:
                if name == address.catalog or refusal.code == TIMEOUT:
                    raise
                _log.warning("Catalog %s of database %s is left out: %s", name, self._database, refusal.message)
                return None

        listings = dict(zip(catalogs, await asyncio.gather(*map(listed, catalogs)), strict=True))
        shapes = {key: shape for listing in listings.values() for key, shape in (listing or {}).items()}
        return [name for name, listing in listings.items() if listing is not None], shapes

    async def _list(self, catalogs: list[str], names: Collection[str] | None, deadline: float) -> Listing:
        parts = []
        for catalog in catalogs:
            start = f"SELECT {text_literal(catalog)}, table_schema, table_name"
            home = f"{TRINO.quoted(catalog)}.{_SYSTEM}"
            where = f"WHERE {self._in_schemas(catalog, 'table_schema')}"
            where += f" AND {_among('table_name', names)}" if names else ""
            parts += [
                f"{start}, ordinal_position, column_name, data_type, is_nullable, comment FROM {home}.columns {where}",
                f"{start}, 0, '', view_definition, '', '' FROM {home}.views {where}",
            ]
        columns, definitions = defaultdict(list), {}
        rows = await self._client.rows(" UNION ALL ".join(parts), deadline)
        for catalog, schema, table, place, name, type_name, nullable, comment in sorted(rows, key=lambda row: row[:4]):
            if (key := self._key(catalog, schema, table)) and place:
                columns[key].append((name, type_name, nullable == "YES", comment))
            elif key:
                definitions[key] = type_name or ""
        return {key: Shape(tuple(found), definitions.get(key)) for key, found in columns.items()}

    async def _comments(self, catalogs: list[str], deadline: float) -> dict[TableKey | None, str]:
        """They are a help, so a connector that cannot give them is no reason to fail."""
        sql = " UNION ALL ".join(
            "SELECT catalog_name, schema_name, table_name, comment FROM system.metadata.table_comments "
            f"WHERE catalog_name = {text_literal(catalog)} AND {self._in_schemas(catalog, 'schema_name')}"
            for catalog in catalogs
        )
        with suppress(Refusal):
            rows = await self._client.rows(sql, min(deadline, monotonic() + 10))
            return {self._key(*name): comment for *name, comment in rows if comment}
        return {}

    def _in_schemas(self, catalog: str, column: str) -> str:
        """Exact names spare the connector from listing its other schemas."""
        patterns = [schema for name, schema in self._address.patterns if self._address.matches(catalog, name)]
        if any(letter in pattern for pattern in patterns for letter in "*?["):
            return "true"
        return _among(column, [*patterns, _SYSTEM])

    def _key(self, catalog: str, schema: str, table: str) -> TableKey | None:
        is_own = catalog == self._address.catalog
        if "." in schema or not (is_own if schema == _SYSTEM else self._address.serves(catalog, schema)):
            return None
        return TableKey(schema if is_own else f"{catalog}.{schema}", table)


def _trusted_until(started: float) -> float:
    seconds = monotonic() - started
    return monotonic() + seconds * _REST_FACTOR if seconds > _QUICK_SECONDS else 0.0


def _table(key: TableKey, shape: Shape, comment: str | None) -> Table:
    columns = tuple(
        Column(name, type_name, kind_of(type_name), nullable, comment=remark or None)
        for name, type_name, nullable, remark in shape.columns
    )
    is_view = shape.definition is not None
    definition = (shape.definition or "").strip() or None
    return Table(
        *key,
        "view" if is_view else "table",
        columns,
        comment=comment,
        definition=definition,
        system=key.schema == _SYSTEM,
    )
