"""Which Host and Origin headers are let in, so that a web page cannot reach the server through a visitor's browser."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from sqlward.config.http import HttpConfig, is_loopback, origin_of
from sqlward.errors import Code, Refusal

HOST_NOT_ALLOWED = Code("host_not_allowed", 421, "The Host header is not a name of this server.")
ORIGIN_NOT_ALLOWED = Code("origin_not_allowed", 403, "The request comes from a web page that may not call this server.")

_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::[0-9]{1,5})?")


def _host_in(authority: str) -> str:
    match = _AUTHORITY.fullmatch(authority)
    return (match[1] or match[2]) if match else ""


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


class OriginCheck:
    def __init__(self, config: HttpConfig, listening_on: str) -> None:
        self._hosts = [listening_on.lower(), *config.allowed_hosts]
        self._origins = set(config.allowed_origins)
        if config.public_url:
            self._hosts.append(urlsplit(config.public_url).hostname or "")
            self._origins.add(origin_of(config.public_url))
        self._is_local = is_loopback(listening_on)
        self.check = lru_cache(maxsize=256)(self._check)

    def _check(self, host_header: bytes, origin_header: bytes | None) -> None:
        authority = host_header.decode("latin-1").lower()
        if not self._knows(_host_in(authority)):
            raise Refusal(
                HOST_NOT_ALLOWED,
                "This server does not answer to that host name.",
                "Add the name to `http.allowed_hosts` in the config, or set `http.public_url`.",
            )
        if origin_header is not None and not self._trusts(origin_header.decode("latin-1").lower(), authority):
            raise Refusal(
                ORIGIN_NOT_ALLOWED,
                "Pages of that origin may not call this server.",
                "Add the origin to `http.allowed_origins` in the config.",
            )

    def _knows(self, host: str) -> bool:
        # DNS rebinding needs a name, so a server that is open to the network answers to each of its bare addresses.
        if is_loopback(host) or (not self._is_local and _is_address(host)):
            return True
        return any(fnmatchcase(host, pattern) for pattern in self._hosts)

    def _trusts(self, origin: str, own_authority: str) -> bool:
        scheme, _, authority = origin.partition("://")
        if scheme not in ("http", "https"):
            return False
        both_local = is_loopback(_host_in(authority)) and is_loopback(_host_in(own_authority))
        return both_local or authority == own_authority or origin in self._origins
