"""PostgreSQL 13 and later."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sqlward.engines.postgres.engine import PostgresEngine

__all__ = ["PostgresEngine"]


def __getattr__(name: str) -> Any:
    # The dialect can be imported without the driver.
    if name != "PostgresEngine":
        raise AttributeError(name)
    from sqlward.engines.postgres.engine import PostgresEngine

    return PostgresEngine
