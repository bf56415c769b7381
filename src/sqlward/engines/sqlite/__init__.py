"""SQLite files, opened read-only."""

from sqlward.engines.sqlite.engine import SqliteEngine

__all__ = ["SqliteEngine"]
