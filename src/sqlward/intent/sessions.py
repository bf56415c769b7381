"""Sessions and cursors in the state store. Each is found only by the caller, in the role, that made it."""

import hashlib
import secrets
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from sqlward.errors import Code, Refusal
from sqlward.intent.paging import Page
from sqlward.intent.request import Intent, read_intent
from sqlward.policy.callers import Caller
from sqlward.results.values import dump
from sqlward.state.store import Quota, Store
from sqlward.tools.model import Call
from sqlward.tools.params import shown

UNKNOWN_SESSION = Code("unknown_session", 400, "The session or cursor has expired, or is not this caller's.")

_FORMAT_VERSION = 1

Kind = Literal["session", "cursor"]


class Search(NamedTuple):
    """All that it takes to run a request again."""

    session_id: str
    database: str
    intent: Intent
    scope: Mapping[str, Any]
    page: Page | None = None  # a cursor's
    now: str | None = None  # a cursor's: every page has the same "today"


def new_name(kind: Kind) -> str:
    return f"{kind[0]}_{secrets.token_hex(6)}"


async def find(store: Store, caller: Caller, kind: Kind, name: str) -> Search | None:
    held = await store.get(f"{_owner(kind, caller.name, caller.role)}:{name}")
    if held is None or held["version"] != _FORMAT_VERSION:
        return None
    page = Page(*held["page"]) if held["page"] else None
    return Search(held["session_id"], held["database"], read_intent(held["intent"]), held["scope"], page, held["now"])


async def load(call: Call, kind: Kind, name: str) -> Search:
    search = await find(call.store, call.caller, kind, name)
    if search is None:
        hint = "It may have expired. Send the whole intent again with action query."
        raise Refusal(UNKNOWN_SESSION, f"You have no {kind} {shown(name)}.", hint)
    return search


async def save(call: Call, kind: Kind, name: str, search: Search) -> None:
    settings, owner = call.config.sessions, _owner(kind, call.caller.name, call.caller.role)
    held = search._asdict() | {"intent": search.intent.as_json(), "page": search.page and list(search.page)}
    quota = Quota(owner, settings.per_caller)
    await call.store.put(f"{owner}:{name}", held | {"version": _FORMAT_VERSION}, settings.lifetime_seconds, quota)


@lru_cache(1024)
def _owner(kind: Kind, name: str, role: str | None) -> str:
    return f"{kind}:{hashlib.sha256(dump([name, role]).encode()).hexdigest()[:32]}"
