"""Finding a column by its name as it was typed, and the tables that foreign keys lead to."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlward.catalog.model import Catalog, Column, ForeignKey, Table, TableKey
from sqlward.errors import UNKNOWN_COLUMN, Refusal
from sqlward.intent.reading import plain
from sqlward.tools.params import choices_hint, shown

_KEY_SUFFIX = re.compile(r"(?<=.)(?:(?i:_(?:id|code|key|no|fk|uuid))|(?<=[a-z])(?:Id|ID))$")


@dataclass(frozen=True, eq=False, slots=True)
class Relation:
    """A foreign key, followed in either direction."""

    name: str
    other_names: tuple[str, ...]
    table: Table
    own_columns: tuple[str, ...]
    their_columns: tuple[str, ...]
    many: bool  # a row here can have several there
    shared: bool  # a row there can have several here


Path = tuple[Relation, ...]
ForeignKeys = dict[TableKey, dict[ForeignKey, None]]


class Field(NamedTuple):
    name: str
    column: Column
    path: Path = ()


def matching(name: str, names: Iterable[str]) -> str | None:
    """The one name that is meant, if there is one."""
    names = list(names)
    if name in names:
        return name
    for form in str.casefold, plain:
        if found := [each for each in names if form(each) == form(name)]:
            return found[0] if len(found) == 1 else None
    return None


def column_named(table: Table, name: str) -> Column:
    names = [column.name for column in table.columns]
    if column := table.column(matching(name, names) or ""):
        return column
    raise unknown_field(table.name, name, names)


def unknown_field(owner: str, name: str, choices: Iterable[str]) -> Refusal:
    return Refusal(UNKNOWN_COLUMN, f"{owner} has no field {shown(name)}.", choices_hint(name, choices))


def row_key(table: Table) -> tuple[str, ...]:
    """Columns that tell every row from every other, if there are any."""
    required = {column.name for column in table.columns if not column.nullable}
    return table.primary_key or next((key for key in _unique_keys(table) if required.issuperset(key)), ())


def relations_of(table: Table, catalog: Catalog, foreign_keys: ForeignKeys) -> Iterator[Relation]:
    parents = Counter(key.target for key in foreign_keys[table.key])
    for key in foreign_keys[table.key]:
        if (parent := catalog.tables.get(key.target)) and not parent.is_part:
            is_only = parents[key.target] == 1 and parent is not table
            names = [_stem(key, is_only), *key.columns[:1], *([parent.name, *_singulars(parent.name)] * is_only)]
            yield _relation(names, table, key.columns, parent, key.target_columns)
    for child in catalog.tables.values():
        keys = [key for key in foreign_keys[child.key] if key.target == table.key and not child.is_part]
        for key in keys:
            names = [f"{child.name}_by_{_stem(key, False)}"]
            if len(keys) == 1 and child is not table:
                names = [child.name, f"{child.name}s", *_singulars(child.name), *names]
            yield _relation(names, table, key.target_columns, child, key.columns)


def foreign_keys_of(catalog: Catalog) -> ForeignKeys:
    """A partitioned table also has those that are declared on its partitions."""
    keys = {name: dict.fromkeys(table.foreign_keys) for name, table in catalog.tables.items()}
    for table in catalog.tables.values():
        for parent in table.parents:
            if parent in keys and catalog.tables[parent].kind == "partitioned table":
                keys[parent] |= keys[table.key]
    return keys


def _relation(names: list[str], here: Table, own: tuple[str, ...], there: Table, theirs: tuple[str, ...]) -> Relation:
    many, shared = not _is_unique(there, theirs), not _is_unique(here, own)
    return Relation(names[0], tuple(names[1:]), there, own, theirs, many, shared)


def _stem(key: ForeignKey, is_only: bool) -> str:
    if len(key.columns) > 1 or key.columns[0].lower() == "id":
        return key.target.name if is_only else "_".join(key.columns)
    return _KEY_SUFFIX.sub("", key.columns[0])


def _singulars(name: str) -> list[str]:
    return [re.sub("ies$", "y", name), name.removesuffix("s"), name.removesuffix("es")]


def _unique_keys(table: Table) -> Iterator[tuple[str, ...]]:
    yield from filter(None, [table.primary_key])
    yield from (index.columns for index in table.indexes if index.unique and not index.predicate)


def _is_unique(table: Table, columns: Sequence[str]) -> bool:
    return any(set(key) <= set(columns) for key in _unique_keys(table))
