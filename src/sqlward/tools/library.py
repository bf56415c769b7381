"""Listing, reading and completing the resources and prompts that are open to one role."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from sqlward.errors import NOT_FOUND, Refusal
from sqlward.road import Database
from sqlward.tools.model import Call
from sqlward.tools.params import check_arguments, choices_hint, object_schema, shown
from sqlward.tools.resources import Prompt, Resource

MOST_LISTED = 1_000  # of one template in one database; the rest can still be read and completed

Databases = Mapping[str, Database]

log = logging.getLogger("sqlward")


class Library:
    def __init__(self) -> None:
        self._resources: dict[str, tuple[Resource, Databases]] = {}
        self._prompts: dict[str, tuple[Prompt, Databases]] = {}

    def add(self, item: Resource | Prompt, databases: Databases) -> None:
        if isinstance(item, Resource):
            self._resources[item.uri] = item, databases
        else:
            self._prompts[item.name] = item, databases

    @property
    def templates(self) -> list[Resource]:
        return [resource for resource, _ in self._resources.values() if resource.variables]

    @property
    def prompts(self) -> list[Prompt]:
        return [prompt for prompt, _ in self._prompts.values()]

    def outline(self) -> tuple[object, object]:
        """What the lists of resources and of prompts rest on, to tell whether a reload changed them."""
        resources = [
            (item.uri, item.name, item.description, [*databases.values()] if item.enumerated else None)
            for item, databases in self._resources.values()
        ]
        prompts = [(item.name, item.description, object_schema(item.params)) for item in self.prompts]
        return resources, prompts

    async def resources(self, call: Call) -> list[Resource]:
        listing = []
        for resource, databases in self._resources.values():
            if not resource.variables:
                listing.append(resource)
            elif resource.enumerated:
                for database in databases.values():
                    call.target = database
                    listing += await _instances(resource, call)
        return listing

    async def read(self, call: Call, uri: str) -> tuple[Resource, str]:
        for resource, databases in [self._resources[uri]] if uri in self._resources else self._resources.values():
            if (variables := resource.match(uri)) is None:
                continue
            if database := _choose(databases, variables.pop("database", None)):
                call.target = database if resource.uses_database else None
                return resource, await resource.read(call, **variables)
        raise Refusal(NOT_FOUND, f"You have no resource {shown(uri)}.", "List the resources to see yours.")

    async def prompt(self, call: Call, name: str, arguments: Mapping[str, Any]) -> tuple[Prompt, str]:
        if name not in self._prompts:
            raise Refusal(NOT_FOUND, f"You have no prompt {shown(name)}.", choices_hint(name, self._prompts))
        prompt, databases = self._prompts[name]
        call.target = _choose(databases, None)
        # A client's form sends the fields that were left blank.
        given = {key: value for key, value in arguments.items() if value != ""}
        values = check_arguments({param.name: param for param in prompt.params}, given)
        return prompt, await prompt.write(call, **values)

    async def complete(
        self, call: Call, subject: str, argument: str, typed: str, known: Mapping[str, str]
    ) -> list[str]:
        """The values for an argument of a template or a prompt: those that start as typed, then those that hold it."""
        found = self._resources.get(subject) or self._prompts.get(subject)
        if found is None:
            return []
        item, databases = found
        params = {param.name: param for param in item.params} if isinstance(item, Prompt) else {}
        values: Iterable[str] = ()
        if isinstance(item, Resource) and argument == "database":
            values = databases
        elif argument in params and params[argument].choices:
            values = map(str, params[argument].choices)
        elif item.candidates and argument in (item.variables if isinstance(item, Resource) else params):
            call.target = _choose(databases, known.get("database"))
            values = await item.candidates(call, argument) if call.target else ()
        typed = typed.casefold()
        return sorted((v for v in values if typed in v.casefold()), key=lambda v: not v.casefold().startswith(typed))


def _choose(databases: Databases, name: str | None) -> Database | None:
    return next(iter(databases.values())) if name is None else databases.get(name)


async def _instances(template: Resource, call: Call) -> list[Resource]:
    (variable,) = set(template.variables) - {"database"}
    try:
        values = list(await template.candidates(call, variable)) if template.candidates else []
    except Refusal as refusal:  # one database that is down must not hide the others' resources
        log.warning("The resources of %s are not listed: %s.", call.database.name, refusal.code)
        return []
    return [
        replace(template, uri=template.expand({"database": call.database.name, variable: value}), name=value)
        for value in values[:MOST_LISTED]
    ]
