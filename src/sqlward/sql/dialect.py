"""How an engine's SQL differs, as data."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Dialect:
    title: str
    sqlglot: str
