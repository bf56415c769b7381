"""A pack's statement, and the text that it has on one database."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from sqlglot import exp

from sqlward.catalog.model import Catalog
from sqlward.config.section import BadSetting, Location, nearest
from sqlward.errors import INVALID_CONFIG, Refusal
from sqlward.guard.statements import check_read
from sqlward.packs import portable
from sqlward.packs.model import Pack, Sql
from sqlward.sql.dialect import Dialect
from sqlward.sql.parse import read
from sqlward.stages import Statement

_FRAGMENT = re.compile(r"\{\{ *([A-Za-z_]\w*) *\}\}")
_DEEPEST_FRAGMENT = 8
_LONGEST = 1_000_000


@contextmanager
def blaming(location: Location) -> Iterator[None]:
    """A refusal as a fault of this place in the pack."""
    try:
        yield
    except Refusal as refusal:
        raise BadSetting(f"cannot be used ({refusal.code}): {refusal.message} {refusal.hint}", *location) from None


@dataclass(frozen=True, slots=True, eq=False)
class Spelling:
    sql: str
    tree: exp.Expr
    binds: tuple[str, ...]

    def given(self, values: Mapping[str, Any]) -> Statement:
        bound = {
            name: values[name] if name in values else values[name.removesuffix(portable.IS_NULL)] is None
            for name in self.binds
        }
        return Statement(self.sql, bound)


class PackSql:
    """Raises `BadSetting`."""

    def __init__(self, sql: Sql, pack: Pack, location: Location, names: Mapping[str, object]) -> None:
        self.location = location
        self._names = names
        self._texts: dict[str, str] = {engine: self._whole(text, pack) for engine, text in sql.items()}
        self._portable = None
        if "default" in sql and not pack.native:
            with blaming(location):
                self._portable = portable.parse(self._texts["default"])
        self._spellings: WeakKeyDictionary[Catalog, Spelling] = WeakKeyDictionary()

    def on(self, dialect: Dialect, catalog: Catalog) -> Spelling:
        if (spelling := self._spellings.get(catalog)) is None:
            spelling = self._spellings[catalog] = self.spell(dialect, catalog)
        return spelling

    def spell(self, dialect: Dialect, catalog: Catalog | None = None) -> Spelling:
        """It passes the guard's reading of its syntax here, with no need of the database. Raises `Refusal`."""
        sql = self._texts.get(dialect.title.lower()) or self._texts.get(dialect.sqlglot)
        if sql is None and self._portable:
            sql = portable.translate(self._portable, dialect.sqlglot, partial(_schema_off_path, catalog))
        if (sql := sql or self._texts.get("default")) is None:
            raise Refusal(INVALID_CONFIG, f"It has no SQL for {dialect.title}.", "Add one under `default`.")
        text = read(sql, dialect)
        binds = tuple(dict.fromkeys(lexeme.text[1:] for lexeme in text.lexemes if lexeme.kind == "bind"))
        for name in (bind.removesuffix(portable.IS_NULL) for bind in binds):
            if name not in self._names:
                near = nearest(name, self._names)
                hint = f"Did you mean :{near}?" if near else "Declare it under `parameters`."
                raise Refusal(INVALID_CONFIG, f"There is no parameter for :{name}.", hint)
        return Spelling(text.sql, check_read(text, binds).tree, binds)

    def _whole(self, text: str, pack: Pack) -> str:
        for _ in range(_DEEPEST_FRAGMENT):
            names = _FRAGMENT.findall(text)
            if missing := [name for name in names if name not in pack.fragments]:
                raise BadSetting(f"takes in {{{{{missing[0]}}}}}, which is not under `fragments`.", *self.location)
            if not names:
                return text
            if len(text) + sum(len(pack.fragments[name]) for name in names) > _LONGEST:
                break
            text = _FRAGMENT.sub(lambda found: f"{pack.fragments[found[1]]}\n", text)
        raise BadSetting("has fragments that take in themselves, or too many others.", *self.location)


def _schema_off_path(catalog: Catalog | None, name: str) -> str | None:
    """So that a pack finds its tables in a schema of their own, with no change to the search path."""
    if catalog is None:
        return None
    tables = catalog.tables.values()
    schemas = {table.schema for table in tables if table.name.lower() == name.lower()}
    return schemas.pop() if len(schemas) == 1 and schemas.isdisjoint(catalog.search_path) else None
