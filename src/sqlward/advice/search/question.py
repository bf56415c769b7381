"""A question, as the words to look for among names and the phrases to look for among values."""

import re
from dataclasses import dataclass
from itertools import pairwise

from sqlward.catalog.words import is_unspaced, stem, terms, thesaurus, words

STOP_WORDS = frozenset(
    """a about above across after all along also among an and any are as at be been before being below between both but
    by can corresponding could did different display distinct do does each either ever every few fewer fewest find for
    from get give greater had has have having he her him his how i if in include including into is it its just least
    less list many me more most much my neither never no nor not of on once one only or other our over per please s
    same she should show so some such t tell than that the their them then there these they this those to together two
    under unique us was we were what when where whether which while who whom whose why will with within without would
    you""".split()  # noqa: SIM905
)
# They usually say what to compute, and only sometimes name a column.
_OPERATIONS = frozenset(
    terms(
        "ascending alphabetical average biggest count descending highest id information largest lowest max maximum "
        "mean min minimum number percentage ratio record result return smallest sort sum table top total value"
    )
)
_SORTING = re.compile(
    r"\b(order (them|it|by|the results?)|in order (of|to)|(\w+scending|alphabetic\w*|reverse\w*) order)\b",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"""(?<![A-Za-z0-9])["'“‘「『《]([^"'“”‘’「」『』《》]{1,100})["'”’」』》](?![A-Za-z0-9])""")
_CAPITALIZED = re.compile(
    r"(?:(?<=[\w,] )|(?<=[^\x00-\x7f]))[A-Z][\w/&'-]*(?: (?:(?:of|the|de|&) )?[A-Z][\w/&'-]*)*", re.ASCII
)
_CODE = re.compile(r"(?<![\w@.-])(?:[\w.+-]+@[\w.-]+\w|[A-Za-z]+[-_]?\d[\w-]*)", re.ASCII)
_YEAR = re.compile(r"(19|20)\d\d")
_RELATED = 0.6


@dataclass(frozen=True, slots=True)
class Word:
    """One thing that the question speaks of."""

    text: str
    forms: dict[str, float]  # the terms that may stand for it, and how surely
    weight: float = 1


def words_of(question: str) -> list[Word]:
    found: dict[str, Word] = {}
    listed = words(_SORTING.sub(" ", question))
    quoted = {word for phrase in _QUOTED.findall(question) for word in words(phrase)}
    glued: dict[str, dict[str, float]] = {word: {} for word in listed}
    for one, other in pairwise(listed):  # "zip code" may be `zipcode`
        glued[one][stem(one + other)] = glued[other][stem(one + other)] = 1
    for text in glued:
        if is_unspaced(text):
            found |= _unspaced(text)
        elif _YEAR.fullmatch(text):
            found.setdefault("year", Word(text, {text: 1, "year": 0.5, "date": 0.3}))
        elif text not in STOP_WORDS:
            term = stem(text)
            is_doubtful = text in quoted or text == "ordered"  # it may be a value, or mean sorted
            weight = 0.3 if term in _OPERATIONS or text.isdigit() else 0.6 if is_doubtful else 1
            found[term] = Word(text, {**_related(term, _RELATED), **glued[text], term: 1}, weight)
    return list(found.values())


def _related(term: str, strength: float) -> dict[str, float]:
    return dict.fromkeys(sorted(thesaurus().get(term, ())), strength)


def _unspaced(run: str) -> dict[str, Word]:
    """Chinese has no spaces, so every pair of characters may be a word, and so may one alone."""
    found = {}
    for at, pair in enumerate(terms(run)):
        translations = _related(run[at : at + 3], 0.8) or _related(pair, 0.8)
        found[pair] = Word(pair, {**translations, **dict.fromkeys(pair, 0.5), pair: 1})
    return found


def marked_phrases(question: str) -> list[str]:
    """What is written like a value: in quotes, with capitals inside a sentence, or as a code."""
    phrases = [*_QUOTED.findall(question), *_CODE.findall(question), *_CAPITALIZED.findall(question)]
    return list(dict.fromkeys(phrase.strip().removesuffix("'s") for phrase in phrases if len(phrase.strip()) > 1))
