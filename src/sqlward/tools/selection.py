"""The tools that a deployment serves: the built-in ones and its packs', as far as `tools` keeps them."""

from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from sqlward.config.models import Config
from sqlward.config.packs import pack_files
from sqlward.errors import INVALID_CONFIG, Refusal
from sqlward.road import Database
from sqlward.tools.model import Tool
from sqlward.tools.params import choices_hint, shown
from sqlward.tools.registry import Offering
from sqlward.tools.resources import Resource

if TYPE_CHECKING:
    from sqlward.packs.loading import LoadedPack

MINIMAL = ("execute_sql", "get_table_schema")


def load_packs(config: Config, databases: Mapping[str, Database]) -> list[LoadedPack]:
    if not (files := pack_files(config)):
        return []
    from sqlward.packs.loading import LoadedPack

    return [LoadedPack(path, {name: databases[name] for name in names}) for path, names in files.items()]


def select(own: Sequence[Offering], packs: Sequence[LoadedPack], wanted: Sequence[str] | None) -> list[Offering]:
    _check_distinct(own, packs)
    declared = [item for pack in packs for item in pack.offerings]
    offerings = [*own, *declared]
    if wanted is None:
        return offerings
    names = [item.name for item in offerings if isinstance(item, Tool)]
    groups = {"all": names, "minimal": [*MINIMAL, *(item.name for item in declared)]}
    kept = {name for word in wanted for name in groups.get(word.lower()) or _matching(word, names)}
    return [item for item in offerings if item.name in kept or not isinstance(item, Tool)]


def _matching(pattern: str, names: Collection[str]) -> list[str]:
    if found := [name for name in names if fnmatchcase(name.lower(), pattern.lower())]:
        return found
    hint = choices_hint(pattern, ["minimal", "all", *names])
    raise Refusal(INVALID_CONFIG, f"`tools` names {shown(pattern)}, and there is no such tool.", hint)


def _check_distinct(own: Sequence[Offering], packs: Sequence[LoadedPack]) -> None:
    homes = {_key(item): "sqlward" for item in own}
    for pack in packs:
        for item in pack.offerings:
            if (key := _key(item)) in homes:
                raise Refusal(INVALID_CONFIG, f"{pack.path}: {homes[key]} already has the {key}.", "Rename it.")
            homes[key] = str(pack.path)


def _key(item: Offering) -> str:
    return f"{type(item).__name__.lower()} {item.uri if isinstance(item, Resource) else item.name}"
