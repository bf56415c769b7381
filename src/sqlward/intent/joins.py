"""The tables of one statement, and which of their rows a join repeats."""

from collections.abc import Iterable

from sqlward.catalog.model import Table
from sqlward.intent.fields import Field, Path, row_key
from sqlward.intent.reading import invalid
from sqlward.sql.dialect import Dialect

ROOT = "t"
_MOST_TABLES = 12


class Joins:
    """Every join is a left join, so naming a related field never drops a row."""

    def __init__(self, table: Table, dialect: Dialect) -> None:
        self._table = table
        self._dialect = dialect
        self._aliases: dict[Path, str] = {(): ROOT}
        self._joined: dict[Path, None] = {(): None}

    def column(self, field: Field) -> str:
        return self._name(field.path, field.column.name)

    def join(self, path: Path) -> None:
        if path not in self._joined:
            self._joined.update(dict.fromkeys(_prefixes(path)))

    def reach(self, path: Path) -> Path | None:
        """Join what a filter needs without repeating rows. Returns where the rest, for a subquery, begins."""
        for prefix in _prefixes(path):
            if prefix not in self._joined and prefix[-1].many:
                return prefix
            self._joined[prefix] = None
        return None

    def repeats(self, path: Path) -> bool:
        """Whether one row of the table at this path can come more than once."""
        return any(
            joined[-1].shared if joined == path[: len(joined)] else joined[-1].many for joined in self._joined if joined
        )

    def key(self, path: Path) -> list[str]:
        table = path[-1].table if path else self._table
        columns = path[-1].their_columns if path and not path[-1].many else row_key(table)
        if not columns:
            message = f"{table.name} has no key, so its rows could be counted twice here."
            raise invalid(message, "Ask for each table's aggregates in a request of its own.")
        return [self._name(path, column) for column in columns]

    def source(self) -> str:
        return " ".join([self._aliased(()), *self._left_joins(path for path in self._joined if path)])

    def exists(self, start: Path, paths: Iterable[Path], tests: Iterable[str]) -> str:
        deeper = dict.fromkeys(prefix for path in paths for prefix in _prefixes(path) if len(prefix) > len(start))
        source = " ".join([self._aliased(start), *self._left_joins(deeper)])
        return f"EXISTS (SELECT 1 FROM {source} WHERE {' AND '.join([self._link(start), *tests])})"

    def _left_joins(self, paths: Iterable[Path]) -> list[str]:
        return [f"LEFT JOIN {self._aliased(path)} ON {self._link(path)}" for path in paths]

    def _link(self, path: Path) -> str:
        pairs = zip(path[-1].their_columns, path[-1].own_columns, strict=True)
        return " AND ".join(f"{self._name(path, theirs)} = {self._name(path[:-1], own)}" for theirs, own in pairs)

    def _aliased(self, path: Path) -> str:
        table = path[-1].table if path else self._table
        return f"{self._dialect.quoted(*table.key)} AS {self._alias(path)}"

    def _name(self, path: Path, column: str) -> str:
        return f"{self._alias(path)}.{self._dialect.quoted(column)}"

    def _alias(self, path: Path) -> str:
        if path not in self._aliases:
            if len(self._aliases) == _MOST_TABLES:
                raise invalid(f"The request reaches over {_MOST_TABLES} tables.", "Use fewer related fields.")
            self._aliases[path] = f"{ROOT}{len(self._aliases)}"
        return self._aliases[path]


def _prefixes(path: Path) -> list[Path]:
    return [path[:length] for length in range(1, len(path) + 1)]
