"""Trino, over its own HTTP protocol."""

from sqlward.engines.trino.engine import TrinoEngine

__all__ = ["TrinoEngine"]
