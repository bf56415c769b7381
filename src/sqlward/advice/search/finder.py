"""One search, from the question to its tables and values, and what is kept from one search to the next."""

import asyncio
import time
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from sqlward.advice.lookups import LookUps, may_query
from sqlward.advice.search.index import Index
from sqlward.advice.search.question import marked_phrases, words_of
from sqlward.advice.search.ranking import Match, Ranking
from sqlward.advice.search.samples import Place, Samples
from sqlward.catalog.words import squashed, terms
from sqlward.policy.access import Access
from sqlward.policy.callers import Caller
from sqlward.road import Database

_SAMPLED_WHOLE = 200  # tables; of a larger catalog, only those that the question's words lead to
_MOST_LOOK_UPS, _MOST_IN_A_LARGE_CATALOG, _MOST_PROBES = 1_000, 10, 12
_SAMPLING_SECONDS, _PROBING_SECONDS = 1.5, 0.5
_MOST_AUDIENCES = 16
_MOST_PHRASES = 5
_MOST_CHECKS = 20


@dataclass(frozen=True, slots=True)
class Found:
    index: Index
    matches: list[Match]
    places: list[Place]
    was_cut_short: bool = False  # sampling ran out of time


class _Kept:
    def __init__(self, access: Access) -> None:
        self.index = asyncio.create_task(_indexed(access))
        self._samples: dict[str, Samples] = {}

    def samples(self, access: Access, caller: Caller) -> Samples:
        """A role's rules give its callers the same rows only where their attributes are the same."""
        audience = repr(sorted(caller.attributes.items())) if access.book.confined else ""
        samples = self._samples.pop(audience, None)
        if samples is None or samples.expires < time.monotonic():
            samples = Samples()
        if len(self._samples) >= _MOST_AUDIENCES:
            del self._samples[next(iter(self._samples))]
        self._samples[audience] = samples
        return samples


_kept: WeakKeyDictionary[Access, _Kept] = WeakKeyDictionary()


async def _indexed(access: Access) -> Index:
    """Other calls must not wait for a large catalog. A rulebook is not for threads, so that part takes turns."""
    book = access.book
    for number, table in enumerate(book.catalog.tables.values()):
        if book.allows(table) and not table.system:
            book.ward(table)
        if not number % 100:
            await asyncio.sleep(0)
    return await asyncio.to_thread(Index, access.visible)


async def find(database: Database, caller: Caller, access: Access, question: str, limit: int) -> Found:
    if access not in _kept:
        _kept[access] = _Kept(access)
    kept = _kept[access]
    index = await asyncio.shield(kept.index)
    ranking = Ranking(index, words_of(question))
    matches = ranking.best(limit)
    marked, is_small = marked_phrases(question), len(index.tables) <= _SAMPLED_WHOLE
    if not may_query(database, caller) or not (is_small or marked or ranking.leaves_words(matches)):
        return Found(index, matches, [])

    samples, likely = kept.samples(access, caller), [index.tables[match.number] for match in matches]
    others = [table for table in index.tables if table.kind != "view"] if is_small else []
    tables = list({table.key: table for table in (*likely, *others)}.values())
    most = _MOST_LOOK_UPS if is_small else _MOST_IN_A_LARGE_CATALOG
    sampling = LookUps(database, caller, most, _SAMPLING_SECONDS)
    was_cut_short = not await samples.take(tables, sampling) and sampling.is_late
    places = await _still_there(
        samples.find(question), index, LookUps(database, caller, _MOST_CHECKS, _PROBING_SECONDS)
    )
    # One word that a sample holds is a category. A longer phrase may also be the name of a row elsewhere.
    unplaced = [p for p in marked if (" " in p or squashed(p) not in places) and not _is_name(p, index)]
    look = LookUps(database, caller, _MOST_PROBES, _PROBING_SECONDS)
    for phrase, held in (await samples.probe(unplaced[:_MOST_PHRASES], tables, look)).items():
        places[phrase] = [*places.get(phrase, ()), *held]
    if places:
        sure = set(map(squashed, marked))
        for phrase, held in places.items():
            strength = 1 if phrase in sure else 0.3 if _is_name(phrase, index) else 0.7
            ranking.add_value(phrase, [(index.numbers[place.table], place.column) for place in held], strength)
        matches = ranking.best(limit)
    shown = {index.tables[match.number].key for match in matches}
    in_shown = [place for held in places.values() for place in held if place.table in shown]
    return Found(index, matches, in_shown, was_cut_short)


async def _still_there(places: dict[str, list[Place]], index: Index, look: LookUps) -> dict[str, list[Place]]:
    """A sample is minutes old, and since then a row may have gone, or left the caller's sight."""
    kept: dict[str, list[Place]] = {}
    for phrase, held in places.items():
        for place in held:
            table = index.tables[index.numbers[place.table]]
            is_enum = (column := table.column(place.column)) and column.enum_values
            condition = f"{look.dialect.quoted(place.column)} = :value"
            if is_enum or await look.finds(table, condition, {"value": place.value}) is not False:
                kept.setdefault(phrase, []).append(place)
    return kept


def _is_name(phrase: str, index: Index) -> bool:
    return all(term in index.postings for term in terms(phrase))
