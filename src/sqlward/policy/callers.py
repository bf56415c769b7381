"""Who is calling."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from sqlward.config.models import CallerConfig
from sqlward.errors import FORBIDDEN, Refusal


@dataclass(frozen=True, slots=True)
class Caller:
    name: str
    role: str | None  # None for the local caller, who sees every database
    attributes: Mapping[str, Any] = field(default_factory=dict)
    admin: bool = False
    calls_per_minute: int | None = None
    concurrent_calls: int | None = None
    extra_rules: tuple[tuple[str, str], ...] = ()  # (table, condition): a tool's own scope, on top of the role's
    read_only: bool = False  # an admin who views as a role: nothing may be changed
    extra_settings: tuple[tuple[str, str], ...] = ()  # a tool's own database settings; the role's win over them

    @classmethod
    def configured(cls, name: str, config: CallerConfig) -> Self:
        return cls(name, config.role, config.attributes, config.admin, config.calls_per_minute, config.concurrent_calls)

    def narrowed(self, scope: Mapping[str, Any]) -> Self:
        """The same caller with fewer values of some attributes. A value that is not already theirs is refused."""
        attributes = dict(self.attributes)
        for name, wanted in scope.items():
            held = {str(value): value for value in as_list(self.attributes.get(name))}
            asked = [str(value) for value in as_list(wanted)]
            if not asked or not held.keys() >= set(asked):
                choices = f"Choose from: {', '.join(held)}." if held else "Leave it out, and use a filter instead."
                raise Refusal(FORBIDDEN, f"That {name} is outside your scope.", choices)
            attributes[name] = held[asked[0]] if len(asked) == 1 else [held[value] for value in asked]
        return replace(self, attributes=attributes)

    def scoped(self, rules: Mapping[str, str], values: Mapping[str, Any]) -> Self:
        """The same caller under further row rules, whose placeholders take these values."""
        if clash := values.keys() & self.attributes.keys():
            raise Refusal(FORBIDDEN, f"A scope cannot replace your attribute {min(clash)}.", "Rename it in the tool.")
        attributes = {**self.attributes, **values}
        return replace(self, attributes=attributes, extra_rules=(*self.extra_rules, *rules.items()))


LOCAL = Caller("local", None, admin=True)


def as_list(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]
