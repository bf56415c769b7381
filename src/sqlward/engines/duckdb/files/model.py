"""What a file becomes."""

from dataclasses import dataclass, field
from pathlib import Path

from sqlward.engines.duckdb.errors import UNREADABLE
from sqlward.engines.duckdb.instance import Scratch
from sqlward.sql.dialect import text_literal

MISFIT = "sqlward guessed wrong"  # raised by a view on a value that its column's type would change


class Unreadable(Exception):
    """Any caller who sees the table may be told this, so it quotes no value."""

    def __init__(self, problem: str, hint: str) -> None:
        super().__init__(f"{problem} {hint}")
        self.problem = problem
        self.hint = hint

    @property
    def sql(self) -> str:
        """An expression that raises it."""
        return "error(" + text_literal(f"{UNREADABLE}{self.problem}\t{self.hint}") + ")"


def setting(name: str, value: str) -> str:
    return f"`files: {{{name}: {value}}}`"


@dataclass(frozen=True, slots=True, eq=False)
class FileTable:
    name: str
    select: str  # the query of its view
    paths: tuple[Path, ...] = ()  # what that reads
    rows: int | None = None
    caveats: tuple[str, ...] = ()
    column_caveats: dict[str, str] = field(default_factory=dict)
    guessed: bool = False  # its types come from its first rows, and each value is checked as it is read
    failure: Unreadable | None = None
    scratch: Scratch | None = None  # keeps a converted copy on disk

    @classmethod
    def failed(cls, name: str, failure: Unreadable) -> FileTable:
        return cls(name, f"SELECT {failure.sql}::VARCHAR AS unreadable", caveats=(str(failure),), failure=failure)
