"""Who is calling over HTTP, under the config now in force."""

import secrets
import time
from collections import Counter
from hashlib import blake2b

from sqlward.config.models import Config
from sqlward.errors import UNAUTHENTICATED, Refusal
from sqlward.gateway import Gateway
from sqlward.policy.callers import LOCAL, Caller
from sqlward.serve.claims import caller_from, invalid_token, verified_claims
from sqlward.serve.keys import KeySet

_REMEMBERED_SECONDS = 60  # bounds how long a token outlives the withdrawal of its key
_MOST_REMEMBERED = 10_000


def accepts_tokens(config: Config) -> bool:
    return config.jwt is not None or any(caller.token for caller in config.callers.values())


class Authenticator:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._digest_key = secrets.token_bytes(32)
        self._keys: KeySet | None = None
        self.is_required = False
        self._follow_config()
        gateway.on_reload.append(self._follow_config)

    def _follow_config(self) -> None:
        config = self._gateway.config
        # Never turned off again: a reload that drops the last caller must not open the server to everyone.
        self.is_required |= config.has_callers
        digests = {
            name: self._digest(caller.token.get_secret_value().strip().encode())
            for name, caller in config.callers.items()
            if caller.token
        }
        holders = Counter(digests.values())
        self._configured = {
            digest: self._gateway.caller(name) for name, digest in digests.items() if holders[digest] == 1
        }
        self._verified: dict[bytes, tuple[Caller, float]] = {}
        if config.jwt is not None and (self._keys is None or self._keys.url != config.jwt.jwks_url):
            self._keys = KeySet(config.jwt.jwks_url)

    def _digest(self, token: bytes) -> bytes:
        """Tokens are compared by a keyed digest, so the time taken says nothing of how near a guess came."""
        return blake2b(token, key=self._digest_key, digest_size=32).digest()

    async def caller(self, authorization: bytes | None) -> Caller:
        """The caller that this Authorization header proves. Raises Refusal."""
        if not self.is_required:
            return LOCAL
        scheme, _, token = (authorization or b"").partition(b" ")
        token = token.strip()
        if scheme.lower() != b"bearer" or not token:
            raise Refusal(UNAUTHENTICATED, "This server needs a token.", "Send `Authorization: Bearer <token>`.")
        digest = self._digest(token)
        if caller := self._configured.get(digest):
            return caller
        if (verified := self._verified.get(digest)) and time.time() < verified[1]:
            return verified[0]

        config = self._gateway.config
        if config.jwt is None or self._keys is None:
            raise invalid_token()
        claims = await verified_claims(token, config.jwt, self._keys)
        if config is not self._gateway.config:  # reloaded while the keys were fetched
            return await self.caller(authorization)
        caller = caller_from(claims, config.jwt, config)
        if len(self._verified) >= _MOST_REMEMBERED:
            self._verified.clear()
        self._verified[digest] = caller, min(int(claims["exp"]), time.time() + _REMEMBERED_SECONDS)
        return caller
