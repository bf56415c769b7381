"""An engine-neutral picture of a database's schema at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple

from sqlward.config.models import MaskKind


class Kind(StrEnum):
    """A family of types whose values are read, compared and shown alike."""

    INTEGER = "integer"
    DECIMAL = "decimal"
    FLOAT = "float"
    BOOLEAN = "boolean"
    TEXT = "text"
    DATE = "date"
    TIME = "time"
    TIMESTAMP = "timestamp"
    TIMESTAMPTZ = "timestamptz"
    INTERVAL = "interval"
    UUID = "uuid"
    BINARY = "binary"
    JSON = "json"
    ARRAY = "array"
    OTHER = "other"


class TableKey(NamedTuple):
    schema: str
    name: str


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    type: str
    kind: Kind
    nullable: bool = True
    default: str | None = None
    comment: str | None = None
    enum_values: tuple[str, ...] = ()
    generated: str | None = None  # the expression that computes it
    groupable: bool = True  # False for a type with no equality, such as PostgreSQL's json
    caveat: str | None = None  # how a file's values were read, where that can change an answer; in `comment` too
    mask: MaskKind | None = None  # set only in a caller's own picture
    synonyms: tuple[str, ...] = ()  # likewise


@dataclass(frozen=True, slots=True)
class ForeignKey:
    columns: tuple[str, ...]
    target: TableKey
    target_columns: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Index:
    name: str
    columns: tuple[str, ...]  # a column's name, or the text of an expression
    unique: bool = False
    primary: bool = False
    method: str | None = None  # None for the engine's ordinary tree
    predicate: str | None = None


TableKind = Literal["table", "partitioned table", "view", "materialized view", "foreign table", "virtual table"]


@dataclass(frozen=True, slots=True)
class Table:
    schema: str
    name: str
    kind: TableKind
    columns: tuple[Column, ...]  # what `*` gives, in order
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    indexes: tuple[Index, ...] = ()  # unique constraints are here too
    checks: tuple[str, ...] = ()
    comment: str | None = None
    definition: str | None = None  # a view's query alone; a virtual table's module arguments
    parents: tuple[TableKey, ...] = ()  # what it is a partition, child or backing store of
    is_part: bool = False  # a partition or backing store, which overviews leave out
    partition_key: str | None = None
    pseudo_columns: tuple[str, ...] = ()  # readable by name but not in `*`, such as rowid
    row_estimate: int | None = None
    size_bytes: int | None = None
    system: bool = False
    granted: bool = True  # whether the login may read all its columns
    row_security: bool = False  # whether the engine's own row security is enabled on it
    caveat: str | None = None  # as a column's
    synonyms: tuple[str, ...] = ()  # set only in a caller's own picture

    @property
    def key(self) -> TableKey:
        return TableKey(self.schema, self.name)

    def column(self, name: str) -> Column | None:
        return next((column for column in self.columns if column.name == name), None)


@dataclass(frozen=True, slots=True)
class Routine:
    """One overload of a function or aggregate, or a user-defined operator or cast under its symbol or type name."""

    schema: str
    name: str
    origin: Literal["builtin", "extension", "user"]
    volatility: Literal["immutable", "stable", "volatile"]
    language: str = "internal"
    extension: str | None = None
    body: str | None = None  # source, for languages that have any
    defaults: str | None = None  # the expressions of its default arguments
    calls: tuple[str, ...] = ()  # the functions behind an aggregate, operator or cast
    own_search_path: bool = False  # its body's names may mean other tables than a caller's would


@dataclass(frozen=True, eq=False)
class Catalog:
    tables: Mapping[TableKey, Table]  # system tables too
    search_path: tuple[str, ...]  # the schemas in which a bare name is looked for, implicit ones included
    routines: Mapping[str, tuple[Routine, ...]] = field(default_factory=dict)
    types: frozenset[str] = frozenset()  # names of types, without the row types of tables
    version: object = None  # whatever the engine needs to tell that this picture is out of date
    name: str | None = None  # where SQL can name other catalogs, whose schemas are then `catalog.schema` here

    def label(self, key: TableKey) -> str:
        """The shortest name that means this table."""
        for schema in self.search_path:
            if (schema, key.name) in self.tables:
                return key.name if schema == key.schema else f"{key.schema}.{key.name}"
        return f"{key.schema}.{key.name}"
