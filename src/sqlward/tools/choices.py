"""Parameters whose allowed values are read from the data, and so differ from caller to caller."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Self

from sqlward.errors import Refusal
from sqlward.policy.callers import as_list
from sqlward.results.text import clip, quote
from sqlward.tools.model import Call, ToolSpec
from sqlward.tools.params import Param

if TYPE_CHECKING:
    from sqlward.tools.registry import Offer

_SECONDS = 2  # a client waits for the tool list before it can do anything
_MOST_SHOWN = 40
_LONGEST_SHOWN = 60


@dataclass(frozen=True, slots=True, kw_only=True)
class LiveParam(Param):
    allowed: Callable[[Call], Awaitable[list[Any]]]
    source: Hashable  # equal for parameters with the same values

    @classmethod
    def of(cls, param: Param, allowed: Callable[[Call], Awaitable[list[Any]]], source: Hashable) -> Self:
        return cls(
            **{field.name: getattr(param, field.name) for field in fields(param)}, allowed=allowed, source=source
        )


def live_params(offer: Offer) -> list[LiveParam]:
    return [param for param in offer.params.values() if isinstance(param, LiveParam)]


async def with_live_values(call: Call, offers: Iterable[Offer]) -> list[ToolSpec]:
    """Each tool with those values in its descriptions. They are no `enum`, as a client may keep the list for long."""
    offers = list(offers)
    read: dict[Hashable, list[Any]] = {}
    with suppress(TimeoutError):
        async with asyncio.timeout(_SECONDS):
            for offer in offers:
                for param in live_params(offer):
                    for name, call.target in offer.databases.items():
                        if (name, param.name, param.source) not in read:
                            read[name, param.name, param.source] = await _values(call, param)
    specs = []
    for offer in offers:
        properties = dict(offer.spec.input_schema["properties"])
        for param in live_params(offer):
            found = (read.get((name, param.name, param.source), ()) for name in offer.databases)
            if values := list(dict.fromkeys(str(value) for some in found for value in some)):
                about = f"{param.description} {_listing(values)}".strip()
                properties[param.name] = properties[param.name] | {"description": about}
        specs.append(replace(offer.spec, input_schema=offer.spec.input_schema | {"properties": properties}))
    return specs


async def _values(call: Call, param: LiveParam) -> list[Any]:
    try:
        values = await param.allowed(call)
    except Refusal:
        return []
    held = set(map(str, as_list(call.caller.attributes.get(param.name))))
    return [value for value in values if str(value) in held] if held else values


def _listing(values: list[str]) -> str:
    shown = ", ".join(quote(clip(value, _LONGEST_SHOWN)) for value in values[:_MOST_SHOWN])
    return f"One of: {shown}." if len(values) <= _MOST_SHOWN else f"One of many, such as: {shown}."
