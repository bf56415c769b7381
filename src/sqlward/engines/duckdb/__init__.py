"""DuckDB: its own database files, and data files as tables."""

from sqlward.engines.duckdb.engine import DuckdbEngine

__all__ = ["DuckdbEngine"]
