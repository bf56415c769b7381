"""What a role's rules come to for one table, and the subquery that stands in for it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeGuard

from sqlward.catalog.model import Kind, Table, TableKey
from sqlward.config.models import MaskKind
from sqlward.errors import Refusal
from sqlward.sql.dialect import Dialect
from sqlward.sql.template import Bind, Copy, Piece, Pieces

HASH_KEY = Bind("server", "hash_key")


@dataclass(slots=True)
class Grounds:
    """What a verdict rests on."""

    names: set[str] = field(default_factory=set)  # of tables and routines
    secured: set[TableKey] = field(default_factory=set)  # tables left to the engine's own row security
    beyond_builtins: bool = False  # a function is called that could be redefined

    def add(self, other: Grounds) -> None:
        self.names |= other.names
        self.secured |= other.secured
        self.beyond_builtins |= other.beyond_builtins


@dataclass(eq=False)
class Ward:
    table: Table
    masks: dict[str, MaskKind] = field(default_factory=dict)
    hidden: set[str] = field(default_factory=set)
    by_role: set[str] = field(default_factory=set)  # the columns masked or hidden for more than their names
    unmasked: set[str] = field(default_factory=set)  # those whose names do not count against them
    conditions: list[Pieces] = field(default_factory=list)
    body: Pieces | None = None  # a view's own query with the rules inside, to be read in its place
    replaced: Mapping[str, str] = field(default_factory=dict)
    computed: set[str] = field(default_factory=set)  # columns whose reading can raise an error
    can_fail: bool = False  # whether finding its rows can
    reads_ruled: bool = False  # a view whose definition names something that the role may not see
    grounds: Grounds = field(default_factory=Grounds)
    refusal: Refusal | None = None

    @property
    def marked(self) -> set[str]:
        return self.masks.keys() | self.hidden

    @property
    def filters(self) -> bool:
        return bool(self.conditions or self.body)

    @property
    def limits_rows(self) -> bool:
        return self.filters or bool(self.grounds.secured)

    def mask(self, column: str, kind: MaskKind) -> None:
        self.masks[column] = kind if self.masks.get(column, kind) == kind else "redact"

    def seen(self, with_hidden: bool = False) -> Table:
        """The table with its masks noted and its hidden columns gone."""
        if not self.marked:
            return self.table
        columns = [
            replace(column, mask=kind, kind=Kind.TEXT, default=None, generated=None, enum_values=(), groupable=True)
            if (kind := "redact" if column.name in self.hidden else self.masks.get(column.name))
            else column
            for column in self.table.columns
            if with_hidden or column.name not in self.hidden
        ]
        return replace(self.table, columns=tuple(columns))


def stand_in(
    ward: Ward,
    dialect: Dialect,
    columns: Collection[str] | None,
    *,
    masked: bool,
    around: tuple[Sequence[Piece | Copy], Sequence[Piece | Copy]] = ((), ()),
    comparisons: Sequence[Sequence[Piece | Copy]] = (),
    fenced: bool = False,
) -> list[Piece | Copy]:
    """A subquery with these columns (None: all) of the rows that the rules let through.

    `around` holds what the statement put before and after the table's name, such as ONLY and TABLESAMPLE.
    """
    table = ward.table
    row = dialect.quoted(table.name)
    names = [column.name for column in table.columns] if columns is None else list(columns)
    items = [_item(ward, name, dialect, masked) for name in names if not (masked and name in ward.hidden)]
    origin: Pieces = [dialect.quoted(*table.key)]
    if ward.body:
        listed = ", ".join(dialect.quoted(column.name) for column in table.columns)
        origin = [f"(WITH {row} ({listed}) AS (", *ward.body, f") SELECT * FROM {row})"]
    tests = [*[on_row(condition, row, dialect) for condition in ward.conditions], *comparisons]
    return [
        "(SELECT ",
        *(joined(", ", items) or ["NULL AS no_column"]),
        " FROM ",
        *around[0],
        " ",
        *origin,
        f" AS {row} ",
        *around[1],
        *([" WHERE (", *joined(") AND (", tests), ")"] if tests else []),
        f" {dialect.fence})" if fenced else ")",
    ]


def _item(ward: Ward, name: str, dialect: Dialect, masked: bool) -> list[Piece]:
    value = ward.replaced.get(name) or dialect.quoted(ward.table.name, name)
    alias = f" AS {dialect.quoted(name)}"
    if not masked or name not in ward.masks:
        return [value + alias]
    first, *rest = [part.replace("{value}", value) for part in dialect.masks[ward.masks[name]].split("{key}")]
    return [first, *[piece for part in rest for piece in (HASH_KEY, part)], alias]


def on_row(condition: Pieces, row: str, dialect: Dialect) -> list[Piece]:
    return [f"{row}.{dialect.quoted(piece.name)}" if is_column(piece) else piece for piece in condition]


def is_column(piece: Piece) -> TypeGuard[Bind]:
    return isinstance(piece, Bind) and piece.owner == "row"


def columns_of(condition: Pieces) -> set[str]:
    return {piece.name for piece in condition if is_column(piece)}


def joined(separator: str, parts: Sequence[Sequence[Piece | Copy]]) -> list[Piece | Copy]:
    return [piece for part in parts for piece in (separator, *part)][1:]
