"""The real names that a mistaken one most likely meant."""

from collections.abc import Iterable, Sequence

from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA, LCSseq

from sqlward.catalog.model import Catalog, Column, Table
from sqlward.catalog.naming import Naming
from sqlward.catalog.words import is_unspaced, squashed, terms, thesaurus
from sqlward.errors import UNKNOWN_TABLE, Refusal
from sqlward.sql.dialect import Dialect

LONGEST_NAME = 200
_LIKELY = 0.5
_BEHIND_THE_BEST = 0.2
_SHORTLIST = 200


def likeness(given: str, named: Table | Column, owner: str = "") -> float:
    """From 0 to 1. `owner` is a column's table, whose name people add to the column's or leave off it."""
    by_synonym = max((name_likeness(given, synonym) for synonym in named.synonyms), default=0)
    return max(name_likeness(given, named.name, owner), 0.96 * by_synonym)


def name_likeness(given: str, real: str, owner: str = "") -> float:
    one, other = squashed(given), squashed(real)
    if not (one and other):
        return float(given == real)
    if one == other:
        return 1.0
    ours, theirs = terms(given), terms(real)
    if sorted(ours) == sorted(theirs) or terms(one) == terms(other):
        return 0.97
    spelling = OSA.normalized_similarity(one, other)
    scores = [0.95 * spelling, 0.9 * _shared_words(ours, theirs)]
    if OSA.distance(one, other) == 1 and len(other) > 2:
        scores.append(0.86)
    if (shorter := min(len(one), len(other))) > (1 if is_unspaced(one) else 3) and (
        one in other or other in one or "".join(ours) in other
    ):
        scores.append(0.55 + 0.3 * shorter / max(len(one), len(other)))
    if len(one) > 1 and all(
        term in theirs or (len(ours) > 1 < len(term) and term in other) for term in ours
    ):  # each of its words, in any order
        whole_words = {*ours} <= {*theirs}
        scores.append((0.78 if whole_words else 0.5) + (0.1 if whole_words else 0.35) * min(len(one) / len(other), 1))
    if len(ours) == len(theirs) == 1 and theirs[0] in thesaurus().get(ours[0], ()):
        scores.append(0.83)
    if owner:
        own = terms(owner)
        rests = [
            [term for term in name if not any(_abbreviates(term, word) for word in own)] for name in (ours, theirs)
        ]
        scores.append(0.92 * _shared_words(*rests))
    return max(scores) + 0.02 * spelling


def _abbreviates(short: str, word: str) -> bool:
    return short == word or (len(short) > 2 and word.startswith(short))


def _shared_words(ours: Sequence[str], theirs: Sequence[str]) -> float:
    if not (ours and theirs):
        return 0
    table = [[_word_likeness(one, other) for other in theirs] for one in ours]
    return (sum(map(max, table)) + sum(map(max, zip(*table, strict=True)))) / (len(ours) + len(theirs))


def _word_likeness(one: str, other: str) -> float:
    if one == other:
        return 1
    short, long = sorted((one, other), key=len)
    if _abbreviates(short, long):
        return 0.85
    if other in thesaurus().get(one, ()):
        return 0.8
    if len(short) > 1 and short[0] == long[0] and LCSseq.similarity(short, long) == len(short):
        return 0.65
    spelling = OSA.normalized_similarity(one, other)
    return 0.9 * spelling if spelling >= 0.7 else 0


def best[T](scored: Iterable[tuple[float, T]], most: int = 3) -> list[T]:
    """The likeliest first, without those that are far behind it."""
    ranked = sorted(scored, key=lambda pair: -pair[0])[:most]
    return [item for score, item in ranked if score >= max(_LIKELY, ranked[0][0] - _BEHIND_THE_BEST)]


def shortlist(given: str, names: Sequence[str]) -> Iterable[int]:
    """Which of very many names deserve a close look."""
    if len(names) <= _SHORTLIST:
        return range(len(names))
    return [match[2] for match in process.extract(given, names, scorer=fuzz.WRatio, processor=str.lower, limit=50)]


def unknown_table(name: str, visible: Catalog, dialect: Dialect) -> Refusal:
    name = name[:LONGEST_NAME]
    schema, _, bare = name.rpartition(".")
    tables = [table for table in visible.tables.values() if not table.is_part]
    chosen = {*shortlist(bare, [table.name for table in tables]), *(at for at, t in enumerate(tables) if t.synonyms)}

    def score(table: Table) -> float:
        is_in_place = table.schema.lower() == schema.lower() if schema else table.schema in visible.search_path
        return likeness(bare, table) + 0.01 * is_in_place

    naming = Naming(visible, dialect)
    near = best((score(tables[at]), tables[at]) for at in sorted(chosen))
    spelled = [naming.table(table.key) for table in near]
    if near:
        hint = f"Did you mean {' or '.join(spelled)}?{quoting_advice(spelled[0], dialect)}"
    elif 0 < len(tables) <= 12:
        hint = f"The tables are: {', '.join(naming.table(table.key) for table in tables)}."
    else:
        hint = "search_schema finds the tables for a question, and get_table_schema lists them."
    return Refusal(UNKNOWN_TABLE, f"There is no table {name}.", hint, details={"name": name, "suggestions": spelled})


def quoting_advice(spelled: str, dialect: Dialect) -> str:
    return " Keep the quotes: the name needs them." if dialect.quote in spelled else ""
