"""From names, as SQL or the config spells them, to the tables and columns of a catalog."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from sqlward.catalog.model import Catalog, Table, TableKey
from sqlward.sql.dialect import Dialect


class Misfit(Exception):
    """The config does not fit the database. The text is for administrators: it may name hidden things."""


class Names:
    def __init__(self, catalog: Catalog, dialect: Dialect) -> None:
        self.catalog = catalog
        self._path = [dialect.fold(schema) for schema in catalog.search_path]
        self._own_catalog = catalog.name and dialect.fold(catalog.name)
        self._folded = {
            (dialect.fold(key.schema), dialect.fold(key.name)): table for key, table in catalog.tables.items()
        }
        self._view_schema = dialect.view_schema
        self._fold = dialect.fold
        self._keep_case = dialect.table_names_keep_case
        self._bare: dict[str, list[Table]] = defaultdict(list)
        self.children: dict[TableKey, list[Table]] = defaultdict(list)
        for table in catalog.tables.values():
            self._bare[table.name.lower()].append(table)
            for parent in table.parents:
                self.children[parent].append(table)

    def in_sql(self, parts: Sequence[str]) -> Table | None:
        """The table that the engine would take these parts to mean. They are folded, unless names keep case."""
        if self._keep_case:
            return self._as_spelled(parts)
        schemas = parts[-2:-1] or self._path
        if self._own_catalog and len(parts) > 2 and tuple(parts[:-2]) != (self._own_catalog,):
            schemas = [".".join(parts[:-1])]
        return next((table for schema in schemas if (table := self._folded.get((schema, parts[-1])))), None)

    def in_view(self, parts: Sequence[str], view: Table) -> Table | None:
        """Likewise in a view's definition. None too where it cannot be told."""
        if self._view_schema == "own" and len(parts) == 1:
            return self.in_sql((self._fold(view.schema), *parts)) or self.in_sql(parts)
        if self._view_schema == "unknown" and len(parts) < 3:
            found = [t for t in self.called(parts[-1]) if len(parts) == 1 or t.schema.rpartition(".")[2] == parts[0]]
            found = [table for table in found if not table.system] or found
            return found[0] if len(found) == 1 and (len(parts) > 1 or found[0].schema == view.schema) else None
        return self.in_sql(parts)

    def _as_spelled(self, parts: Sequence[str]) -> Table | None:
        for schema in parts[-2:-1] or self.catalog.search_path:
            if table := self.catalog.tables.get(TableKey(schema, parts[-1])):
                return table
            if (table := self._folded.get((schema.lower(), parts[-1].lower()))) and table.system:
                return table
        return None

    def called(self, name: str) -> list[Table]:
        """Every table of this bare name, in any letter case and schema."""
        return self._bare.get(name.lower(), [])

    def matching(self, pattern: str) -> list[Table]:
        """The user's tables that a name or pattern of the config could mean."""
        wanted = _plain(pattern)
        if "*" in wanted or "?" in wanted:
            candidates = list(self.catalog.tables.values())
        else:
            candidates = self.called(wanted) or self.called(wanted.partition(".")[2])
            candidates = candidates or self.called(wanted.rpartition(".")[2])
        return [
            table
            for table in candidates
            if not table.system and any(_fits(label, wanted) for label in (table.name, ".".join(table.key)))
        ]

    def granted_by(self, pattern: str) -> Iterator[Table]:
        """Like `matching`, but a bare name that several schemas have means only the one that SQL would find."""
        for table in self.matching(pattern):
            is_qualified = "." in pattern or _plain(pattern) == "*"
            is_alone = sum(not other.system for other in self.called(table.name)) == 1
            if (
                is_qualified
                or is_alone
                or (self.catalog.label(table.key) == table.name and self._spelled(pattern, table))
            ):
                yield table

    def _spelled(self, pattern: str, table: Table) -> bool:
        """False where the pattern is exactly another table's name, which differs only in letter case."""
        name = pattern.strip('"')
        return table.name == name or all(other.name != name for other in self.called(name))

    def columns(self, pattern: str) -> list[tuple[TableKey, str]]:
        """The columns that a `table.column` of the config could mean. A column's own name may hold dots."""
        dots = [at for at, character in enumerate(pattern) if character == "."]
        return next(filter(None, (self._columns(pattern[:at], pattern[at + 1 :]) for at in reversed(dots))), [])

    def _columns(self, table_pattern: str, column_pattern: str) -> list[tuple[TableKey, str]]:
        wanted = _plain(column_pattern)
        tables = self.matching(table_pattern) if table_pattern else []
        found = [(table.key, column.name) for table in tables for column in table.columns if _fits(column.name, wanted)]
        return found + [(t.key, name) for t in tables for name in t.pseudo_columns if _fits(name, wanted)]


def _plain(name: str) -> str:
    return name.strip().replace('"', "").replace("`", "").lower()


def _fits(name: str, pattern: str) -> bool:
    return name.lower() == pattern or fnmatchcase(name.lower(), pattern)
