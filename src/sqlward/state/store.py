"""An expiring key-value store. Each operation is atomic across every process that shares it."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from sqlward.config.models import Config
from sqlward.errors import MISSING_EXTRA, Code, Refusal

FORMAT_VERSION = 1
STATE_UNAVAILABLE = Code("state_unavailable", 503, "The store of sessions and confirmations cannot be reached.")


class Quota(NamedTuple):
    """An owner keeps at most so many keys. Those nearest to expiry make room for new ones."""

    owner: str
    most: int


class Store(ABC):
    """Values are plain JSON values other than null; lifetimes are in seconds. Every failure is a `Refusal`."""

    @abstractmethod
    async def get(self, key: str) -> Any:
        """The value, or None."""

    @abstractmethod
    async def put(self, key: str, value: Any, seconds: float, quota: Quota | None = None) -> None: ...

    @abstractmethod
    async def add(self, key: str, value: Any, seconds: float) -> bool:
        """Put the value unless the key has one. Returns whether it did."""

    @abstractmethod
    async def take(self, key: str) -> Any:
        """Remove the value and return it. Of several who try at once, one gets it and the others None."""

    @abstractmethod
    async def increment(self, key: str, seconds: float, by: int = 1) -> int:
        """Add to a counter, and return its new value. Its lifetime runs from when it was made."""

    @abstractmethod
    async def items(self, prefix: str) -> dict[str, Any]:
        """Every key that starts so. For administration, not for each call: Redis walks all its keys."""

    @abstractmethod
    async def close(self) -> None: ...


def open_store(config: Config) -> Store:
    """It connects on first use."""
    if config.state is None:
        from sqlward.state.embedded import EmbeddedStore

        return EmbeddedStore(config)
    try:
        from sqlward.state.shared import RedisStore
    except ImportError:
        raise Refusal(MISSING_EXTRA, "`state` needs a Redis client.", "Run: pip install 'sqlward[redis]'") from None
    return RedisStore(config.state.get_secret_value())
