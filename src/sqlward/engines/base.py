"""What sqlward needs from a database engine."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from sqlward.catalog.model import Catalog, Table, TableKey
from sqlward.config.models import DatabaseConfig
from sqlward.errors import DATABASE_UNAVAILABLE, Refusal
from sqlward.results.model import Rows
from sqlward.sql.dialect import Dialect
from sqlward.stages import Admitted, Approved


class StaleCatalog(Exception):
    """The schema changed under a statement's verdict, so its rows or its error were discarded."""


Flow = Literal["streams", "waits", "keeps", "limits", "loops", "joins"]
"""How a step takes rows from its children.

streams: as they come. waits: all of them, before it gives any (a sort, an aggregate). keeps: once, however often it
is run. limits: only until it has given `rows`. loops: a join that runs each child once for each row of those before
it. joins: a join that runs each child once.
"""


@dataclass(frozen=True, slots=True)
class PlanStep:
    """One node of an engine's plan."""

    operation: str  # the engine's own word for it, with no name or value in it
    table: TableKey | None = None
    index: str | None = None
    full_scan: bool = False  # it goes through the whole table, or the whole of an index
    rows: float | None = None  # estimated rows that one run of it gives, after its filter
    children: tuple[PlanStep, ...] = ()
    flow: Flow = "streams"
    filtered: bool = False  # a condition drops some of the rows that it reads
    correlated: bool = False  # it is run again for each row that its parent handles


class Size(NamedTuple):
    rows: float
    analysed: bool = False  # whether plans estimate its filters from statistics of its values


class HeavyStatement(NamedTuple):
    """From the database's own statistics. Its text has no values."""

    sql: str
    calls: int
    seconds: float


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

    async def run_together(self, statements: Sequence[Admitted]) -> list[Rows]:
        """Read several results as of one moment. Raises `StaleCatalog`.

        An engine with snapshots does better than this, which reads the earlier results again to see that they held.
        """
        for _ in range(3):
            results = [await self.run(admitted) for admitted in statements]
            again = [await self.run(admitted) for admitted in statements[:-1]]
            if all(
                sorted(map(repr, a.rows)) == sorted(map(repr, b.rows)) for a, b in zip(results, again, strict=False)
            ):
                return results
        raise Refusal(DATABASE_UNAVAILABLE, "The data changed while it was read.", "Retry in a moment.", retry_after=1)

    @abstractmethod
    def stream(self, admitted: Admitted) -> AsyncGenerator[Rows]:
        """Read up to the window's rows in batches (at least one), with whole cells. Raises `StaleCatalog` first."""

    @abstractmethod
    async def plan(self, statement: Approved) -> PlanStep:
        """How the engine would run the statement, without running it."""

    async def sizes(self, tables: Sequence[Table]) -> dict[TableKey, Size]:
        """How large these tables are now, found without reading them. One that cannot be judged is left out."""
        return {table.key: Size(table.row_estimate) for table in tables if table.row_estimate is not None}

    async def checkup(self) -> dict[str, Any]:
        """For an administrator, by topic: connections, long transactions, cache hits, unused and invalid indexes."""
        return {}

    async def heavy_statements(self) -> list[HeavyStatement]:
        """The reads by any client that have taken the most time, where the database keeps count."""
        return []

    async def index_gain(self, create_index: str, query: str) -> tuple[float, float] | None:
        """The planner's cost of a query without and with an index that is only imagined, where it can tell."""
        return None

    @abstractmethod
    async def statistics(self, tables: Sequence[Table]) -> dict[TableKey, dict[str, int | str]]:
        """Live figures, where the engine has them: rows, size_bytes, dead_rows, last_vacuum and last_analyze."""

    @abstractmethod
    async def review_login(self) -> list[Finding]:
        """What the login may do beyond reading."""

    @abstractmethod
    async def close(self) -> None: ...
