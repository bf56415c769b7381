"""What the stages of the road hand to each other. Each type is made by one stage alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlward.catalog.model import Catalog, TableKey
from sqlward.results.model import Window


@dataclass(slots=True)
class Statement:
    """Made by a tool: SQL in the database's dialect, and values for its `:name` placeholders."""

    sql: str
    values: Mapping[str, Any] = field(default_factory=dict)


class Session(NamedTuple):
    """What the engine sets for one transaction, so that its own row security applies."""

    settings: tuple[tuple[str, str], ...]
    db_role: str | None
    secured: tuple[TableKey, ...]  # tables on which row security must turn out to be in force
    enforced: bool = True  # False where only a tool asks for the settings, and no role relies on them


@dataclass(slots=True)
class Approved:
    """Made by the policy: a read with the caller's rules spliced in, and the engine's own placeholders."""

    sql: str
    values: tuple[Any, ...]
    catalog: Catalog  # the picture by which it was judged
    names: frozenset[str]  # bare names of every table and routine on which the verdict rests
    session: Session | None = None
    is_explain: bool = False  # it cannot stand inside another statement


@dataclass(slots=True)
class Admitted:
    """Made by admission: the only thing that an engine will run."""

    statement: Approved
    window: Window
    timeout: float
