"""From a config file and DATABASE arguments to one `Config`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sqlward.config.addresses import anchored, file_of, is_data, is_path, name_for, variable_for, without_secrets
from sqlward.config.environment import read_environment, substitute
from sqlward.config.models import Config
from sqlward.errors import INVALID_CONFIG, Refusal

DEFAULT_FILES = ("sqlward.yaml", "sqlward.yml")
_NAME_ONE = "Give a database's URL or path, or --config FILE. `sqlward demo` makes a database to try."


def find_config(path: str | Path | None, databases: Sequence[str | Path]) -> Path | None:
    """The file to read: the one named or, where no database is named either, the one in this folder."""
    if path is not None:
        return Path(path).expanduser()
    if databases:
        return None
    for name in DEFAULT_FILES:
        if Path(name).exists():
            return Path(name)
    raise Refusal(INVALID_CONFIG, f"No database was named, and there is no {DEFAULT_FILES[0]} here.", _NAME_ONE)


def load_config(path: str | Path | None = None, databases: Sequence[str | Path] = ()) -> Config:
    if file := find_config(path, databases):
        from sqlward.config.document import read_file

        return parse_config(file, read_file(file), databases)
    return Config(databases=_add_arguments({}, databases, read_environment(Path())))


def parse_config(path: Path, content: bytes, databases: Sequence[str | Path] = ()) -> Config:
    from sqlward.config.document import Document

    folder = path.absolute().parent
    environment = read_environment(folder)
    document = Document(path, content, environment)
    named = document.values.get("databases", {})
    if isinstance(named, dict):
        named = {name: _complete(name, entry, folder, environment) for name, entry in named.items()}
        document.values["databases"] = _add_arguments(named, databases, environment)
    config = document.validate(Config)
    if not config.databases:
        raise Refusal(INVALID_CONFIG, f"{path} names no database.", "Add one: `databases: {shop: URL}`.")
    return config


def _add_arguments(
    named: dict[str, Any], arguments: Sequence[str | Path], environment: Mapping[str, str]
) -> dict[str, Any]:
    """Data files and folders are the tables of one database, so that they can be joined."""
    library: dict[str, Any] | None = None
    for argument in dict.fromkeys(arguments):
        try:
            address = str(argument.absolute()) if isinstance(argument, Path) else substitute(argument, environment)
        except ValueError as error:
            raise Refusal(INVALID_CONFIG, f"A DATABASE argument {error}", _NAME_ONE) from None
        if not address.strip():
            raise Refusal(INVALID_CONFIG, "A DATABASE argument is empty.", _NAME_ONE)
        if is_path(address) and address.lower().endswith((".yaml", ".yml")):
            raise Refusal(INVALID_CONFIG, f"{address} is a config, not a database.", "Give it with --config.")
        name = name_for(address, named)
        file = file_of(address.strip(), Path.cwd())
        if library and file and is_data(file):
            library.setdefault("files", {"paths": []})["paths"].append(file)
            continue
        named[name] = _complete(name, address, Path.cwd(), environment)
        library = named[name] if file and is_data(file) else library
    return named


def _complete(name: str, entry: Any, folder: Path, environment: Mapping[str, str]) -> Any:
    """A database's settings in their long form, with an absolute path and any password from the environment."""
    if isinstance(entry, str):
        entry = {"url": entry}
    if not isinstance(entry, dict) or not isinstance(url := entry.get("url"), str) or not url.strip():
        return entry  # validation says what is wrong with it
    entry = entry | {"url": anchored(url.strip(), folder)}
    if (password := environment.get(variable_for(name))) and "password" not in without_secrets(url, str)[1]:
        entry.setdefault("password", password)
    return entry
