"""What a tool is, and what it is given."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from sqlward.config.models import Config, RoleConfig
from sqlward.policy.callers import Caller
from sqlward.results.answer import Answer
from sqlward.results.model import Rows
from sqlward.road import Database, Trace
from sqlward.stages import Statement
from sqlward.tools.confirm import Confirm as Confirm
from sqlward.tools.params import Param
from sqlward.tools.resources import Resource

if TYPE_CHECKING:
    from sqlward.state.store import Store
    from sqlward.tools.deployment import Deployment

Category = Literal["query", "schema", "analytics", "utility", "administrative"]


@dataclass(slots=True)
class Call:
    """One call of a tool."""

    caller: Caller
    trace: Trace
    deployment: Deployment = field(kw_only=True, default=None)  # type: ignore[assignment]
    wants_json: bool = False
    confirm: Confirm | None = None  # None where the front end cannot ask
    target: Database | None = None

    @property
    def config(self) -> Config:
        return self.deployment.config

    @property
    def store(self) -> Store:
        return self.deployment.store

    @property
    def database(self) -> Database:
        if self.target is None:
            raise RuntimeError("This tool is declared with uses_database=False.")
        return self.target

    def query(
        self,
        sql: str,
        values: Mapping[str, Any] | None = None,
        *,
        limit: int | None = None,
        offset: int = 0,
        timeout: float | None = None,
    ) -> Awaitable[Rows]:
        """Send a statement down the road as the caller. `values` are bound to its `:name` placeholders."""
        statement = Statement(sql, values or {})
        return self.database.query(self.caller, statement, self.trace, limit=limit, offset=offset, timeout=timeout)


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str  # `{dialect}` stands for the SQL dialects of the caller's databases
    category: Category  # an administrative tool is for admin callers alone
    run: Callable[..., Awaitable[Rows | Answer]]  # takes the Call, then each parameter by name
    params: tuple[Param, ...] = ()
    takes_sql: bool = False  # closed to a role with `sql: false`
    uses_database: bool = True
    listed: Callable[[Database, RoleConfig], bool] | None = None  # whether that role gets it on that database
    read_only: bool = True
    writes_if: Callable[[Database, RoleConfig], bool] | None = None  # where a read-only tool has a way to write
    destructive: bool = False
    idempotent: bool = True
    meta: Mapping[str, Any] | None = None  # MCP's `_meta` in the tool list
    resources: tuple[Resource, ...] = ()  # open to whoever has the tool, on the same databases


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """A tool as one caller sees it."""

    name: str
    description: str
    input_schema: dict[str, Any]
    category: Category
    read_only: bool
    destructive: bool
    idempotent: bool
    meta: Mapping[str, Any] | None = None
