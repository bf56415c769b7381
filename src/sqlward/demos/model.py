"""What a demo is. Each is a module of this package with a `DEMO`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlward.config.models import RoleConfig
from sqlward.policy.callers import LOCAL, Caller


class Batch(NamedTuple):
    """Rows for one table, all with the same keys. The rows that they refer to come in earlier batches."""

    table: str
    rows: Sequence[Mapping[str, Any]]  # plain Python values: each loader writes them in its engine's way


class Step(NamedTuple):
    """One call of the tour."""

    title: str
    tool: str
    arguments: Mapping[str, Any]
    caller: Caller = LOCAL
    refused: bool = False


@dataclass(frozen=True)
class Demo:
    schema: str  # a script that makes the tables
    batches: Callable[[datetime], Iterator[Batch]]  # the same data for the same "now"
    finish: str  # a script for after the rows: indexes, and figures derived from other tables
    roles: dict[str, RoleConfig]
    tour: Sequence[Step]
    question: str  # something to ask an assistant
