"""MySQL 8.0.17 and later, and MariaDB 10.5 and later."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sqlward.engines.mysql.engine import MysqlEngine

__all__ = ["MysqlEngine"]


def __getattr__(name: str) -> Any:
    # The dialect can be imported without the driver.
    if name != "MysqlEngine":
        raise AttributeError(name)
    from sqlward.engines.mysql.engine import MysqlEngine

    return MysqlEngine
