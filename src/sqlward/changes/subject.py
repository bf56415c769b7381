"""A table that one caller may change, and the statements that read and write its rows by key."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from sqlward.catalog.model import Column, Table, TableKey
from sqlward.changes.codes import NOT_REVERSIBLE
from sqlward.changes.images import Images, Row
from sqlward.engines.writing import Cascade, Step, WriteTraits
from sqlward.errors import FORBIDDEN, MASKED_COLUMN, Refusal
from sqlward.policy.access import Access
from sqlward.policy.callers import Caller
from sqlward.sql.dialect import Dialect
from sqlward.stages import Approved, Statement

_KEYS_AT_ONCE = 100  # a longer chain of OR is too deep for some parsers
_VALUES_AT_ONCE = 30_000

Mode = Literal["caller", "exact", "journal"]


class Binder:
    """Collects one statement's values, and gives a placeholder for each."""

    def __init__(self, dialect: Dialect) -> None:
        self._placeholder = dialect.placeholder
        self.values: list[Any] = []

    def __call__(self, value: Any) -> str:
        self.values.append(value)
        return self._placeholder.format(len(self.values))

    def step(self, sql: str, mode: Mode) -> Step:
        return Step(sql, self.values, mode)


class Subject:
    """`seen` is the table as the caller's rules show it, and `offered` as far as the target's fields go."""

    def __init__(
        self, access: Access, caller: Caller, key: TableKey, fields: Collection[str], traits: WriteTraits
    ) -> None:
        book = access.book
        self.access = access
        self.caller = caller
        self.traits = traits
        self.dialect = book.dialect
        self.table = book.catalog.tables[key]
        self.seen = access.visible.tables[key]
        self.offered = replace(self.seen, columns=tuple(c for c in self.seen.columns if c.name in fields))
        self.ward = book.ward(self.table)
        self.label = book.catalog.label(key)
        self.name = self.dialect.quoted(*key)
        if caller.role is not None and not book.writes(self.table):
            raise Refusal(FORBIDDEN, f"Your role may not change {self.label}.", self._writable_hint(), risk="high")
        self.stored = [column for column in self.table.columns if column.generated is None]
        self.layout = tuple((column.name, column.type) for column in self.stored)
        self.key = self._key()
        self.key_names = tuple(column.name for column in self.key)
        self.key_list = self._listed(self.key)

    def images(self, before: Sequence[Row], after: Sequence[Row]) -> Images:
        return Images(self.table.key, self.layout, self.key_names, before, after)

    def approve(self, statement: Statement) -> Approved:
        """Through the guard and the policy, as every read of the caller's goes."""
        return self.access.approve(statement, self.caller).approved

    def read_as_caller(self, keys: Sequence[Row]) -> Iterator[Step]:
        for some in _batches(keys, _KEYS_AT_ONCE):
            values: dict[str, Any] = {}

            def bind(value: Any, values: dict[str, Any] = values) -> str:
                values[name := f"key{len(values)}"] = value
                return f":{name}"

            sql = f"SELECT * FROM {self.name} WHERE {self._among(some, bind)} ORDER BY {self.key_list}"
            approved = self.approve(Statement(sql, values))
            yield Step(approved.sql, approved.values)

    def lock_images(self, keys: Sequence[Row]) -> Iterator[Step]:
        cells = ", ".join(self.traits.image(self.dialect.quoted(column.name), column) for column in self.stored)
        order = ", ".join(f"{self.name}.{self.dialect.quoted(name)}" for name in self.key_names)
        for some in _batches(keys, _KEYS_AT_ONCE):
            bind = Binder(self.dialect)
            sql = f"SELECT {cells} FROM {self.name} WHERE {self._among(some, bind)} ORDER BY {order}"
            yield bind.step(f"{sql} {self.traits.lock}", "exact")

    def find_children(self, cascade: Cascade, keys: Sequence[Row]) -> Iterator[Step]:
        quoted = self.dialect.quoted
        pairs = zip(cascade.target_columns, cascade.columns, strict=True)
        joined = " AND ".join(f"p.{quoted(theirs)} = c.{quoted(own)}" for theirs, own in pairs)
        for some in _batches(keys, _KEYS_AT_ONCE):
            bind = Binder(self.dialect)
            tables = f"{self.name} p JOIN {quoted(*cascade.child)} c ON {joined}"
            yield bind.step(f"SELECT 1 FROM {tables} WHERE {self._among(some, bind, 'p.')} LIMIT 1", "caller")

    def insert(self, values: Mapping[Column, Any]) -> Step:
        bind = Binder(self.dialect)
        sql = f"{self.traits.insert} {self.name} ({self._listed(list(values))})"
        sql += f" VALUES ({', '.join(map(bind, values.values()))})"
        return bind.step(f"{sql} RETURNING {self.key_list}" if self.traits.returning else sql, "caller")

    def update(self, keys: Sequence[Row], values: Mapping[Column, Any]) -> Iterator[Step]:
        for some in _batches(keys, _KEYS_AT_ONCE):
            bind = Binder(self.dialect)
            sets = ", ".join(f"{self.dialect.quoted(column.name)} = {bind(value)}" for column, value in values.items())
            yield bind.step(f"{self.traits.update} {self.name} SET {sets} WHERE {self._among(some, bind)}", "caller")

    def delete(self, keys: Sequence[Row]) -> Iterator[Step]:
        for some in _batches(keys, _KEYS_AT_ONCE):
            bind = Binder(self.dialect)
            yield bind.step(f"DELETE FROM {self.name} WHERE {self._among(some, bind)}", "caller")

    def reinsert(self, images: Sequence[Row]) -> Iterator[Step]:
        """Many rows in a statement, since they may refer to each other."""
        opening = f"{self.traits.insert} {self.name} ({self._listed(self.stored)}) {self.traits.overriding} VALUES "
        for some in _batches(images, _VALUES_AT_ONCE // len(self.stored)):
            bind = Binder(self.dialect)
            rows = [", ".join(self._restored(row, self.stored, bind)) for row in some]
            yield bind.step(opening + ", ".join(f"({row})" for row in rows), "exact")

    def restore(self, key: Row, image: Row, names: frozenset[str]) -> Step:
        bind = Binder(self.dialect)
        kept = {column: cell for column, cell in zip(self.stored, image, strict=True) if column.name in names}
        cells = zip(kept, self._restored(list(kept.values()), list(kept), bind), strict=True)
        sets = ", ".join(f"{self.dialect.quoted(column.name)} = {cell}" for column, cell in cells)
        return bind.step(f"{self.traits.update} {self.name} SET {sets} WHERE {self._among([key], bind)}", "exact")

    def _among(self, keys: Sequence[Row], bind: Callable[[Any], str], prefix: str = "") -> str:
        names = [prefix + self.dialect.quoted(name) for name in self.key_names]
        rows = [self._restored(key, self.key, bind) for key in keys]
        if len(names) == 1:
            return f"{names[0]} IN ({', '.join(cell for (cell,) in rows)})"
        return " OR ".join(f"({' AND '.join(map('{} = {}'.format, names, row, strict=True))})" for row in rows)

    def _restored(self, cells: Row, columns: Sequence[Column], bind: Callable[[Any], str]) -> list[str]:
        return [sql.format(bind(value)) for sql, value in map(self.traits.restored, cells, columns, strict=True)]

    def _listed(self, columns: Sequence[Column]) -> str:
        return ", ".join(self.dialect.quoted(column.name) for column in columns)

    def _key(self) -> list[Column]:
        if self.table.kind not in ("table", "partitioned table"):
            raise self.irreversible(f"it is a {self.table.kind}", "Change the table that holds its rows.")
        stored = {column.name: column for column in self.stored}
        keys = [key for key in _keys(self.table) if stored.keys() >= set(key)]
        if not keys:
            raise self.irreversible("it has no key", "Ask the database's administrator to add a primary key.")
        if usable := next((key for key in keys if self.ward.marked.isdisjoint(key)), None):
            return [stored[name] for name in usable]
        message = f"The key of {self.label} is masked or hidden for your role, so its rows cannot be changed."
        raise Refusal(MASKED_COLUMN, message, "Ask an administrator to show the key.")

    def irreversible(self, reason: str, hint: str = "Have a person make this change in the database.") -> Refusal:
        return Refusal(NOT_REVERSIBLE, f"A change to {self.label} could not be undone whole: {reason}.", hint)

    def _writable_hint(self) -> str:
        book = self.access.book
        names = [book.catalog.label(key) for key in self.access.visible.tables if book.writes(book.catalog.tables[key])]
        return (
            f"You may change: {', '.join(names[:30])}." if names else "Ask an administrator to list it under `write`."
        )


def _keys(table: Table) -> Iterator[tuple[str, ...]]:
    if table.primary_key:
        yield table.primary_key
    required = {column.name for column in table.columns if not column.nullable}
    for index in table.indexes:
        if index.unique and not index.predicate and required.issuperset(index.columns):
            yield index.columns


def _batches(rows: Sequence[Row], size: int) -> Iterator[Sequence[Row]]:
    return (rows[start : start + size] for start in range(0, len(rows), size))
