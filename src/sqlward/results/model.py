"""What engines and tools return."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlward.catalog.model import Kind

# A str is the engine's own exact text, to be read by its column's kind; drivers that give values natively pass them on.
Cell = str | int | float | bool | bytes | None


class ResultColumn(NamedTuple):
    name: str
    type: str
    kind: Kind  # OTHER where each cell has its own type, and a str is then just text
    element: Kind | None = None  # of an array


class Note(NamedTuple):
    code: str
    message: str


@dataclass(frozen=True, slots=True)
class Window:
    """The part of a result that a call gets."""

    rows: int
    characters: int
    offset: int = 0


@dataclass(slots=True)
class Rows:
    columns: Sequence[ResultColumn]
    rows: Sequence[Sequence[Cell]]
    truncated: bool = False  # the statement had more rows than these
    notes: list[Note] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    window: Window | None = None  # set by the road, for the renderer
