"""DATABASE arguments in a form that can be written down: it works from any folder, and holds no secret."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sqlward.config.addresses import anchored, name_for, variable_for, without_secrets
from sqlward.config.environment import read_environment, substitute


class Portable(NamedTuple):
    name: str
    address: str
    password_variable: str | None  # must hold the password that was taken out


def make_portable(arguments: Sequence[str], taken: Sequence[str] = ()) -> list[Portable]:
    """The arguments must have loaded as a config, so that their variables are known to be set."""
    environment = read_environment(Path())
    names, found = set(taken), []
    for argument in dict.fromkeys(arguments):
        name = name_for(substitute(argument, environment), names)
        names.add(name)
        address, removed = without_secrets(argument, lambda key: f"${{{variable_for(name, key)}}}")  # noqa: B023
        variable = variable_for(name)
        found.append(
            Portable(
                name,
                address if address.startswith("${") else anchored(address, Path.cwd()),
                variable if "password" in removed or variable in environment else None,
            )
        )
    return found
