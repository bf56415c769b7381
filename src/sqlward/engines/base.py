"""What sqlward needs from a database engine."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sqlward.catalog.model import Catalog, Table, TableKey
from sqlward.config.models import DatabaseConfig
from sqlward.results.model import Rows
from sqlward.sql.dialect import Dialect
from sqlward.stages import Admitted, Approved


class StaleCatalog(Exception):
    """The schema changed under a statement's verdict, so its rows or its error were discarded."""


@dataclass(frozen=True, slots=True)
class PlanStep:
    """One node of an engine's plan."""

    operation: str  # the engine's own word for it, with no name or value in it
    table: TableKey | None = None
    index: str | None = None
    full_scan: bool = False
    rows: float | None = None  # estimated rows that it gives
    children: tuple["PlanStep", ...] = ()


class Finding(NamedTuple):
    """Something that a DBA should know about a deployment."""

    level: Literal["info", "warning", "error"]
    message: str
    advice: str


class Engine(ABC):
    """One database. It connects on first use, and every failure leaves it as a `Refusal`."""

    dialect: Dialect

    def __init__(self, name: str, config: DatabaseConfig) -> None:
        self.name = name
        self.config = config
        self.catalog_seconds = max(
            config.limits.timeout_seconds, 30
        )  # a large schema must load under a short limit too

    @abstractmethod
    async def load_catalog(self) -> Catalog: ...

    @abstractmethod
    async def is_current(self, catalog: Catalog, names: frozenset[str] | None) -> bool:
        """Whether the tables and routines of these bare names (None: the whole schema) are as the catalog has them."""

    @abstractmethod
    async def run(self, admitted: Admitted) -> Rows:
        """Read one window of a result, then stop the statement. Raises `StaleCatalog`."""

    @abstractmethod
    def stream(self, admitted: Admitted) -> AsyncGenerator[Rows]:
        """Read up to the window's rows in batches (at least one), with whole cells. Raises `StaleCatalog` first."""

    @abstractmethod
    async def plan(self, statement: Approved) -> PlanStep:
        """How the engine would run the statement, without running it."""

    @abstractmethod
    async def statistics(self, tables: Sequence[Table]) -> dict[TableKey, dict[str, int | str]]:
        """Live figures, where the engine has them: rows, size_bytes, dead_rows, last_vacuum and last_analyze."""

    @abstractmethod
    async def review_login(self) -> list[Finding]:
        """What the login may do beyond reading."""

    @abstractmethod
    async def close(self) -> None: ...
