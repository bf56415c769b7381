"""What the readers of an intent's parts share: models and people spell one request in many ways."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import orjson

from sqlward.errors import INVALID_ARGUMENT, Refusal
from sqlward.tools.params import Param, choices_hint, shown

LONGEST_TEXT = 256
MOST_ITEMS = 100

_NOT_A_LETTER = re.compile(r"[\s_\-\"`'\[\]]+")
_UNSENDABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Lenient(Param):
    """It advertises one plain form, and leaves what comes to `read`, which takes others too."""

    def check(self, given: Any, path: str) -> Any:
        return self.read(given) if self.read else given


def invalid(message: str, hint: str) -> Refusal:
    return Refusal(INVALID_ARGUMENT, message, hint)


@lru_cache(4096)
def plain(name: str) -> str:
    """The form in which `Product line`, `productLine` and `product_line` are equal."""
    return _NOT_A_LETTER.sub("", name).casefold()


def checked_text(text: str, what: str) -> str:
    if len(text) > LONGEST_TEXT:
        raise invalid(f"{what} is over {LONGEST_TEXT} characters.", "Shorten it.")
    if _UNSENDABLE.search(text):
        raise invalid(f"{what} holds a NUL or half a surrogate pair.", "Remove that character.")
    return text


def read_name(given: Any, what: str) -> str:
    if type(given) is int and abs(given) < 2**63:
        return str(given)
    if not isinstance(given, str) or not given.strip():
        raise invalid(f"{what} must be a name.", "Action suggest lists the targets and their fields.")
    return checked_text(given, what).strip()


def decoded(given: Any) -> Any:
    """Some clients send an array or an object as its JSON text."""
    if isinstance(given, str) and given.lstrip()[:1] in ("[", "{"):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(given)
    return given


def as_items(given: Any, what: str, split: Callable[[str], list[str]] | None = None) -> list[Any]:
    """A list, from a list, one item alone, or a text of several."""
    given = decoded(given)
    if given is None:
        return []
    if isinstance(given, str):
        given = [part for part in (split(given) if split else given.split(",")) if part.strip()]
    items = list(given) if isinstance(given, list | tuple) else [given]
    if len(items) > MOST_ITEMS:
        raise invalid(f"{what} has over {MOST_ITEMS} items.", "Ask for less at once.")
    return items


def with_keys(given: Mapping[Any, Any], spellings: Mapping[str, str], what: str) -> dict[str, Any]:
    """The object under its proper keys. A key that is not understood could change the answer, so it is refused."""
    proper: dict[str, Any] = {}
    for key, value in given.items():
        name = spellings.get(key) or spellings.get(plain(str(key)[:LONGEST_TEXT]))
        if name is None:
            if value is not None:
                raise invalid(f"{what} has no key {shown(key)}.", choices_hint(key, dict.fromkeys(spellings.values())))
        elif proper.get(name) is None:
            proper[name] = value
        elif value is not None:
            raise invalid(f"{what} gives {name} twice.", "Give it once.")
    return proper


def spellings_of(**words: str) -> dict[str, str]:
    """`spellings_of(field="column name")` reads field, column and name as field."""
    return {plain(word): name for name, others in words.items() for word in (name, *others.split())}
