"""The words in names, comments and questions, in a form in which they can be compared."""

import re
import threading
import unicodedata
from functools import cache, lru_cache
from importlib.resources import files

import Stemmer  # type: ignore[import-not-found]

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"  # Chinese, Japanese and Korean
_RUN = rf"[{_UNSPACED}]+|\d+|[^\W\d_{_UNSPACED}]+"  # slow to compile, so left until it is needed
_ASCII_RUN = re.compile("[0-9]+|[A-Za-z]+")
_HUMP = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_IRREGULAR = {"people": "person", "children": "child", "men": "man", "women": "woman", "sold": "sale", "paid": "pay"}
_stemmer, _stemming = Stemmer.Stemmer("english", 0), threading.Lock()


def is_unspaced(word: str) -> bool:
    return not word.isascii() and bool(re.match(f"[{_UNSPACED}]", word))


def _runs(text: str) -> list[str]:
    """Of letters or of digits, without accents."""
    if text.isascii():
        return _ASCII_RUN.findall(text)
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return re.findall(_RUN, unicodedata.normalize("NFC", unaccented))


def words(text: str) -> list[str]:
    """In lower case. `orderID`, `order_id` and `Order Id` are alike; a run of Chinese is one word."""
    found = []
    for run in _runs(text):
        if run.isascii() and not (run.islower() or run.isdigit()):
            found += [hump.lower() for hump in _HUMP.findall(run)]
        else:
            found.append(run.casefold())
    return found


def squashed(text: str) -> str:
    """Its letters and digits alone, without case or accents."""
    return "".join(_runs(text)).casefold()


@lru_cache(maxsize=65_536)
def stem(word: str) -> str:
    with _stemming:
        return str(_stemmer.stemWord(_IRREGULAR.get(word, word))) if word != "ids" else "id"


@lru_cache(maxsize=65_536)
def terms(text: str) -> tuple[str, ...]:
    """The stems of its words, and each pair of neighbouring Chinese characters."""
    found: list[str] = []
    for word in words(text):
        if is_unspaced(word):
            found += [word[at : at + 2] for at in range(max(len(word) - 1, 1))]
        else:
            found.append(stem(word))
    return tuple(found)


@cache
def thesaurus() -> dict[str, frozenset[str]]:
    """For an English stem or a Chinese word, the stems and words that schemas use in its place."""
    related: dict[str, frozenset[str]] = {}
    for line in files(__package__).joinpath("thesaurus.txt").read_text(encoding="utf-8").splitlines():
        group = frozenset() if line.startswith("#") else frozenset(map(stem, line.split()))
        for word in group:
            related[word] = related.get(word, frozenset()) | group - {word}
    return related
