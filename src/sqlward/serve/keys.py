"""An identity provider's signing keys."""

import asyncio
import logging
import math
import time

from jwt import PyJWK, PyJWKClient

from sqlward.errors import Code, Refusal

logger = logging.getLogger(__name__)

PROVIDER_UNAVAILABLE = Code("identity_provider_unavailable", 503, "The keys that verify a token cannot be fetched.")

_FRESH_SECONDS = 300
_USABLE_SECONDS = 3_600  # how long old keys bridge an outage of the provider
_RETRY_SECONDS = 5
_FETCH_SECONDS = 5


class KeySet:
    def __init__(self, url: str) -> None:
        self.url = url
        self._client = PyJWKClient(url, cache_jwk_set=False, timeout=_FETCH_SECONDS, headers={"User-Agent": "sqlward"})
        self._keys: list[PyJWK] = []
        self._fetched_at = -math.inf
        self._next_fetch_at = -math.inf
        self._fetching: asyncio.Task[None] | None = None

    async def find(self, key_id: str | None) -> list[PyJWK]:
        """The keys that may have signed a token with this `kid`. An unknown one may be new, so it causes a fetch."""
        now = time.monotonic()
        is_known = bool(self._matching(key_id))
        is_due = not is_known or now - self._fetched_at > _FRESH_SECONDS
        if is_due and self._fetching is None and now >= self._next_fetch_at:
            self._fetching = asyncio.create_task(self._fetch())
        if not is_known and self._fetching is not None:
            await asyncio.wait([self._fetching], timeout=_FETCH_SECONDS)
        if not self._is_usable():
            raise Refusal(
                PROVIDER_UNAVAILABLE,
                "The identity provider's keys cannot be fetched.",
                "Try again shortly; the server's log has the cause.",
                retry_after=_RETRY_SECONDS,
            )
        return self._matching(key_id)

    def _is_usable(self) -> bool:
        return time.monotonic() - self._fetched_at < _USABLE_SECONDS

    def _matching(self, key_id: str | None) -> list[PyJWK]:
        return [key for key in self._keys if key_id in (None, key.key_id)] if self._is_usable() else []

    async def _fetch(self) -> None:
        is_first = not self._keys
        try:
            key_set = await asyncio.to_thread(self._client.get_jwk_set)
        except Exception as error:  # whatever the provider sent, the keys at hand stay in force
            logger.warning("Cannot fetch the signing keys at %s: %s", self.url, error)
            is_first = False
        else:
            self._keys = [key for key in key_set.keys if key.public_key_use in ("sig", None)]
            self._fetched_at = time.monotonic()
        finally:
            self._fetching = None
        # Made-up key ids must not turn into a flood of requests to the provider.
        self._next_fetch_at = time.monotonic() + (0 if is_first else _RETRY_SECONDS)
