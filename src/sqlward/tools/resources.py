"""What MCP offers beside tools: resources, templates of resources, and prompts."""

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from sqlward.config.models import RoleConfig
from sqlward.road import Database
from sqlward.tools.params import Param

if TYPE_CHECKING:
    from sqlward.tools.model import Call

_VARIABLE = re.compile(r"\{(\w+)\}")

Candidates = Callable[["Call", str], Awaitable[Iterable[str]]]
"""Every value that the named variable or argument may take for this call's caller and database."""


@dataclass(frozen=True, slots=True)
class Resource:
    uri: str  # with `{variables}` it is a template; `{database}` chooses the call's database
    name: str
    description: str
    read: Callable[..., Awaitable[str]]  # takes the Call, then each variable but `database` by name
    media_type: str = "text/plain"
    candidates: Candidates | None = None  # for completion
    enumerated: bool = False  # a template of one variable besides `database`, listed once for each candidate
    meta: Mapping[str, Any] | None = None
    uses_database: bool = True
    listed: Callable[[Database, RoleConfig], bool] | None = None

    @property
    def variables(self) -> list[str]:
        return _VARIABLE.findall(self.uri)

    def match(self, uri: str) -> dict[str, str] | None:
        parts = _VARIABLE.split(self.uri)
        found = re.fullmatch("([^/]+)".join(map(re.escape, parts[::2])), uri)
        return dict(zip(parts[1::2], map(unquote, found.groups()), strict=True)) if found else None

    def expand(self, values: Mapping[str, str]) -> str:
        return _VARIABLE.sub(lambda found: quote(values[found[1]], safe=""), self.uri)


@dataclass(frozen=True, slots=True)
class Prompt:
    name: str
    description: str
    write: Callable[..., Awaitable[str]]  # takes the Call, then each parameter by name
    params: tuple[Param, ...] = ()
    candidates: Candidates | None = None  # for completion; default: the parameter's choices
    listed: Callable[[Database, RoleConfig], bool] | None = None
