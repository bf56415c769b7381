"""The real values that a mistaken one most likely meant."""

from collections.abc import Iterable

from rapidfuzz import fuzz
from rapidfuzz.distance import OSA, LCSseq

from sqlward.catalog.nearest import LONGEST_NAME, best
from sqlward.catalog.words import is_unspaced, squashed, terms, words
from sqlward.results.text import clip
from sqlward.sql.dialect import text_literal

_SMALL_WORDS = frozenset({"of", "the", "and", "for"})


def nearest_values(given: str, values: Iterable[str]) -> list[str]:
    given = given[:LONGEST_NAME]
    return best((_likeness(given, value), value) for value in dict.fromkeys(values))


def _likeness(given: str, value: str) -> float:
    one, other = squashed(given), squashed(value)
    exactness = 0.01 * OSA.normalized_similarity(given, value)
    if not (one and other):
        return exactness
    if one == other:
        return 1.2 + exactness  # so far ahead that nothing else is offered
    scores = [OSA.normalized_similarity(one, other)]
    short, long = sorted((one, other), key=len)
    if OSA.distance(one, other) == 1 and len(short) > 1:
        scores.append(0.8)
    if sorted(terms(given)) == sorted(terms(value)):
        scores.append(0.95)
    if long.startswith(short) or (short in long and (len(short) > 2 or is_unspaced(short))):
        scores.append((0.65 if long.startswith(short) else 0.6) + 0.3 * len(short) / len(long))
    initials = _initials(given if long is one else value)
    if len(initials) > 1 and (short.startswith(initials) or initials.startswith(short)) and len(short) > 1:
        scores.append(0.85 - 0.1 * abs(len(short) - len(initials)))
    if 1 < len(short) <= 4 and short[0] == long[0] and LCSseq.similarity(short, long) == len(short):
        scores.append(0.55)
    scores.append(0.007 * fuzz.token_set_ratio(" ".join(words(given)), " ".join(words(value))))
    return max(scores) + exactness


def _initials(text: str) -> str:
    return "".join(word[0] for word in words(text) if word not in _SMALL_WORDS)


def fragments(given: str) -> list[str]:
    """The value, then parts of it, of which one slip leaves at least one whole. Each is safe in a LIKE pattern."""
    text = "".join(letter if letter.isalnum() else "_" for letter in given.strip().lower()[:LONGEST_NAME])
    middle = len(text) // 2
    halves = [text[: max(middle - 1, 2)], text[middle + 1 :]] if len(text) > 4 else [text[:2], text[-2:]]
    return list(dict.fromkeys(part for part in [text, *halves] if part.strip("_")))


def shown_value(value: object) -> str:
    return str(value) if type(value) is int else text_literal(clip(str(value), 100))
