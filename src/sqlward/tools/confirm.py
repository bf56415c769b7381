"""How a front end gets the consent of the person behind a call."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple


class Question(NamedTuple):
    id: str
    text: str


class Consent(NamedTuple):
    question_id: str
    given: bool | None  # None: the question was dismissed


@dataclass(frozen=True, slots=True)
class Confirm:
    """Nothing in it may come from a tool's arguments, which a model writes."""

    ask: Callable[[Question], Awaitable[bool | None]] | None = None  # None from it: there is no answer yet
    consent: Consent | None = None  # the answer to an earlier call's question, which came with this one
    by_second_call: bool = False  # the client is a program, and answers for its own user


SECOND_CALL = Confirm(by_second_call=True)
