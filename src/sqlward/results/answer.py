"""What a tool returns when its answer is not one table."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlward.results.model import Note


class Image(NamedTuple):
    content: bytes
    media_type: str


@dataclass(slots=True)
class Answer:
    data: Any  # plain JSON values
    text: str | None = None  # the text form; default: `data` as compact JSON
    truncated: bool = False
    notes: list[Note] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)  # shown in the envelope alone
    image: Image | None = None
    meta: dict[str, Any] = field(default_factory=dict)  # MCP's `_meta`: for the client, never for the model
