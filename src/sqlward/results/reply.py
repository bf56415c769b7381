"""The outcome of a call, in the forms that front ends send."""

from typing import Any, Self

import orjson

from sqlward.config.models import Limits
from sqlward.errors import Refusal
from sqlward.results.answer import Answer, Image
from sqlward.results.budget import render, too_large
from sqlward.results.envelope import JsonForm, envelope
from sqlward.results.model import Rows, Window
from sqlward.results.text import TextForm, clip, note_lines, one_line
from sqlward.results.values import dump

_TEXT_FORM = TextForm()
_LONGEST_MESSAGE = 2_000  # a database's error may quote a whole cell


class Reply:
    """An answer or a refusal. `text` is what MCP sends: the compact form, or the envelope's JSON if that was asked."""

    __slots__ = ("_envelope", "_limits", "_pages", "calls_remaining", "elapsed_ms", "result", "text", "wants_json")

    def __init__(
        self,
        result: Rows | Answer | Refusal,
        wants_json: bool = False,
        elapsed_ms: float = 0,
        limits: Limits | None = None,
        pages: bool = False,
    ) -> None:
        self.result = result
        self.wants_json = wants_json
        self.elapsed_ms = elapsed_ms
        self.calls_remaining: int | None = None
        self._limits = limits
        self._pages = pages
        self._envelope: dict[str, Any] | None = None
        self.text = self._render(wants_json)

    @property
    def success(self) -> bool:
        return not isinstance(self.result, Refusal)

    @property
    def refusal(self) -> Refusal | None:
        return self.result if isinstance(self.result, Refusal) else None

    @property
    def image(self) -> Image | None:
        return self.result.image if isinstance(self.result, Answer) else None

    @property
    def envelope(self) -> dict[str, Any]:
        if self._envelope is None:
            try:
                text = self.text if self.wants_json else self._render(as_json=True)
            except Refusal as refusal:  # it fitted as text, but does not as JSON
                text = _refusal_json(refusal)
            self._envelope = orjson.loads(text)
        return self._envelope

    @property
    def data(self) -> Any:
        """The envelope's data. For a refused call this raises the refusal, so that it cannot pass for no rows."""
        self.raise_for_refusal()
        return (self.envelope if self.envelope["success"] else orjson.loads(self._render(as_json=True)))["data"]

    def raise_for_refusal(self) -> Self:
        if isinstance(self.result, Refusal):
            raise self.result
        return self

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Reply {clip(self.text, 200)!r}>"

    def _render(self, as_json: bool) -> str:
        result = self.result
        if isinstance(result, Refusal):
            return _refusal_json(result) if as_json else _refusal_text(result)
        limits = self._limits or Limits()
        if isinstance(result, Rows):
            window = result.window or Window(limits.rows, limits.characters)
            return render(result, window, JsonForm(self.elapsed_ms) if as_json else _TEXT_FORM, self._pages)
        text = render_answer(result, as_json, self.elapsed_ms)
        if len(text) > limits.max_characters:
            raise too_large(limits.max_characters)
        return text


def render_answer(answer: Answer, as_json: bool, elapsed_ms: float) -> str:
    if as_json:
        count = len(answer.data) if isinstance(answer.data, list) else 1
        return envelope(answer, (), answer.data, count, elapsed_ms)
    body = dump(answer.data) if answer.text is None else answer.text
    return "\n".join(filter(None, [body, *note_lines(answer.notes)]))


def _bounded(text: str) -> str:
    return clip(text, _LONGEST_MESSAGE).encode(errors="replace").decode()


def _refusal_text(refusal: Refusal) -> str:
    risk = f" (risk: {refusal.risk})" if refusal.risk else ""
    return f"{refusal.code}: {one_line(_bounded(refusal.message))}{risk}\nhint: {one_line(_bounded(refusal.hint))}"


def _refusal_json(refusal: Refusal) -> str:
    error: dict[str, Any] = {
        "code": str(refusal.code),
        "message": _bounded(refusal.message),
        "hint": _bounded(refusal.hint),
    }
    if refusal.risk:
        error["risk"] = refusal.risk
    if refusal.retry_after is not None:
        error["retry_after"] = refusal.retry_after
    return dump({"success": False, "error": error | refusal.details})
