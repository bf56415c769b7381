"""Objects that last as long as the gateway, whatever is reloaded."""

from collections.abc import Callable, Hashable
from inspect import isawaitable
from typing import Any


class Kept:
    def __init__(self) -> None:
        self._objects: dict[Hashable, Any] = {}

    def get[T](self, key: Hashable, make: Callable[[], T]) -> T:
        """The object under this key, made on first use. Settings that it depends on belong in the key."""
        if key not in self._objects:
            self._objects[key] = make()
        found: T = self._objects[key]
        return found

    async def close(self) -> None:
        """Close whatever can be closed, the newest first."""
        while self._objects:
            close = getattr(self._objects.popitem()[1], "close", None)
            if close and isawaitable(closing := close()):
                await closing
