"""The text of a table's rows, read down the road."""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import aclosing, suppress
from typing import Any, NamedTuple

import orjson

from sqlward.catalog.model import Table
from sqlward.errors import INVALID_CONFIG, RESULT_TOO_LARGE, Refusal
from sqlward.packs.model import IndexSection
from sqlward.policy.access import Access
from sqlward.results.model import Rows
from sqlward.results.values import dump, json_column
from sqlward.sql.dialect import Dialect
from sqlward.stages import Statement
from sqlward.tools.model import Call

_LONGEST_TEXT = 4_000  # no model of this kind reads further


class Source(NamedTuple):
    """An index's table and columns, as the catalog spells them."""

    table: Table
    key: str
    columns: tuple[str, ...]

    def open_to(self, access: Access) -> list[str]:
        """The text columns that a role reads as they are. There are none if it cannot tell the rows apart."""
        seen = access.visible.tables.get(self.table.key)
        clear = {column.name for column in seen.columns if not column.mask} if seen else set()
        return [name for name in self.columns if name in clear and self.key in clear]

    def select(self, dialect: Dialect, columns: Iterable[str] = (), tests: Sequence[str] = ()) -> str:
        where = f" WHERE {' AND '.join(tests)}" if tests else ""
        outputs = ", ".join(map(dialect.quoted, (self.key, *columns)))
        return f"SELECT {outputs} FROM {dialect.quoted(*self.table.key)}{where}"


def locate(index: IndexSection, access: Access) -> Source:
    """The refusal is for administrators."""
    names = access.book.names
    if len(tables := list(names.granted_by(index.table))) != 1:
        raise Refusal(INVALID_CONFIG, f"There is not just one table {index.table}.", "Correct the index's `table`.")
    (table,) = tables
    if not index.key and len(table.primary_key) != 1:
        raise Refusal(INVALID_CONFIG, f"{index.table} has no key of one column.", "Give the index a `key`.")
    spelled = {column.name.lower(): column.name for column in table.columns}
    wanted = [index.key or table.primary_key[0], *index.text]
    if missing := [name for name in wanted if name.lower() not in spelled]:
        raise Refusal(INVALID_CONFIG, f"{index.table} has no column {missing[0]}.", "Correct the index.")
    key, *columns = (spelled[name.lower()] for name in wanted)
    return Source(table, key, tuple(columns))


def keys_of(rows: Rows) -> list[str]:
    """The first column, as JSON, which keeps 7 and "7" apart."""
    return list(map(dump, json_column([row[0] for row in rows.rows], rows.columns[0])))


def key_values(keys: Iterable[str]) -> list[Any]:
    return list(map(orjson.loads, keys))


async def read_texts(call: Call, sql: str, values: Mapping[str, Any]) -> AsyncIterator[dict[str, list[str]]]:
    """Batches of each row's key and the texts of its other columns."""
    async with aclosing(call.database.stream(call.caller, Statement(sql, values), call.trace)) as batches:
        async for rows in batches:
            if rows.truncated:
                raise Refusal(RESULT_TOO_LARGE, "The table has too many rows to search.", "Raise `limits.export_rows`.")
            yield texts_of(rows)


def texts_of(rows: Rows) -> dict[str, list[str]]:
    if not rows.rows:
        return {}
    keys, *columns = map(json_column, zip(*rows.rows, strict=True), rows.columns, strict=True)
    return {dump(key): list(map(_text, cells)) for key, *cells in zip(keys, *columns, strict=True)}


def whole_text(texts: Iterable[str]) -> str:
    return " | ".join(filter(None, texts))[:_LONGEST_TEXT]


def _text(value: Any) -> str:
    if isinstance(value, str) and value.startswith('["'):  # a list, in an engine that keeps it as text
        with suppress(orjson.JSONDecodeError):
            value = orjson.loads(value)
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return "" if value is None else value.strip() if isinstance(value, str) else dump(value)
