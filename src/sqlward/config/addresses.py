"""Database addresses as people write them: a URL, `key=value` pairs, or a file's path."""

import os
import re
from collections.abc import Callable, Container
from pathlib import Path, PurePath
from urllib.parse import unquote

_FILE_URL = re.compile(r"(?:(?:sqlite3?|duckdb)(?:\+\w+)?://(?P<third_slash>/)?|file:(?://)?)(?P<path>[^?]*)", re.I)
_PAIR = re.compile(r"(?P<key>\w+)\s*=\s*(?P<value>'(?:\\.|[^'\\])*'|(?:\\.|[^\s\\])*)")
_PARAMETER = re.compile(r"(?<=[?&;])(?P<key>[\w%.-]+)=(?P<value>[^&]*)&?")
_SECRET_KEY = re.compile(r"password|passwd|pwd|secret|token|api_?key|^pass$", re.I)
_UP_TO_PARAMETERS = re.compile(r"(@|://)(\[[^]@]*\]|[^/?@:[]|:\d+(?=[,/?]))*(/[^?@]*)?\?[\w%]+=")
_LOGIN = re.compile(r"(?P<start>[^/]*://[^:/?]*):(?P<password>.*)(?=@)", re.DOTALL)

DATA_ENDING = re.compile(
    r"\.(?:(?P<text>(?:csv|tsv)(?:\.gz)?|txt)|(?P<json>(?:json|jsonl|ndjson)(?:\.gz)?)|(?P<parquet>parquet)"
    r"|(?P<workbook>xls[xmb]?|ods))$",
    re.I,
)


def data_format(name: str) -> str | None:
    return ending.lastgroup if (ending := DATA_ENDING.search(name)) else None


def is_data(path: Path) -> bool:
    """Whether it is a data file or a folder, rather than a database."""
    return bool(data_format(path.name)) or (path != Path() and os.path.isdir(path))  # noqa: PTH112 - Path's can raise


def is_path(address: str) -> bool:
    return "://" not in address and not _FILE_URL.match(address) and not _is_pairs(address)


def _is_pairs(address: str) -> bool:
    return bool(
        re.match(r"\s*(host|hostaddr|dbname|user|port|service|password|ssl\w+)\s*=|\s*\w+\s*=.*\s\w+\s*=", address)
    )


def file_of(address: str, folder: Path = Path()) -> Path | None:
    """The file of a path, or of `sqlite:///relative`, `duckdb:////absolute` or `file:`, whose options are ignored."""
    url = _FILE_URL.match(address)
    if not url and not is_path(address):
        return None
    name = os.path.expanduser(unquote(url["path"]) if url else address)  # noqa: PTH111 - Path's raises on ~x.db
    # Many tools read three slashes as the start of an absolute path.
    if url and url["third_slash"] and not (folder / name).exists() and Path("/", name).exists():
        return Path("/", name)
    return folder / name


def anchored(address: str, folder: Path) -> str:
    """The address, with a file given by its full path."""
    return str(file_of(address, folder) or address)


def name_for(address: str, taken: Container[str]) -> str:
    """What tools call a database that was given with no name: its file's or its own, made unique."""
    address = without_secrets(address, lambda key: "")[0]
    if file := file_of(address):
        word = file.stem
    elif _is_pairs(address):
        pairs = {pair["key"]: pair["value"] for pair in _PAIR.finditer(address)}
        word = pairs.get("dbname") or pairs.get("service") or ""
    else:
        parameters = {pair["key"]: pair["value"] for pair in _PARAMETER.finditer(address)}
        scheme, _, rest = address.partition("?")[0].partition("://")
        word = unquote(parameters.get("dbname") or PurePath(rest.partition("/")[2]).name or scheme)
    name = base = re.sub(r"[^\w-]+", "_", word).strip("_") or "database"
    number = 1
    while name in taken:
        number += 1
        name = f"{base}_{number}"
    return name


def variable_for(name: str, key: str = "password") -> str:
    """The environment variable for one of a database's secrets."""
    word = "".join(letter if letter.isascii() else f"{ord(letter):X}" for letter in f"{name}_{key}")
    return "SQLWARD_" + re.sub(r"\W", "_", word).upper()


def without_secrets(address: str, stand_in: Callable[[str], str]) -> tuple[str, list[str]]:
    """The address with its password taken out and any other secret replaced, and the keys of all that went.

    A secret that is already a `${NAME}` stays.
    """
    removed: list[str] = []

    def replace(pair: re.Match[str]) -> str:
        key = unquote(pair["key"])
        if not _SECRET_KEY.search(key) or _is_variable(pair["value"]):
            return pair[0]
        removed.append(key.lower())
        before, after = pair.string[pair.start() : pair.start("value")], pair.string[pair.end("value") : pair.end()]
        return "" if key.lower() == "password" else before + stand_in(key) + after

    if is_path(address):
        return address, removed
    if _is_pairs(address):
        return _PAIR.sub(replace, address).strip(), removed
    # A password that was not escaped may hold `/`, `?` or `@`: it ends at the last `@` before the parameters.
    parameters = _UP_TO_PARAMETERS.search(address)
    login = _LOGIN.match(address, 0, parameters.end() if parameters else len(address))
    if login and not _is_variable(login["password"]):
        removed.append("password")
        address = login["start"] + address[login.end() :]
    return _PARAMETER.sub(replace, address).rstrip("?&"), removed


def _is_variable(text: str) -> bool:
    return bool(re.fullmatch(r"'?\$\{\w+\}'?", text))
