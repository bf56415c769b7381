"""What an engine adds if it can write. The logic is in `changes`, which alone makes a `Step`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from sqlward.catalog.model import Column, Table, TableKey
from sqlward.results.model import Cell, ResultColumn
from sqlward.stages import Approved

Operation = Literal["insert", "update", "delete"]
Constraint = Literal["unique", "foreign key", "not null", "check", "value"]

MOST_BYTES = 16 * 1024 * 1024  # of the rows that one `run` gives; more is refused as too large


class Step(NamedTuple):
    """One statement of a write transaction, with the engine's own placeholders, each used once and in order.

    - `caller`: run as a read of this caller's would be.
    - `exact`: it reads or restores images, which must not depend on a time zone or any like setting.
    - `journal`: run as the login itself, whatever database role the caller has.
    """

    sql: str
    values: Sequence[Any] = ()
    mode: Literal["caller", "exact", "journal"] = "caller"


class Outcome(NamedTuple):
    rows: Sequence[Sequence[Cell]]
    matched: int  # rows, by an INSERT, UPDATE or DELETE
    columns: Sequence[ResultColumn] = ()  # of a `caller` step
    generated_key: int | None = None  # needed only where there is no RETURNING


class Violation(Exception):
    """The database refused a row. Its message may quote what the caller must not see."""

    def __init__(self, constraint: Constraint, message: str) -> None:
        super().__init__(constraint)
        self.constraint = constraint
        self.message = message


class Obstacle(NamedTuple):
    """Something that the database does on a write, and that no image could undo."""

    what: str  # such as "a trigger"; with no name in it
    operations: frozenset[Operation]
    columns: frozenset[str] = frozenset()  # for an update: only of these; default: of any


class Cascade(NamedTuple):
    """A foreign key to the table, by which deleting a row or updating its `target_columns` changes other rows."""

    child: TableKey
    columns: tuple[str, ...]
    target_columns: tuple[str, ...]
    operations: frozenset[Operation]
    readable: bool = True  # whether this transaction would see every row of the child


class SideEffects(NamedTuple):
    obstacles: Sequence[Obstacle] = ()
    cascades: Sequence[Cascade] = ()
    self_updating: frozenset[str] = frozenset()  # columns that change with every update, unless it sets them


@dataclass(frozen=True, kw_only=True)
class WriteTraits:
    # From a column's SQL, an expression whose cell is equal for equal stored values, and loses nothing of them.
    image: Callable[[str, Column], str] = lambda sql, column: sql
    # From such a cell, or that of a key as a read gives it: SQL with one `{}` for a placeholder, and its value.
    restored: Callable[[Cell, Column], tuple[str, Any]] = lambda cell, column: ("{}", cell)
    lock: str = "FOR UPDATE"
    insert: str = "INSERT INTO"
    update: str = "UPDATE"
    overriding: str = ""  # stands before VALUES, so that a restored row keeps its generated key
    returning: bool = True
    types_are_loose: bool = False  # a column holds whatever it is given, and a date is just text
    short_text: str = "text"  # the types of the journal's columns: up to 255 characters, compared exactly
    long_text: str = "text"
    table_options: str = ""


class WriteTransaction(ABC):
    """Each statement sees all that was committed before it. Savepoints and the journal's DDL come as steps."""

    @abstractmethod
    async def run(self, steps: Sequence[Step]) -> list[Outcome]:
        """Run them in order, up to the first failure: a `Violation`, or else a `Refusal`."""

    @abstractmethod
    async def side_effects(self, table: Table) -> SideEffects:
        """As the database has them now, those of the table's partitions included."""

    @abstractmethod
    async def commit(self) -> None:
        """Raises `StaleCatalog`, `Violation` or `Refusal`."""


class Writable(ABC):
    """The second base class of an engine that writes."""

    write_traits: WriteTraits

    @abstractmethod
    def transaction(self, basis: Approved | None, timeout: float) -> AbstractAsyncContextManager[WriteTransaction]:
        """Rolled back unless committed, with constraints checked as early as can be and values never cut to fit.

        `basis` is a read of the table to be changed (None: only the journal is touched). Its session is put in force,
        and `StaleCatalog` is raised if its names are no longer as its catalog has them.
        """
