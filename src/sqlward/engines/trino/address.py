"""What a trino:// URL says."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from urllib.parse import parse_qsl, unquote, urlsplit

from sqlward.errors import INVALID_CONFIG, Refusal

_FORM = "trino://user@host:port/catalog/schema, with the options schemas, tls, ca and auth"
_NO_DATA = ("system", "jmx")  # `system` shows other users' statements


@dataclass(frozen=True, slots=True)
class Address:
    host: str
    port: int
    user: str
    password: str | None = field(repr=False)
    tls: bool
    ca: str | None
    bearer: bool  # the password is a token
    catalog: str
    schema: str | None
    patterns: tuple[tuple[str, str], ...]  # of the catalogs and schemas that are served

    def matches(self, catalog: str, pattern: str) -> bool:
        return catalog == pattern or (fnmatchcase(catalog, pattern) and catalog not in _NO_DATA)

    def serves(self, catalog: str, schema: str | None = None) -> bool:
        return any(
            self.matches(catalog, catalogs) and (schema is None or fnmatchcase(schema, schemas))
            for catalogs, schemas in self.patterns
        )


def read_address(database: str, url: str, has_password: bool) -> Address:
    try:
        parts = urlsplit(url.strip())
        port, options = parts.port, dict(parse_qsl(parts.query, strict_parsing=bool(parts.query)))
        catalog, _, schema = unquote(parts.path).strip("/").lower().partition("/")
        if (
            not parts.hostname
            or parts.fragment
            or "@" in parts.path
            or options.keys() - {"schemas", "tls", "ca", "auth"}
        ):
            raise ValueError
        if options.get("tls", "true") not in ("true", "false") or options.get("auth", "token") != "token":
            raise ValueError
    except ValueError:
        hint = f"Write it as {_FORM}. Escape any @ / # ? in a password, or use the `password` setting."
        raise Refusal(INVALID_CONFIG, f"The URL of database '{database}' cannot be read.", hint) from None
    # A password goes in the clear only if the URL insists.
    wants_tls = has_password or bool(parts.password) or "ca" in options or port in (443, 8443)
    tls = options.get("tls", str(wants_tls).lower()) == "true"
    more = [pattern.strip().lower().partition(".") for pattern in options.get("schemas", "").split(",") if pattern]
    own = [(catalog or "*", schema or "*")] if catalog or not more else []
    return Address(
        host=parts.hostname,
        port=port or (443 if tls else 8080),
        user=unquote(parts.username or "sqlward"),
        password=unquote(parts.password) if parts.password else None,
        tls=tls,
        ca=options.get("ca"),
        bearer="auth" in options,
        catalog=catalog or "system",
        schema=schema or None,
        patterns=(*own, *[(catalogs, schemas or "*") for catalogs, _, schemas in more]),
    )
