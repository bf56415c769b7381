"""What a mysql:// or mariadb:// URL says."""

import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from sqlward.engines.failures import unavailable
from sqlward.engines.mysql.errors import CHECK_LOGIN

_SPELLINGS = {"unixsocket": "socket", "ssl": "sslmode", "tls": "sslmode", "usessl": "sslmode", "sslrootcert": "sslca"}
_OPTIONS = {"sslmode", "sslca", "sslcert", "sslkey", "socket", "schemas", "pipeline", "user", "password"}
# Other clients' options, which URLs often carry, for what sqlward settles itself.
_IGNORED = re.compile("charset|characterencoding|useunicode|parsetime|loc|servertimezone|allowpublickeyretrieval")
_TLS_MODES = {
    **dict.fromkeys(("disabled", "disable", "false", "0"), "disabled"),
    **dict.fromkeys(("preferred", "prefer"), "preferred"),
    **dict.fromkeys(("required", "require", "skipverify"), "required"),
    **dict.fromkeys(("verifyidentity", "verifyfull", "true", "1"), "verify_identity"),
    "verifyca": "verify_ca",
}
_SWITCH = {"true": True, "false": False, "1": True, "0": False, "": None}


@dataclass(frozen=True, slots=True)
class Address:
    host: str
    port: int
    socket: str | None
    user: str | None
    password: str = field(repr=False)
    database: str | None
    schemas: tuple[str, ...]  # the databases that are served; none for all that the login has
    tls_mode: str
    tls_files: tuple[str | None, ...]  # the authority, our certificate and its key
    pipelines: bool | None

    def tls_context(self) -> ssl.SSLContext | None:
        if self.tls_mode == "disabled":
            return None
        authority, certificate, key = (name and str(Path(name).expanduser()) for name in self.tls_files)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = self.tls_mode == "verify_identity"
        if not self.tls_mode.startswith("verify"):
            context.verify_mode = ssl.CERT_NONE
        elif authority:
            context.load_verify_locations(authority)
        else:
            context.load_default_certs()
        if certificate:
            context.load_cert_chain(certificate, key, password="")  # or OpenSSL would prompt for one
        return context


def read_address(name: str, url: str) -> Address:
    try:
        return _parse(url.strip())
    except ValueError, KeyError:
        hint = f"Its options are ssl-mode, ssl-ca, ssl-cert, ssl-key, socket, schemas and pipeline. {CHECK_LOGIN}"
        raise unavailable(name, "its URL cannot be read", hint) from None


def _parse(url: str) -> Address:
    parts = urlsplit(url)
    pairs = [pair.partition("=") for pair in parts.query.split("&") if pair]
    options = {_SPELLINGS.get(_plain(key), _plain(key)): unquote(value) for key, _, value in pairs}
    if parts.fragment or "@" in parts.path or not all(key in _OPTIONS or _IGNORED.fullmatch(key) for key in options):
        raise ValueError
    database = unquote(parts.path.strip("/")) or None
    socket = options.get("socket")
    usual = "verify_identity" if "sslca" in options else "disabled" if socket else "preferred"
    return Address(
        host=parts.hostname or "localhost",
        port=parts.port or 3306,
        socket=socket,
        user=unquote(parts.username or "") or options.get("user"),
        password=unquote(parts.password or "") or options.get("password", ""),
        database=database,
        schemas=tuple(filter(None, [database, *options.get("schemas", "").split(",")])),
        tls_mode=_TLS_MODES[_plain(options.get("sslmode", usual))],
        tls_files=(options.get("sslca"), options.get("sslcert"), options.get("sslkey")),
        pipelines=_SWITCH[options.get("pipeline", "").lower()],
    )


def _plain(word: str) -> str:
    return word.lower().replace("-", "").replace("_", "")
