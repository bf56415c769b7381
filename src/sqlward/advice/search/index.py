"""Which tables have which words in their names, columns, comments and synonyms."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, takewhile
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from sqlward.advice.search.question import STOP_WORDS, Word
from sqlward.catalog.joins import joins_of
from sqlward.catalog.model import Catalog, Column, Table
from sqlward.catalog.words import is_unspaced, stem, terms

_TABLE, _COLUMN, _KEY_COLUMN, _GROUP = 2.0, 1.0, 0.7, 0.4
_TABLE_COMMENT, _COLUMN_COMMENT = 0.9, 0.6
_LONGEST_COMMENT = 1_000
_MOST_PARTIAL = 30
_FILLERS = frozenset(map(stem, STOP_WORDS))


class Label(NamedTuple):
    """One name, synonym or comment."""

    terms: tuple[str, ...]
    weight: float
    column: str | None = None
    is_name: bool = True  # a name counts for more when the question has all of it


class Index:
    def __init__(self, catalog: Catalog) -> None:
        self.tables = [table for table in catalog.tables.values() if not table.is_part]
        self.numbers = {table.key: number for number, table in enumerate(self.tables)}
        self.joins = joins_of(catalog)
        self.neighbours = [[self.numbers[key] for key in self.joins.neighbours.get(t.key, ())] for t in self.tables]
        self._prefixes = self._shared_prefixes()
        self.groups = [(table.schema, self._prefixes[number]) for number, table in enumerate(self.tables)]
        self._has_schemas = len({table.schema for table in self.tables}) > 1
        postings: dict[str, dict[int, float]] = defaultdict(dict)
        for number in range(len(self.tables)):
            for label in self.labels(number):
                weight = label.weight * (0.5 + 0.5 / max(len(label.terms), 1) if label.is_name else 1)
                for term in label.terms:
                    if postings[term].get(number, 0) < weight:
                        postings[term][number] = weight
        self.postings = dict(postings)
        self._vocabulary = sorted(term for term in postings if len(term) > 3 and term.isalpha())
        self._all_terms = " ".join(self._vocabulary)
        self._ends = list(accumulate(len(term) + 1 for term in self._vocabulary))

    def _shared_prefixes(self) -> list[tuple[str, ...]]:
        """The words that say only which application a table is of: `crm__`, or what all its relatives start with."""
        names = [terms(table.name) for table in self.tables]
        prefixes = [terms(table.name.rpartition("__")[0]) for table in self.tables]
        seen: set[int] = set()
        for start in range(len(names)):
            if start in seen or prefixes[start]:
                continue
            family = [start]
            seen.add(start)
            for number in family:
                family += [other for other in self.neighbours[number] if other not in seen]
                seen.update(self.neighbours[number])
            shared = tuple(same[0] for same in takewhile(_are_alike, zip(*(names[n] for n in family), strict=False)))
            if all(len(names[number]) > len(shared) for number in family):
                for number in family:
                    prefixes[number] = shared
        return prefixes

    def labels(self, number: int) -> Iterator[Label]:
        table, prefix = self.tables[number], self._prefixes[number]
        yield Label(_telling(terms(table.name)[len(prefix) :]), _TABLE)
        yield Label((*prefix, *(terms(table.schema) if self._has_schemas else ())), _GROUP, is_name=False)
        yield from _explaining(table, None)
        keys = {name for link in self.joins.of(table.key) if link.table == table.key for name in link.columns}
        for column in table.columns:
            yield Label(_telling(terms(column.name)), _KEY_COLUMN if column.name in keys else _COLUMN, column.name)
            if column.comment or column.synonyms:
                yield from _explaining(column, column.name)

    def rarity(self, count: int) -> float:
        """Of a word that so many tables have."""
        return math.log(1 + (len(self.tables) + 1) / (count + 0.5))

    def forms(self, word: Word) -> dict[str, float]:
        """The catalog's terms that may stand for a word, and how surely."""
        forms = {term: strength for term, strength in word.forms.items() if term in self.postings}
        if len(word.text) < 4 or not word.text.isalpha() or is_unspaced(word.text) or word.weight < 1:
            return forms
        own = stem(word.text)
        partial = {term: 0.45 + 0.4 * len(own) / len(term) for part in {own, word.text} for term in self._holding(part)}
        for length in range(3, len(word.text)):  # `cust` for customer
            if word.text[:length] in self.postings:
                partial[word.text[:length]] = 0.3 + 0.5 * length / len(word.text)
        if own not in forms and len(own) > 4:
            slips = process.extract(own, self._vocabulary, scorer=OSA.distance, score_cutoff=1, limit=3)
            partial |= {term: 0.6 for term, _, _ in slips}
        return {term: max(partial.get(term, 0), forms.get(term, 0)) for term in (*partial, *forms)}

    def _holding(self, part: str) -> Iterator[str]:
        """Terms of words run together, such as `countrylanguage`."""
        position = 0
        for _ in range(_MOST_PARTIAL if len(part) > 3 else 0):
            if (position := self._all_terms.find(part, position)) < 0:
                return
            number = bisect_right(self._ends, position)
            position = self._ends[number]
            yield self._vocabulary[number]


def _are_alike(terms: tuple[str, ...]) -> bool:
    return len(set(terms)) == 1


def _telling(name: tuple[str, ...]) -> tuple[str, ...]:
    return name if _FILLERS.isdisjoint(name) else tuple(term for term in name if term not in _FILLERS) or name


def _explaining(named: Table | Column, column: str | None) -> Iterator[Label]:
    for synonym in named.synonyms:
        yield Label(_telling(terms(synonym)), _COLUMN if column else _TABLE, column)
    if named.comment:
        said = _telling(terms(named.comment[:_LONGEST_COMMENT]))
        if len(said) <= 3:  # so short a comment is another name
            yield Label(said, 0.9 * (_COLUMN if column else _TABLE), column)
        else:
            yield Label(said, _COLUMN_COMMENT if column else _TABLE_COMMENT, column, is_name=False)
