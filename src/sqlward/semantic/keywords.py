"""Scoring rows by the words that they share with a question."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from sqlward.catalog.words import is_unspaced, stem, terms, words
from sqlward.packs import portable
from sqlward.sql.dialect import Dialect

_MOST_WORDS = 12
_OUTSIDE_TITLE = 0.7  # the weight of a word that is not in the first column
_FILLERS = frozenset(words("a an and any are as at be by for from i in is it me my of on or s something the to with"))


class Keywords:
    def __init__(self, question: str) -> None:
        found = words(question)
        telling = ([word for word in found if word not in _FILLERS] or found)[:_MOST_WORDS]
        self._terms = list(dict.fromkeys(terms(" ".join(telling))))
        # A stem's last letters may be in none of its forms, as in "batteri".
        pieces = [piece for word in telling for piece in (terms(word) if is_unspaced(word) else [_root(word)])]
        # Not every engine's lower() knows letters beyond ASCII, and `words` takes accents off.
        as_typed = [word for word in question.split() if word.isalnum() and not word.isascii()][:_MOST_WORDS]
        pieces += (form for word in as_typed for form in (word.lower(), word[0].upper() + word[1:].lower()))
        self.patterns = {f"word__{at}": f"%{piece}%" for at, piece in enumerate(list(dict.fromkeys(pieces))[:60])}

    def test(self, columns: Iterable[str], dialect: Dialect) -> str:
        """SQL that keeps the rows which may match, so that only they are read."""
        lowered = portable.translate(portable.parse("lower(CAST(x__ AS TEXT))"), dialect.sqlglot)
        texts = [lowered.replace("x__", dialect.quoted(column)) for column in columns]
        return f"({' OR '.join(f'{text} LIKE :{name}' for text in texts for name in self.patterns)})"

    def found_in(self, texts: Sequence[str]) -> dict[str, float]:
        """How strongly a row has each of the question's words."""
        title, rest = set(terms.__wrapped__(texts[0])), set(terms.__wrapped__(" ".join(texts[1:])))
        return {
            term: 1 if in_title else _OUTSIDE_TITLE
            for term in self._terms
            if (in_title := _has(title, term)) or _has(rest, term)
        }

    def scores(self, found: Mapping[str, Mapping[str, float]]) -> dict[str, float]:
        """From 0 to 1: the share of the question's words that a row has, the rarer counting more."""
        rows = Counter(term for held in found.values() for term in held)
        rarity = {term: math.log(2 + len(found) / max(rows[term], 1)) for term in self._terms}
        whole = sum(rarity.values())
        return {
            key: sum(rarity[t] * weight for t, weight in held.items()) / whole for key, held in found.items() if held
        }


def _root(word: str) -> str:
    root = stem(word).removesuffix("i")
    return next(form for form in (root, root[:-1], word) if form and word.startswith(form))


def _has(held: set[str], term: str) -> bool:
    return term in held or (len(term) >= 4 and any(word.startswith(term) for word in held))
