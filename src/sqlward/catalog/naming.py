"""Names as a schema answer shows them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from sqlward.catalog.model import Catalog, TableKey
from sqlward.sql.dialect import Dialect

_BARE = re.compile(r"[^\W\d]\w*")
# Words that schemas often use as names, and that SQL takes for its own unless they are quoted.
_RESERVED = re.compile(
    "all|and|as|asc|case|check|column|constraint|default|desc|distinct|end|from|group|in|index|is|left|like|limit"
    "|not|null|offset|on|or|order|primary|references|right|select|table|to|union|unique|user|values|when|where",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Naming:
    catalog: Catalog
    dialect: Dialect
    repeated: frozenset[str] = frozenset()  # table names that are shown with their schema in any case

    def label(self, key: TableKey) -> str:
        """A table's name as a tool's argument."""
        return f"{key.schema}.{key.name}" if key.name in self.repeated else self.catalog.label(key)

    def table(self, key: TableKey) -> str:
        """A table's name as SQL."""
        name = self.name(key.name)
        if self.label(key) == key.name:
            return name
        schema = key.schema.split(".") if self.dialect.dotted_schemas else [key.schema]
        return ".".join([*map(self.name, schema), name])

    def name(self, name: str) -> str:
        return _as_sql(name, self.dialect)

    def names(self, names: Iterable[str]) -> str:
        return ", ".join(map(self.name, names))


@lru_cache(maxsize=8192)
def _as_sql(name: str, dialect: Dialect) -> str:
    keeps_case = dialect.fold(name, quoted=False) == dialect.fold(name, quoted=True)
    bare = keeps_case and _BARE.fullmatch(name) and not _RESERVED.fullmatch(name)
    return name if bare else dialect.quoted(name)
