"""From a pack's parameters to a tool's, and from a call's arguments to the values of its statements."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

from sqlglot import exp

from sqlward.config.section import BadSetting, Location
from sqlward.errors import INVALID_ARGUMENT, INVALID_CONFIG, QUERY_FAILED, Refusal
from sqlward.packs import dates
from sqlward.packs.model import KEYS, Pack, Parameter, WithParameters
from sqlward.packs.statements import PackSql, Spelling
from sqlward.policy.callers import as_list
from sqlward.results.values import json_column
from sqlward.tools.choices import LiveParam
from sqlward.tools.model import Call
from sqlward.tools.params import Param, choices_hint, shown

_MOST_ITEMS = 1_000
_SAMPLES = {"string": None, "integer": 1, "number": 1, "boolean": True, "date": date(2000, 1, 1)}


class Parameters:
    """Raises `BadSetting`."""

    def __init__(
        self, section: WithParameters, pack: Pack, location: Location, cases: Mapping[str, Mapping[str, str]] = {}
    ) -> None:
        """`cases` gives, for a parameter that chooses, each choice's description."""
        self._declared = section.parameters
        self.types: dict[str, str] = {name: parameter.type for name, parameter in section.parameters.items()}
        self.types |= dict.fromkeys(section.values, "date")
        self.lookups: dict[str, PackSql] = {}
        self._fixed: dict[str, tuple[Any, ...]] = {}
        self._date_rules: dict[str, dates.DateRule | None] = {}
        params = []
        for name, parameter in section.parameters.items():
            here = (*location, "parameters", name)
            if name in cases:
                parameter = parameter.model_copy(update={"choices": list(cases[name])})
            if parameter.choices_from:
                self.lookups[name] = PackSql(parameter.choices_from, pack, (*here, "choices_from"), {})
            if parameter.type == "date":
                self._date_rules[name] = self._rule(parameter.default, (*here, "default"))
                if parameter.not_before and self.types.get(parameter.not_before) != "date":
                    raise BadSetting("names no date parameter.", *here, "not_before")
            params.append(self._param(name, parameter, cases.get(name, {}), here))
        for name, text in section.values.items():
            self._date_rules[name] = self._rule(text, (*location, "values", name))
        self.params = tuple(params)
        self._date_order = self._ordered(location)

    @property
    def samples(self) -> dict[str, Any]:
        """Values of the right types, with which a statement can be tried."""
        return {KEYS: None} | {name: _SAMPLES[kind] for name, kind in self.types.items()}

    async def resolve(self, call: Call, arguments: Mapping[str, Any]) -> dict[str, Any]:
        values = dict(arguments)
        for name in self.lookups:
            if values[name] is not None:
                chosen = [await self._choose(call, name, value) for value in as_list(values[name])]
                values[name] = chosen if self._declared[name].many else chosen[0]
        if self._date_order:
            await self._settle_dates(call, values)
        return values

    async def allowed(self, name: str, call: Call) -> list[Any]:
        if name not in self.lookups:
            return list(self._fixed.get(name, ()))
        rows = await call.query((await self._lookup(call, name)).sql, limit=_MOST_ITEMS)
        found = json_column([row[0] for row in rows.rows], rows.columns[0])
        return list(dict.fromkeys([*self._fixed[name], *(value for value in found if value is not None)]))

    async def _choose(self, call: Call, name: str, value: Any) -> Any:
        if value in self._fixed[name]:
            return value
        lookup = await self._lookup(call, name)
        column = lookup_column(lookup).sql(call.database.engine.dialect.sqlglot)
        try:
            sql = f"SELECT {column} FROM (\n{lookup.sql}\n) allowed WHERE {column} = :value LIMIT 1"
            rows = await call.query(sql, {"value": value})
            # An engine may find 'a ' or '1x' equal to what it holds, so it is the held value that counts.
            if rows.rows and str(rows.rows[0][0]) == str(value):
                return value
        except Refusal as refusal:
            if refusal.code != QUERY_FAILED:  # as when the value is not of the column's type
                raise
        allowed = await self.allowed(name, call)
        matches = [item for item in allowed if item == value or str(item).casefold() == str(value).strip().casefold()]
        if len(matches) == 1:
            return matches[0]
        hint = choices_hint(value, map(str, allowed)) if allowed else "The data has no value for it."
        raise Refusal(INVALID_ARGUMENT, f"{name} cannot be {shown(value)}.", hint)

    async def _lookup(self, call: Call, name: str) -> Spelling:
        access = await call.database.last_access(call.caller)
        return self.lookups[name].on(call.database.engine.dialect, access.book.catalog)

    async def _settle_dates(self, call: Call, values: dict[str, Any]) -> None:
        rules = {name: values.get(name) or self._date_rules[name] for name in self._date_order}
        today = date.min
        if any(rule and rule.start is None for rule in rules.values()):
            # The database's own day, by which its statements group.
            today = date.fromisoformat(str((await call.query("SELECT CURRENT_DATE")).rows[0][0]))
        for name, rule in rules.items():
            values[name] = rule and rule.on(today, values)
        for name, parameter in self._declared.items():
            earlier = parameter.not_before
            if earlier and values[name] and values[earlier] and values[name] < values[earlier]:
                message = f"{name} ({values[name]}) is before {earlier} ({values[earlier]})."
                raise Refusal(INVALID_ARGUMENT, message, "Swap them, or give both.")

    def _rule(self, text: object, location: Location) -> dates.DateRule | None:
        try:
            rule = None if text is None else dates.read_rule(text)
        except ValueError as error:
            raise BadSetting(f"{error}. Write it like 2026-03-01 or today - 29 days.", *location) from None
        for name, kind in rule.names.items() if rule else ():
            if self.types.get(name) != kind:
                raise BadSetting(f"needs `{name}` to be a parameter of the type {kind}.", *location)
        return rule

    def _ordered(self, location: Location) -> list[str]:
        from graphlib import CycleError, TopologicalSorter

        needs = {
            name: self._date_rules.keys() & (rule.names if rule else ()) for name, rule in self._date_rules.items()
        }
        try:
            return list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            raise BadSetting(
                f"has dates that follow from each other: {', '.join(error.args[1][1:])}.", *location
            ) from None

    def _param(self, name: str, parameter: Parameter, cases: Mapping[str, str], location: Location) -> Param:
        about = parameter.description.strip()
        about += "." if about and about[-1].isalnum() else ""
        if parameter.type == "date":
            usual = f" Default: {parameter.default}." if parameter.default else ""
            about = f"{about} {dates.FORMS}.{usual}".strip()
            return Param(name, "string", about, parameter.required, read=dates.read_argument)
        low, high = (int(n) if n is not None and n.is_integer() else n for n in (parameter.minimum, parameter.maximum))
        param = Param(name, parameter.type, minimum=low, maximum=high, pattern=parameter.pattern)
        self._fixed[name] = tuple(_checked(param, choice, (*location, "choices")) for choice in parameter.choices)
        if self._fixed[name] and not parameter.choices_from and parameter.type != "boolean":
            param = replace(param, choices=self._fixed[name])
            listed = (f"{choice} ({cases[choice]})" if cases.get(choice) else str(choice) for choice in param.choices)
            about = f"{about} One of: {', '.join(listed)}.".strip()
        default: Any = parameter.default
        if parameter.many:
            param = Param(name, "array", minimum=1, maximum=_MOST_ITEMS, items=param)
            default = None if default is None else as_list(default)
        default = None if default is None else _checked(param, default, (*location, "default"))
        param = replace(param, description=about, required=parameter.required, default=default)
        if parameter.choices_from:
            return LiveParam.of(
                param, partial(self.allowed, name), (*parameter.choices_from.items(), self._fixed[name])
            )
        return param


def lookup_column(lookup: Spelling) -> exp.Expr:
    outputs = lookup.tree.selects if isinstance(lookup.tree, exp.Query) else []
    with suppress(ValueError):
        (output,) = outputs
        if isinstance(name := output.args.get("alias") or output.this, exp.Identifier):
            return name
    raise Refusal(INVALID_CONFIG, "It must select just one column, with a name.", "Give the column an alias.")


def _checked(param: Param, value: Any, location: Location) -> Any:
    try:
        return param.check(value if isinstance(value, list) else str(value), "It")
    except Refusal as refusal:
        raise BadSetting(f"does not fit its own parameter. {refusal.message} {refusal.hint}", *location) from None
