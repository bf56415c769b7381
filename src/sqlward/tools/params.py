"""A tool's parameters: one declaration gives both the JSON Schema and the checks."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import orjson

from sqlward.errors import INVALID_ARGUMENT, Refusal
from sqlward.results.text import clip

ParamType = Literal["string", "integer", "number", "boolean", "array", "object"]


@dataclass(frozen=True, slots=True)
class Param:
    name: str
    type: ParamType = "string"
    description: str = ""
    required: bool = False
    default: Any = None
    choices: tuple[Any, ...] = ()  # text is matched in any letter case
    minimum: float | None = None  # a number's value, a string's length or an array's items
    maximum: float | None = None
    pattern: str | None = None
    items: Param | None = None  # of an array; default: strings
    fields: tuple[Param, ...] = ()  # of an object; default: any
    read: Callable[[Any], Any] | None = None  # replaces the type's own reading; a ValueError's text is shown
    listed: bool = True  # False: accepted, but left out of the schema

    def schema(self) -> dict[str, Any]:
        """Flat, as every client accepts it: one type, and no unions or references."""
        schema = object_schema(self.fields) if self.fields else {"type": self.type}
        low, high = _BOUND_KEYWORDS.get(self.type, ("minimum", "maximum"))
        details = {
            "description": self.description or None,
            "enum": list(self.choices) or None,
            "default": self.default,
            low: self.minimum,
            high: self.maximum,
            "pattern": self.pattern,
            "items": (self.items or _ANY_STRING).schema() if self.type == "array" else None,
        }
        return schema | {keyword: value for keyword, value in details.items() if value is not None}

    def check(self, given: Any, path: str) -> Any:
        try:
            value = (self.read or _READERS[self.type])(given)
        except ValueError as error:
            raise _invalid(f"{path} {error}.", self.hint()) from None
        if self.choices and value not in self.choices:
            value = self._choose(value, path)
        if self.minimum is not None or self.maximum is not None:
            size = len(value) if self.type in _BOUND_KEYWORDS else value
            if (self.minimum is not None and size < self.minimum) or (self.maximum is not None and size > self.maximum):
                raise _invalid(f"{path} is out of range.", self.hint())
        if self.pattern and not re.search(_LAST_ANCHOR.sub(r"\\Z", self.pattern), value):
            raise _invalid(f"{path} is not of the right form.", f"It must match {self.pattern}")
        if self.type == "array":
            return [(self.items or _ANY_STRING).check(item, f"{path}[{at}]") for at, item in enumerate(value)]
        if self.fields:
            return check_arguments({field.name: field for field in self.fields}, value, f"{path}.")
        return value

    def _choose(self, value: Any, path: str) -> Any:
        matches = [choice for choice in self.choices if str(choice).casefold() == str(value).casefold()]
        if len(matches) != 1:
            raise _invalid(f"{path} cannot be {shown(value)}.", choices_hint(value, map(str, self.choices)))
        return matches[0]

    def hint(self) -> str:
        if self.choices:
            return choices_hint("", map(str, self.choices))
        bounds = [f"at {word} {n:,}" for word, n in (("least", self.minimum), ("most", self.maximum)) if n is not None]
        unit = {"string": " characters", "array": " items"}.get(self.type, "")
        limits = f", {' and '.join(bounds)}{unit}" if bounds else ""
        return f"Give {'an' if self.type[0] in 'aio' else 'a'} {self.type}{limits}. {self.description}".strip()


# JSON Schema's `$` is the very end, while Python's also stands before a last line break.
_LAST_ANCHOR = re.compile(r"(?<!\\)\$\Z")
_ANY_STRING = Param("")
_BOUND_KEYWORDS = {"string": ("minLength", "maxLength"), "array": ("minItems", "maxItems")}


def object_schema(params: Sequence[Param]) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": "object", "properties": {p.name: p.schema() for p in params if p.listed}}
    if required := [param.name for param in params if param.required]:
        schema["required"] = required
    return schema


def check_arguments(params: Mapping[str, Param], given: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """A value for every parameter. Null is the same as leaving one out."""
    for name, value in given.items():
        if name not in params and value is not None:
            raise _invalid(f"There is no argument {shown(f'{prefix}{name}')}.", choices_hint(name, params))
    checked = {}
    for name, param in params.items():
        value = given.get(name)
        if value is not None:
            checked[name] = param.check(value, prefix + name)
        elif param.required:
            raise _invalid(f"{prefix}{name} is required.", param.hint())
        else:
            checked[name] = param.default
    return checked


def shown(value: Any) -> str:
    """A caller's own text, safe to repeat in a message."""
    return repr(clip(str(value), 80))


def choices_hint(given: Any, choices: Iterable[str]) -> str:
    from rapidfuzz import fuzz, process, utils

    names = list(choices)
    if not names:
        return "Leave it out."
    nearest = process.extractOne(
        str(given)[:200], names, scorer=fuzz.WRatio, processor=utils.default_process, score_cutoff=60
    )
    listing = f"Choose from: {clip(', '.join(names), 1_000)}."
    return f"Did you mean {nearest[0]}? {listing}" if nearest else listing


def _invalid(message: str, hint: str) -> Refusal:
    return Refusal(INVALID_ARGUMENT, message, hint)


def _string(value: Any) -> str:
    if isinstance(value, str):
        if not value.isascii() and _SURROGATE.search(value):
            raise ValueError("is not valid Unicode")
        return value
    if type(value) is int:  # a client that guesses types sends the name 2024 as a number
        return str(value)
    raise ValueError("must be a string")


def _number(value: Any) -> int | float:
    if isinstance(value, str) and _NUMERAL.fullmatch(value):
        value = int(value) if value.strip().lstrip("+-").isdigit() else float(value)
    if type(value) is int or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise ValueError("must be a number")


def _integer(value: Any) -> int:
    number = _number(value)
    if number != int(number) or abs(number) >= (2**63 if isinstance(number, int) else 2**53):
        raise ValueError("must be a whole number of at most 64 bits")
    return int(number)


def _boolean(value: Any) -> bool:
    word = str(value).strip().lower() if isinstance(value, str | int) else ""
    if word not in ("true", "false", "1", "0"):
        raise ValueError("must be true or false")
    return word in ("true", "1")


def _decoded(value: Any) -> Any:
    """Some clients send an array or an object as its JSON text."""
    if isinstance(value, str):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(value)
    return value


def _array(value: Any) -> Sequence[Any]:
    if isinstance(items := _decoded(value), list | tuple):
        return items
    raise ValueError("must be an array")


def _object(value: Any) -> Mapping[str, Any]:
    if isinstance(fields := _decoded(value), Mapping):
        return fields
    raise ValueError("must be an object")


_SURROGATE = re.compile("[\ud800-\udfff]")
_NUMERAL = re.compile(r"\s*+[+-]?(?:\d{1,40}(?:\.\d{0,40})?|\.\d{1,40})(?:[eE][+-]?\d{1,3})?\s*+", re.ASCII)
_READERS: dict[str, Callable[[Any], Any]] = {
    "string": _string,
    "integer": _integer,
    "number": _number,
    "boolean": _boolean,
    "array": _array,
    "object": _object,
}
