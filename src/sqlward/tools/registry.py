"""Which tools a caller gets, and on which databases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from sqlward.config.models import RoleConfig
from sqlward.errors import FORBIDDEN, INVALID_ARGUMENT, UNKNOWN_DATABASE, UNKNOWN_TOOL, Refusal
from sqlward.policy.callers import Caller
from sqlward.road import Database
from sqlward.tools.library import Library
from sqlward.tools.model import Tool, ToolSpec
from sqlward.tools.params import Param, choices_hint, object_schema, shown
from sqlward.tools.resources import Prompt, Resource

Offering = Tool | Resource | Prompt

FORMAT = Param("format", choices=("text", "json"))
_MOST_MENUS = 1_024  # a token can name any role


@dataclass(frozen=True, slots=True)
class Offer:
    """A tool as it is open to one role."""

    tool: Tool
    spec: ToolSpec
    params: Mapping[str, Param]  # the tool's own
    databases: Mapping[str, Database]  # those on which the role has the tool
    visible: frozenset[str]  # every database that the role sees

    def database(self, name: Any) -> Database:
        if name is None:
            if len(self.databases) == 1:
                return next(iter(self.databases.values()))
            raise Refusal(INVALID_ARGUMENT, "database is required.", choices_hint("", self.databases))
        if found := self.databases.get(str(name)):
            return found
        hint = choices_hint(name, self.databases)
        if str(name) in self.visible:
            raise Refusal(FORBIDDEN, f"You do not have {self.tool.name} on {name}.", hint)
        raise Refusal(UNKNOWN_DATABASE, f"There is no database {shown(name)}.", hint)


class Menu:
    """Every tool, resource and prompt that is open to one role."""

    def __init__(
        self, offerings: Sequence[Offering], databases: Mapping[str, Database], caller: Caller, hand_picked: bool
    ) -> None:
        self._roles = {name: role for name, database in databases.items() if (role := database.role(caller))}
        self.offers: dict[str, Offer] = {}
        self.library = Library()
        for item in offerings:
            open_on = {
                name: databases[name] for name, role in self._roles.items() if _allows(role, item, databases[name])
            }
            if not open_on:
                continue
            if not isinstance(item, Tool):
                self.library.add(item, open_on)
            elif (caller.admin or item.category != "administrative") and (item.read_only or not caller.read_only):
                params = {param.name: param for param in item.params}
                self.offers[item.name] = Offer(item, self._spec(item, open_on), params, open_on, frozenset(self._roles))
                for resource in item.resources:
                    self.library.add(resource, open_on)
        # The local caller can run administrative tools, but their assistant need not read about them.
        lists_all = hand_picked or caller.role is not None
        self.listed = [offer for offer in self.offers.values() if lists_all or offer.tool.category != "administrative"]
        self.specs = tuple(offer.spec for offer in self.listed)

    def offer(self, name: str) -> Offer:
        if found := self.offers.get(name):
            return found
        names = [spec.name for spec in self.specs]
        hint = choices_hint(name, names) if names else "Ask the administrator to give your role a database."
        raise Refusal(UNKNOWN_TOOL, f"You have no tool {shown(name)}.", hint)

    def _spec(self, tool: Tool, databases: Mapping[str, Database]) -> ToolSpec:
        params = list(tool.params)
        own = {param.name for param in params}
        if tool.uses_database and len(self._roles) > 1 and "database" not in own:
            # Every character of the list is read in each conversation, so only the first tool says what they hold.
            about = [f"{name}: {db.config.description}" for name, db in databases.items() if db.config.description]
            description = "" if self.offers else "; ".join(about)
            params.append(Param("database", "string", description, len(databases) > 1, choices=tuple(databases)))
        if "format" not in own:
            params.append(FORMAT)
        description = tool.description.replace("{dialect}", _dialects(databases))
        schema = object_schema(params)
        if tool.writes_if and any(tool.writes_if(db, self._roles[name]) for name, db in databases.items()):
            tool = replace(tool, read_only=False)
        return ToolSpec(
            tool.name, description, schema, tool.category, tool.read_only, tool.destructive, tool.idempotent, tool.meta
        )


class Registry:
    def __init__(
        self, offerings: Sequence[Offering], databases: Mapping[str, Database], hand_picked: bool = False
    ) -> None:
        tools = [item for item in offerings if isinstance(item, Tool)]
        self._offerings = offerings
        self._hand_picked = hand_picked
        self.tools = {tool.name: tool for tool in tools}
        if len(self.tools) < len(tools):
            raise ValueError("Two tools have the same name.")
        self._databases = databases
        self._menus: dict[tuple[str | None, bool, bool], Menu] = {}

    def menu(self, caller: Caller) -> Menu:
        key = caller.role, caller.admin, caller.read_only
        menu = self._menus.get(key)
        if menu is None:
            if len(self._menus) >= _MOST_MENUS:
                self._menus.clear()
            menu = self._menus[key] = Menu(self._offerings, self._databases, caller, self._hand_picked)
        return menu


def _allows(role: RoleConfig, item: Offering, database: Database) -> bool:
    return (
        (role.sql or not (isinstance(item, Tool) and item.takes_sql))
        and (role.tools is None or any(fnmatchcase(item.name, pattern) for pattern in role.tools))
        and (item.listed is None or item.listed(database, role))
    )


def _dialects(databases: Mapping[str, Database]) -> str:
    titles = {name: database.engine.dialect.title for name, database in databases.items()}
    if len(set(titles.values())) == 1:
        return next(iter(titles.values()))
    return ", ".join(f"{title} for {name}" for name, title in titles.items())
