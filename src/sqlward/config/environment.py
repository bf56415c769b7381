"""`${NAME}` in settings, and the `.env` file that can give the values."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from sqlward.errors import INVALID_CONFIG, Refusal

REFERENCE = re.compile(r"\$\$\{|\$\{(?:(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^{}]*))?\})?", re.ASCII)
_URL_PASSWORD = re.compile(r"(?:://[^/@]*:(?=\$\{[^}]*\}@)|[?&]\w*password=)(?=\$\{)")
_URL_SAFE = re.compile(r"(?:[\w.~-]|%[0-9A-Fa-f]{2})*", re.ASCII)


def read_environment(folder: Path) -> Mapping[str, str]:
    """The process's variables, on top of those in the folder's `.env`. The process's own are left as they are."""
    return {**read_env_file(folder), **os.environ}


def read_env_file(folder: Path) -> dict[str, str]:
    path = folder / ".env"
    if not os.path.isfile(path):  # noqa: PTH113 - unlike Path.is_file, it is False in a folder closed to us
        return {}
    from dotenv.main import DotEnv

    try:
        values = DotEnv(path, encoding="utf-8-sig", override=False).dict()
    except OSError as error:
        raise Refusal(INVALID_CONFIG, f"Cannot read {path}: {error.strerror}.", "Check its permissions.") from None
    except UnicodeError:
        raise Refusal(INVALID_CONFIG, f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    return {name: value for name, value in values.items() if value is not None}


def substitute(text: str, environment: Mapping[str, str]) -> str:
    """Fill in `${NAME}` and `${NAME:-default}`. Raises ValueError, whose text holds no value."""
    if "${" not in text:
        return text
    url_passwords = {before.end() for before in _URL_PASSWORD.finditer(text)}

    def fill(reference: re.Match[str]) -> str:
        name, default = reference["name"], reference["default"]
        if reference[0] == "$${":
            return "${"
        if name is None:
            raise ValueError(
                "has a `${` that is neither ${NAME} nor ${NAME:-default}. For the text itself, write `$${`."
            )
        if default is None and name not in environment:
            raise ValueError(f"needs the variable {name}, which is not set. Set it, or put it in .env.")
        value = environment.get(name) or default or ""
        is_password = reference.start() in url_passwords
        return quote(value, safe="") if is_password and not _URL_SAFE.fullmatch(value) else value

    return REFERENCE.sub(fill, text)
