"""What a demo is. Each is a module of this package with a `DEMO`, and may have a pack.yaml beside it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from sqlward.config.models import CallerConfig, RoleConfig
from sqlward.policy.callers import LOCAL, Caller

BATCH_ROWS = 5_000


class Batch(NamedTuple):
    """Rows for one table, all with the same keys. The rows that they refer to come in earlier batches."""

    table: str
    rows: Sequence[Mapping[str, Any]]  # plain Python values: each loader writes them in its engine's way


class Step(NamedTuple):
    """One call of the tour."""

    title: str
    tool: str
    arguments: Mapping[str, Any]
    caller: Caller | str = LOCAL  # or the name of one of the demo's callers
    refused: bool = False


@dataclass(frozen=True)
class Demo:
    schema: str  # a script that makes the tables, with PostgreSQL's types
    batches: Callable[[datetime, float], Iterator[Batch]]  # the same data for the same "now" and scale
    finish: str  # a script for after the rows: indexes, and figures derived from other tables
    roles: dict[str, RoleConfig]
    tour: Sequence[Step]
    question: str  # something to ask an assistant
    measure: tuple[str, int] | None = None  # the table that shows progress, and its rows at scale 1
    callers: Mapping[str, CallerConfig] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)  # more of the database's config
    for_postgres: str = ""  # a script for after `finish`
