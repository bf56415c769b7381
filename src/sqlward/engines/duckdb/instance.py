"""One DuckDB in this process, sealed so that SQL reaches only the files that it serves."""

import shutil
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

import duckdb

from sqlward.catalog.model import Catalog
from sqlward.config.models import DatabaseConfig
from sqlward.engines.base import Finding
from sqlward.errors import INVALID_CONFIG, Refusal
from sqlward.sql.dialect import text_literal

Cursor = duckdb.DuckDBPyConnection

_NO_EXTRAS = (
    "autoinstall_known_extensions",
    "autoload_known_extensions",
    "allow_community_extensions",
    "allow_persistent_secrets",
    "python_enable_replacements",
)


class Scratch:
    """A private folder, which lasts as long as anything refers to it."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="sqlward-")).resolve()
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


def as_pattern(path: Path) -> str:
    """DuckDB's readers take a path for a pattern."""
    return "".join(f"[{letter}]" if letter in "*?[" else letter for letter in str(path))


class Instance:
    def __init__(self, config: DatabaseConfig) -> None:
        self._spill = Scratch()
        self._cursors = Lock()
        settings: dict[str, str | bool | int | float | list[str]] = {
            **dict.fromkeys(_NO_EXTRAS, False),
            "memory_limit": f"{config.files.memory_mb}MiB",
            "temp_directory": str(self._spill.path),
            "max_temp_directory_size": f"{config.files.memory_mb * 10}MiB",
        }
        if any(role.rows or role.mask or role.hide for role in config.roles.values()):
            # A plan that skips a table for its least or greatest value would give that value away.
            settings["disabled_optimizers"] = "statistics_propagation"
        self.root = duckdb.connect(":memory:", config=settings)
        self.root.execute("SET GLOBAL lambda_syntax = 'ENABLE_SINGLE_ARROW'")
        try:
            self.root.execute(f"SET GLOBAL TimeZone = {text_literal(config.time_zone or 'UTC')}")
        except duckdb.Error:
            raise Refusal(INVALID_CONFIG, "DuckDB does not know `time_zone`.", "Use a name like Europe/Oslo.") from None

    def seal(self, paths: Iterable[Path]) -> None:
        listed = ", ".join(text_literal(name) for path in paths for name in {str(path), as_pattern(path)})
        self.root.execute(
            f"SET allowed_paths = [{listed}]; SET enable_external_access = false; SET lock_configuration = true"
        )

    def cursor(self) -> Cursor:
        with self._cursors:
            return self.root.cursor()


class Source(ABC):
    """What a DuckDB engine serves. Every method may block, and is called from any thread."""

    @abstractmethod
    def load_catalog(self) -> Catalog: ...

    @abstractmethod
    def is_current(self, catalog: Catalog, names: frozenset[str] | None) -> bool: ...

    @abstractmethod
    @contextmanager
    def reading(self, catalog: Catalog, names: frozenset[str], settled: bool) -> Iterator[Cursor]:
        """A cursor on these tables as they are now. Raises `StaleCatalog`, for a failure inside too.

        With `settled`, no type of theirs is a guess from a sample.
        """

    @abstractmethod
    def review(self) -> list[Finding]: ...

    @abstractmethod
    def close(self) -> None: ...
