"""Finds the engine for a URL or a file, through the `sqlward.engines` entry points."""

import re
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

from sqlward.config.addresses import file_of, is_data
from sqlward.config.models import DatabaseConfig
from sqlward.engines.base import Engine
from sqlward.errors import INVALID_CONFIG, MISSING_EXTRA, Refusal

_GROUP = "sqlward.engines"
_SPELLINGS = {"postgres": "postgresql", "sqlite3": "sqlite"}
_SCHEME = re.compile(r"\s*([a-z][a-z0-9]*)(?:\+\w+)?://", re.IGNORECASE)  # SQLAlchemy's +driver means nothing here


def engine_name(url: str) -> str:
    if (file := file_of(url)) is not None and not _SCHEME.match(url.replace("file://", "", 1)):
        return "duckdb" if is_data(file) or _is_duckdb(file) else "sqlite"
    scheme = match[1].lower() if (match := _SCHEME.match(url)) else "postgres"  # libpq's key=value pairs have none
    return _SPELLINGS.get(scheme, scheme)


def _is_duckdb(file: Path) -> bool:
    if file.suffix.lower() in (".duckdb", ".ddb"):
        return True
    return file.is_file() and _has_duckdb_header(file.absolute(), file.stat().st_ino)


@cache
def _has_duckdb_header(file: Path, _inode: int) -> bool:
    """Read once, before any engine opens the file: closing a descriptor drops this process's locks on it."""
    try:
        with file.open("rb") as opened:
            return opened.read(12)[8:] == b"DUCK"
    except OSError:
        return False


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
    point = installed[wanted]
    try:
        engine: Engine = point.load()(name, config)
    except ModuleNotFoundError as error:
        extra = point.module.rpartition(".")[2]
        if not point.module.startswith("sqlward.") or (error.name or "").startswith("sqlward"):
            raise
        message = f"Database '{name}' needs the package {error.name}, which is not installed."
        raise Refusal(MISSING_EXTRA, message, f"Run: pip install 'sqlward[{extra}]'") from None
    return engine
