"""Finds the engine for a URL or a file, through the `sqlward.engines` entry points."""

import re
from importlib.metadata import entry_points

from sqlward.config.addresses import file_of
from sqlward.config.models import DatabaseConfig
from sqlward.engines.base import Engine
from sqlward.errors import INVALID_CONFIG, Refusal

_GROUP = "sqlward.engines"
_SCHEME = re.compile(r"\s*([a-z][a-z0-9]*)(?:\+\w+)?://", re.IGNORECASE)  # SQLAlchemy's +driver means nothing here


def engine_name(url: str) -> str:
    if file_of(url):
        return "sqlite"
    scheme = match[1].lower() if (match := _SCHEME.match(url)) else "postgres"  # libpq's key=value pairs have none
    return "postgresql" if scheme == "postgres" else scheme


def open_engine(name: str, config: DatabaseConfig) -> Engine:
    """The engine for a database, not yet connected. No other engine is imported."""
    wanted = engine_name(config.url.get_secret_value())
    installed = entry_points(group=_GROUP)
    if wanted not in installed.names:
        raise Refusal(
            INVALID_CONFIG,
            f"Database '{name}' has a {wanted}:// URL, and no engine reads those.",
            f"Give a file's path, or a URL for one of: {', '.join(sorted(installed.names))}.",
        )
    engine: Engine = installed[wanted].load()(name, config)
    return engine
