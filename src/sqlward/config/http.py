"""The `http` and `jwt` sections of sqlward.yaml."""

from ipaddress import ip_address
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PositiveInt

from sqlward.config.section import Section


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _web_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be a URL that starts with https:// or http://")
    if not url.isascii() or not url.isprintable() or set(url) & set('"\\ '):
        raise ValueError("must be written in ASCII, without spaces, quotes or backslashes")
    return url


def _key_set_url(url: str) -> str:
    parts = urlsplit(_web_url(url))
    if parts.scheme != "https" and not is_loopback(parts.hostname or ""):
        raise ValueError("must start with https://, or anyone on the way could supply keys of their own")
    return url


def _public_url(url: str) -> str:
    return _web_url(url).rstrip("/").removesuffix("/mcp")


def _host(name: str) -> str:
    host = urlsplit(name if "//" in name else f"//{name}").hostname
    if not host or "*" in host.removeprefix("*."):
        raise ValueError("must be a host name such as db.example.com, or *.example.com")
    return host


def origin_of(url: str) -> str:
    """The origin as a browser sends it: in lower case, with no path and no default port."""
    parts = urlsplit(url.lower())
    return f"{parts.scheme}://{parts.netloc.removesuffix(':443' if parts.scheme == 'https' else ':80')}"


class HttpConfig(Section):
    public_url: Annotated[str, AfterValidator(_public_url)] | None = None
    """Where clients reach this server, such as `https://db.example.com`. Its host and origin are allowed."""
    allowed_hosts: list[Annotated[str, AfterValidator(_host)]] = []
    """Further names that the Host header may hold, on any port. `*.example.com` covers its subdomains."""
    allowed_origins: list[Annotated[str, AfterValidator(_web_url), AfterValidator(origin_of)]] = []
    """Other sites whose pages may call this server from a browser, such as `https://app.example.com`."""


class JwtConfig(Section):
    issuer: Annotated[str, Field(min_length=1)]
    """The identity provider, exactly as its tokens' `iss` claim spells it."""
    audience: Annotated[str, Field(min_length=1)]
    """What a token's `aud` claim must hold."""
    jwks_url: Annotated[str, AfterValidator(_key_set_url)]
    """Where the provider publishes its signing keys."""
    name_claim: str = "sub"
    """The claim that names the caller. It must be unique to one person."""
    role_claim: str = "role"
    """The claim that gives the role: one value or a list. Dots lead into nested claims."""
    roles: dict[str, str] = {}
    """The role for each value of the role claim; the first that a token holds counts. Default: the value itself."""
    attributes: dict[str, str] = {}
    """For each attribute that rules use, the claim that gives it."""
    admin_roles: list[str] = []
    """The roles whose callers may use the administrative tools and routes."""
    scopes: list[Annotated[str, Field(pattern=r"^[!#-\[\]-~]+$")]] = []
    """OAuth scopes that a token must all have."""
    calls_per_minute: PositiveInt = 1_200
    """Each caller's rate limit."""
    concurrent_calls: PositiveInt = 32
    """The most calls that each caller may have under way."""
