"""Chooses tables that cover a question's words together, and that join."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import itemgetter

from sqlward.advice.search.index import Index
from sqlward.advice.search.question import Word

Cover = dict[object, float]  # how well each word or value of the question is matched

_CANDIDATES = 60
_NEIGHBOURS_WEIGHED = 40
_VALUE = 1.3
_ONE_JOIN_AWAY, _TWO_JOINS_AWAY = 0.7, 0.5  # what a word counts for there
_OWN_WORDS = 0.5  # beside those that no chosen table covers yet, which count in full
_UNMATCHED = 0.8
_JOINS_ONE, _JOINS_SEVERAL, _SAME_GROUP = 1.3, 1.45, 1.1  # with the tables already chosen


@dataclass(slots=True)
class Match:
    number: int
    cover: Cover = field(default_factory=dict)
    columns: dict[str, float] = field(default_factory=dict)


class Ranking:
    def __init__(self, index: Index, words: Sequence[Word]) -> None:
        self._index = index
        self._words = words
        self._meanings: dict[str, list[tuple[int, float, float]]] = defaultdict(list)  # word, strength, worth
        self._matches: dict[int, Match] = {}
        totals: dict[int, float] = defaultdict(float)
        for position, word in enumerate(words):
            forms, scores = index.forms(word), dict[int, float]()
            # A rare synonym of a common word is worth no more than the word.
            surest = max(forms, key=forms.__getitem__, default="")
            for term, strength in forms.items():
                tables = index.postings[term]
                worth = word.weight * strength * index.rarity(max(len(tables), len(index.postings[surest])))
                self._meanings[term].append((position, strength, worth))
                for number, weight in tables.items():
                    if scores.get(number, 0) < worth * weight:
                        scores[number] = worth * weight
            for number, score in scores.items():
                totals[number] += score
        self._totals = totals
        self._candidates = [number for number, _ in heapq.nlargest(_CANDIDATES, totals.items(), key=itemgetter(1))]

    def add_value(self, phrase: str, places: Sequence[tuple[int, str]], strength: float) -> None:
        """A phrase of the question, the tables and columns that hold it, and how surely it is meant as a value."""
        worth = _VALUE * strength * self._index.rarity(len({number for number, _ in places}))
        for number, column in places[:_CANDIDATES]:
            match = self._match(number)
            match.cover[phrase] = match.columns[column] = worth
            self._totals[number] += worth
            if number not in self._candidates:
                self._candidates.append(number)

    def leaves_words(self, matches: Sequence[Match]) -> bool:
        """Whether the question has a word that none of these tables explains, and which could be a value."""
        covered = {word for match in matches for word in match.cover}
        return any(word.weight > 0.5 and position not in covered for position, word in enumerate(self._words))

    def _match(self, number: int) -> Match:
        if match := self._matches.get(number):
            return match
        match = self._matches[number] = Match(number)
        meanings = self._meanings
        for label in self._index.labels(number) if number in self._totals else ():
            if not (found := [term for term in label.terms if term in meanings]):
                continue
            share = sum(max(strength for _, strength, _ in meanings[term]) for term in found) / len(label.terms)
            weight = label.weight * (0.4 + 0.6 * share if label.is_name else 1)
            for position, _, worth in (meaning for term in found for meaning in meanings[term]):
                match.cover[position] = max(match.cover.get(position, 0), worth * weight)
                if label.column:
                    match.columns[label.column] = max(match.columns.get(label.column, 0), worth * weight)
        return match

    def _near(self, number: int) -> list[int]:
        neighbours = self._index.neighbours[number]
        if len(neighbours) <= _NEIGHBOURS_WEIGHED:
            return neighbours
        return heapq.nlargest(_NEIGHBOURS_WEIGHED, neighbours, key=lambda other: self._totals.get(other, 0))

    def _in_context(self, number: int) -> float:
        """How much of the question it covers with the tables one or two joins away."""
        cover = dict(self._match(number).cover)
        first = self._near(number)
        second = {far for other in first for far in self._near(other) if far in self._matches}
        for others, share in ((first, _ONE_JOIN_AWAY), (second, _TWO_JOINS_AWAY)):
            for other in others:
                for word, score in self._matches[other].cover.items() if other in self._matches else ():
                    if cover.get(word, 0) < share * score:
                        cover[word] = share * score
        return sum(cover.values())

    def best(self, limit: int) -> list[Match]:
        index = self._index
        pool = {number: self._match(number) for number in self._candidates}
        context: dict[int, float] = {}
        chosen: list[Match] = []
        covered: Cover = {}

        def worth(match: Match) -> float:
            own = sum(match.cover.values())
            new = sum(max(0, score - covered.get(word, 0)) for word, score in match.cover.items())
            if match.number not in context:
                context[match.number] = self._in_context(match.number)
            score = _OWN_WORDS * own + new + context[match.number] * (1 if own else _UNMATCHED)
            near = index.neighbours[match.number]
            if joined := sum(other.number in near for other in chosen):
                return score * (_JOINS_SEVERAL if joined > 1 else _JOINS_ONE)
            is_near = any(index.groups[other.number] == index.groups[match.number] for other in chosen)
            return score * (_SAME_GROUP if is_near else 1)

        while pool and len(chosen) < limit:
            match = pool.pop(max(pool.values(), key=worth).number)
            adds = any(score > 1.2 * covered.get(word, 0) for word, score in match.cover.items())
            bridges = self._bridges(chosen, match) if adds else []
            for added in [match, *(bridges if len(chosen) + len(bridges) < limit else ())]:
                pool.pop(added.number, None)
                chosen.append(added)
                covered |= {word: max(score, covered.get(word, 0)) for word, score in added.cover.items()}
                taken = {other.number for other in chosen}
                pool |= {other: self._match(other) for other in self._near(added.number) if other not in taken}
        return chosen

    def _bridges(self, chosen: list[Match], match: Match) -> list[Match]:
        """The tables between this one and those already chosen; of equally short ways, the best matched."""
        index, taken = self._index, {other.number for other in chosen}
        if not taken or not taken.isdisjoint(index.neighbours[match.number]):
            return []
        numbers = [n for n in self._near(match.number) if not taken.isdisjoint(index.neighbours[n])]
        if numbers:
            numbers = [max(numbers, key=lambda number: self._totals.get(number, 0))]
        elif path := index.joins.path([index.tables[match.number].key], {index.tables[n].key for n in taken}):
            on_path = dict.fromkeys(index.numbers[key] for link in path for key in (link.table, link.target))
            numbers = [number for number in on_path if number not in taken and number != match.number]
        return [self._match(number) for number in numbers]
