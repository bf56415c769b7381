"""What is risky about a config, as far as its files show."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from sqlward.config.addresses import without_secrets
from sqlward.config.document import Document, read_file
from sqlward.config.environment import read_environment
from sqlward.config.models import Config
from sqlward.engines.base import Finding

SHORT_TOKEN = 24
LONG_TIMEOUT_SECONDS = 60

_NEW_TOKEN = "Make one with `openssl rand -hex 32`."


def review_deployment(config: Config, path: Path | None) -> Iterator[Finding]:
    env_file = (path.parent if path else Path()) / ".env"
    if _others_may(env_file, stat.S_IRGRP | stat.S_IROTH):
        yield Finding("warning", f"Other users can read {env_file}.", f"Run `chmod 600 {env_file}`.")
    if path:
        if _others_may(path, stat.S_IWOTH):
            yield Finding("error", f"Any user can change {path}, and so every rule.", f"Run `chmod o-w {path}`.")
        for setting in _literal_secrets(config, path):
            yield Finding("warning", f"The file spells out the secret in `{setting}`.", "Use ${NAME} and .env.")
    for name, caller in config.callers.items():
        if caller.token and len(caller.token) < SHORT_TOKEN:
            yield Finding("warning", f"The token of {name} is short: under {SHORT_TOKEN} characters.", _NEW_TOKEN)
    if config.hash_key and len(config.hash_key) < SHORT_TOKEN:
        yield Finding("warning", f"`hash_key` is short: under {SHORT_TOKEN} characters.", _NEW_TOKEN)
    if not config.audit.enabled:
        yield Finding("warning", "The audit log is off.", "Remove `audit.enabled`.")
    for name, database in config.databases.items():
        if (seconds := database.limits.timeout_seconds) > LONG_TIMEOUT_SECONDS:
            advice = f"Keep `timeout_seconds` at {LONG_TIMEOUT_SECONDS} or less; exports have their own."
            yield Finding("warning", f"The timeout on {name} is long: {seconds:g} s.", advice)
        if database.roles and not config.has_callers:
            message = f"The roles of {name} apply to nobody: with no callers, the local caller sees everything."
            yield Finding("warning", message, "Add `callers`.")
        if not database.roles and config.has_callers:
            yield Finding("warning", f"No caller can see {name}.", "Give it `roles`.")


def _others_may(path: Path, bits: int) -> bool:
    return os.name == "posix" and path.is_file() and bool(path.stat().st_mode & bits)


def _literal_secrets(config: Config, path: Path) -> Iterator[str]:
    literals = Document(path, read_file(path), read_environment(path.parent)).literals
    places: list[tuple[str, ...]] = [("hash_key",), *(("callers", name, "token") for name in config.callers)]
    for name, database in config.databases.items():
        places.append(("databases", name, "password"))
        if without_secrets(database.url.get_secret_value(), str)[1]:
            places += [("databases", name), ("databases", name, "url")]
    return (".".join(place) for place in places if place in literals)
