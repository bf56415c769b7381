"""How tables join: by their declared keys, and by the keys that their names imply."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from sqlward.catalog.model import Catalog, Column, Kind, Table, TableKey
from sqlward.catalog.naming import Naming
from sqlward.catalog.words import squashed, stem, terms, words

_KEY_WORD = re.compile("(?:id|key|code|no|num|number|uuid|sk|编号|编码|代码)$")
_TABLE_AFFIXES = frozenset({"t", "tb", "tbl", "tabl", "dim", "fact", "fct", "ref", "stg", "raw", "info", "master"})
_KEY_FAMILIES = {Kind.INTEGER: "number", Kind.DECIMAL: "number", Kind.FLOAT: "number", Kind.TEXT: "text"}
_MOST_VISITED = 2_000


class Link(NamedTuple):
    """Each row of `table` belongs to at most one of `target`."""

    table: TableKey
    columns: tuple[str, ...]
    target: TableKey
    target_columns: tuple[str, ...]
    inferred: bool = False

    def other(self, key: TableKey) -> TableKey:
        return self.target if key == self.table else self.table

    def condition(self, naming: Naming, table: str | None = None, target: str | None = None) -> str:
        """As SQL, with these aliases."""
        table, target = table or naming.table(self.table), target or naming.table(self.target)
        pairs = zip(self.columns, self.target_columns, strict=False)
        return " AND ".join(f"{table}.{naming.name(one)} = {target}.{naming.name(other)}" for one, other in pairs)

    def text(self, naming: Naming, table: str | None = None, target: str | None = None) -> str:
        return self.condition(naming, table, target) + (" (inferred)" if self.inferred else "")


def declared_keys(table: Table) -> list[tuple[str, ...]]:
    """The sets of columns that tell its rows apart."""
    unique = [index.columns for index in table.indexes if index.unique and not index.predicate]
    return [key for key in dict.fromkeys([table.primary_key, *unique]) if key and all(map(table.column, key))]


def implied_key(table: Table) -> str | None:
    """The column that names a row: the primary key, else `id`, `order_id` in `orders`, or `aid` first in `author`."""
    if table.primary_key:
        return table.primary_key[0] if len(table.primary_key) == 1 else None
    subject = _subject(table.name)
    for position, column in enumerate(table.columns):
        rest = _referred(column.name)
        if rest is None:
            continue
        if squashed(column.name) == "id" or (rest and rest in (subject, stem(squashed(table.name)))):
            return column.name
        if position == 0 and rest and len(terms(table.name)) == 1 and subject.startswith(rest):
            return column.name
    return next((column.name for column in table.columns[:1] if _referred(column.name) == ""), None)


def looks_like_key(name: str) -> bool:
    return _referred(name) is not None


@lru_cache(maxsize=65_536)
def _subject(table: str) -> str:
    """What one row of the table is."""
    name = table.removesuffix("表").removesuffix("信息")
    parts = [stem(word) for word in words(name)]
    return "".join([part for part in parts if part not in _TABLE_AFFIXES] or parts)


@lru_cache(maxsize=65_536)
def _referred(column: str) -> str | None:
    """What a key column's name says that it identifies; None for any other column."""
    parts = words(column)
    found = _KEY_WORD.search(parts[-1]) if parts else None
    if not found:
        return None
    return "".join(map(stem, filter(None, [*parts[:-1], parts[-1][: found.start()]])))


class Joins:
    def __init__(self, catalog: Catalog) -> None:
        self._links: dict[TableKey, list[Link]] = defaultdict(list)
        tables = {key: table for key, table in catalog.tables.items() if not table.is_part}
        for link in dict.fromkeys([*_declared(catalog, tables), *_inferred(tables)]):
            self._links[link.table].append(link)
            if link.target != link.table:
                self._links[link.target].append(link)
        self.neighbours = {
            key: list(dict.fromkeys(link.other(key) for link in links if link.table != link.target))
            for key, links in self._links.items()
        }

    def of(self, key: TableKey) -> list[Link]:
        return self._links.get(key, [])

    def between(self, one: TableKey, other: TableKey) -> list[Link]:
        one, other = sorted((one, other), key=lambda key: len(self.of(key)))
        return [link for link in self.of(one) if link.other(one) == other]

    def path(self, starts: Collection[TableKey], goals: Collection[TableKey], longest: int = 3) -> list[Link] | None:
        """The fewest joins from any of these tables to any of those, in order. Declared keys are tried first."""
        paths: dict[TableKey, list[Link]] = {key: [] for key in starts}
        frontier = list(starts)
        for _ in range(longest):
            reached = []
            for key in frontier:
                for link in self.of(key):
                    if (other := link.other(key)) in paths:
                        continue
                    if other in goals:
                        return [*paths[key], link]
                    if len(paths) < _MOST_VISITED:
                        paths[other] = [*paths[key], link]
                        reached.append(other)
            frontier = reached
        return None


_joins: WeakKeyDictionary[Catalog, Joins] = WeakKeyDictionary()


def joins_of(catalog: Catalog) -> Joins:
    if catalog not in _joins:
        _joins[catalog] = Joins(catalog)
    return _joins[catalog]


def _declared(catalog: Catalog, tables: Collection[TableKey]) -> Iterator[Link]:
    for table in catalog.tables.values():
        owner = table.parents[0] if table.is_part and table.parents else table.key  # a partition's keys are its table's
        for key in table.foreign_keys:
            if owner in tables and key.target in tables:
                yield Link(owner, key.columns, key.target, key.target_columns)


def _inferred(tables: dict[TableKey, Table]) -> Iterator[Link]:
    """`orders.customer_id` leads to the key of `customers`, or to the one table whose key has that very name."""
    by_subject: dict[tuple[str, str], list[tuple[Table, Column]]] = defaultdict(list)
    by_key_name: dict[tuple[str, str], list[tuple[Table, Column]]] = defaultdict(list)
    for table in tables.values():
        if (name := implied_key(table)) and (key := table.column(name)):
            by_subject[table.schema, _subject(table.name)].append((table, key))
            if _referred(name):
                by_key_name[table.schema, squashed(name)].append((table, key))

    def targets(table: Table, column: Column) -> Iterator[list[tuple[Table, Column]]]:
        if not _referred(column.name):
            if column.kind is Kind.INTEGER and not column.name.lower().endswith("s"):  # `customer`, but not `orders`
                yield by_subject.get((table.schema, _subject(column.name)), [])
            return
        # The last words decide: `billing_address_id` is an address, and `shop_orders` may hold a `shop_customer`.
        parts = words(column.name)
        whole, *endings = [_referred(" ".join(parts[at:])) or "" for at in range(len(parts))]
        yield by_subject.get((table.schema, whole), [])
        yield by_key_name.get((table.schema, squashed(column.name)), [])
        for subject in ["".join(terms(table.name)[:1]) + whole, *endings]:
            yield by_subject.get((table.schema, subject), [])

    for table in tables.values():
        declared = {name for foreign in table.foreign_keys for name in foreign.columns}
        for column in (column for column in table.columns if column.name not in declared):
            for target, key in next((found for found in targets(table, column) if len(found) == 1), ()):
                if target is not table and _can_join(column, key):
                    yield Link(table.key, (column.name,), target.key, (key.name,), inferred=True)


def _can_join(column: Column, key: Column) -> bool:
    families = {_KEY_FAMILIES.get(side.kind, side.kind) for side in (column, key)}
    endings = {found[0] for side in (column, key) if (found := _KEY_WORD.search(squashed(side.name)))}
    return (len(families) == 1 or Kind.OTHER in families) and len(endings) <= 1 and column.mask == key.mask
