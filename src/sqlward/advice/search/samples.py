"""Where a question's values occur, by samples of the columns that have few values."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlward.advice.lookups import LookUps
from sqlward.advice.search.question import STOP_WORDS, marked_phrases
from sqlward.catalog.model import Column, Kind, Table, TableKey
from sqlward.catalog.words import is_unspaced, squashed, stem, words

_KEPT_SECONDS = 300
_MOST_KEPT = 200_000  # values
_COLUMNS_OF_A_TABLE = 40
_LONGEST_PHRASE = 6  # words, or twice as many Chinese characters
_ROWS_SEARCHED = 100_000
_CHINESE_ENDING = re.compile("(?<=..)[省市区县州店部]$")


class Place(NamedTuple):
    table: TableKey
    column: str
    value: str


def sampled_columns(table: Table) -> list[Column]:
    if table.kind in ("foreign table", "virtual table") or not table.granted:
        return []
    columns = [c for c in table.columns if c.kind is Kind.TEXT or c.enum_values or not c.type]
    return [column for column in columns if column.groupable and not column.mask][:_COLUMNS_OF_A_TABLE]


class Samples:
    """What one caller, or callers who see the same rows, may know of a database's values."""

    def __init__(self) -> None:
        self.expires = time.monotonic() + _KEPT_SECONDS
        self._places: dict[str, dict[Place, None]] = defaultdict(dict)
        self._is_whole: dict[tuple[TableKey, str], bool] = {}
        self._done: set[TableKey] = set()
        self._size = 0

    async def take(self, tables: Iterable[Table], look: LookUps) -> bool:
        """Returns False where the allowance ran out; the next search goes on from there."""
        has_begun = False
        for table in tables:
            if table.key in self._done:
                continue
            for column in sampled_columns(table):
                if (table.key, column.name) in self._is_whole:
                    continue
                if look.spent or self._size > _MOST_KEPT:
                    return not look.spent
                name = look.dialect.quoted(column.name)
                found = (
                    ([*column.enum_values], True) if column.enum_values else await look.distinct(table, column, name)
                )
                if not found and look.is_late and has_begun:
                    return False  # it had only the rest of the time
                has_begun = True
                values, self._is_whole[table.key, column.name] = found or ([], True)
                for value in values if self._is_whole[table.key, column.name] else ():
                    self._add(Place(table.key, column.name, value))
            self._done.add(table.key)
        return True

    def _add(self, place: Place) -> None:
        self._size += 1
        for form in {_key(words(place.value)), _key(words(_CHINESE_ENDING.sub("", place.value)))}:
            if len(form) > 1 and not form.isdigit():
                self._places[form][place] = None

    def find(self, question: str) -> dict[str, list[Place]]:
        """The longest phrases that are values. A short or common word counts only as it is stored, or in quotes."""
        marked = {squashed(phrase) for phrase in marked_phrases(question)}
        parts = [part for word in words(question) for part in (word if is_unspaced(word) else [word])]
        found, reached = {}, 0
        for start in range(len(parts)):
            longest = _LONGEST_PHRASE * (2 if is_unspaced(parts[start]) else 1)
            for end in range(min(start + longest, len(parts)), max(start, reached), -1):
                phrase = parts[start:end]
                text = "".join(phrase)
                is_vague = STOP_WORDS.issuperset(phrase) or (len(text) < 3 and text.isascii())
                if (places := self._places.get(_key(phrase))) and (text in marked or not is_vague):
                    found[text], reached = list(places), end
                    break
        return found

    async def probe(self, phrases: Sequence[str], tables: Sequence[Table], look: LookUps) -> dict[str, list[Place]]:
        """Look for phrases in the columns that have too many values to sample."""
        found: dict[str, list[Place]] = defaultdict(list)
        spellings = sorted({form for p in phrases for form in (p, p.lower(), p.upper(), p.title())})
        for table, column in self._crowded(tables) if phrases else ():
            name, source = look.dialect.quoted(column), look.dialect.quoted(*table.key)
            is_indexed = any(index.columns[0] == column and not index.predicate for index in table.indexes)
            first = source if is_indexed else f"(SELECT {name} FROM {source} LIMIT {_ROWS_SEARCHED}) AS first_rows"
            sql = f"SELECT DISTINCT {name} FROM {first} WHERE {name} IN (:spellings) ORDER BY 1 LIMIT 10"
            rows = await look.rows(sql, {"spellings": spellings}, limit=10)
            for [value] in rows.rows if rows else ():
                found[squashed(str(value))].append(Place(table.key, column, str(value)))
        return found

    def _crowded(self, tables: Sequence[Table]) -> Iterator[tuple[Table, str]]:
        for table in tables:
            yield from ((table, c.name) for c in table.columns if self._is_whole.get((table.key, c.name)) is False)


def _key(parts: Sequence[str]) -> str:
    """A plural finds its singular."""
    return "".join([*parts[:-1], stem(parts[-1])]) if parts else ""
