"""Opens a connection from whatever libpq accepts, and gives it sqlward's settings."""

import asyncio
import os
import re
from time import monotonic
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from sqlward.config.models import DatabaseConfig
from sqlward.engines.failures import LOCK_WAIT_SECONDS, unavailable
from sqlward.engines.postgres.connection import BEGIN, ROLLBACK, Connection, set_config, typed_rows
from sqlward.engines.postgres.errors import connection_refusal
from sqlward.engines.postgres.transaction import FIXED_SETTINGS, ROW_SECURITY_CHECK
from sqlward.engines.postgres.version import NAMES_PROBE, SNAPSHOT_PROBE
from sqlward.engines.postgres.wire import Command
from sqlward.engines.route import LoginRejected, Route, Way
from sqlward.engines.served import ConnectionLost
from sqlward.errors import INVALID_CONFIG, QUERY_FAILED, Refusal

_SCHEME = re.compile(r"^postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)
_CONNECT_SECONDS = 10
_IDLE_IN_TRANSACTION_MS = 10_000

_ABOUT = Command(b"""
SELECT pg_catalog.pg_backend_pid(), pg_catalog.version(),
    extract(epoch FROM pg_catalog.current_setting('statement_timeout')::interval) * 1000,
    extract(epoch FROM pg_catalog.current_setting('lock_timeout')::interval) * 1000""")


def connection_options(config: DatabaseConfig) -> dict[str, Any]:
    url = _SCHEME.sub("postgresql://", config.url.get_secret_value().strip())
    options: dict[str, Any] = {"fallback_application_name": "sqlward", "keepalives_idle": 60}
    if "PGCONNECT_TIMEOUT" not in os.environ:
        options["connect_timeout"] = _CONNECT_SECONDS
    options |= conninfo_to_dict(url)
    if config.password is not None:
        options["password"] = config.password.get_secret_value()
    return options | {"client_encoding": "UTF8"}


async def log_in(name: str, config: DatabaseConfig, route: Route, deadline: float) -> psycopg.AsyncConnection[Any]:
    """The driver's own connection, through any tunnel and with any fetched password."""

    async def attempt(way: Way) -> psycopg.AsyncConnection[Any]:
        # With both a host and an address, libpq connects to the address and holds the certificate to the host.
        changes: dict[str, Any] = {"host": host, "hostaddr": way.host, "port": way.port} if config.ssh else {}
        if way.password is not None:
            changes["password"] = way.password
        try:
            async with asyncio.timeout(deadline - monotonic()):
                return await psycopg.AsyncConnection.connect(**options | changes)
        except TimeoutError:
            raise unavailable(name, "the server did not answer in time") from None
        except (psycopg.Error, UnicodeError) as error:
            refusal = connection_refusal(name, error)
            raise LoginRejected(refusal) if "authentication failed" in str(error) else refusal from None

    try:
        options = connection_options(config)
    except (psycopg.Error, UnicodeError) as error:
        raise connection_refusal(name, error) from None
    host, port = options.get("host") or options.get("hostaddr") or "localhost", options.get("port") or "5432"
    if config.ssh and ("service" in options or "," in host or host[0] in "/@" or not port.isdecimal()):
        raise unavailable(name, "an SSH tunnel needs one host and port", "Give them in the URL.")
    return await route.connect(attempt, options.get("hostaddr") or host, int(port) if config.ssh else 0, deadline)


async def connect(name: str, config: DatabaseConfig, route: Route, deadline: float) -> Connection:
    try:
        connection = Connection(await log_in(name, config, route, deadline))
        try:
            await _configure(connection, config, deadline)
        except BaseException:
            connection.close()
            raise
    except TimeoutError:
        raise unavailable(name, "the server did not answer in time") from None
    except ConnectionLost:
        raise unavailable(name, "the server closed the connection") from None
    except (psycopg.Error, UnicodeError) as error:
        raise connection_refusal(name, error) from None
    return connection


async def _configure(connection: Connection, config: DatabaseConfig, deadline: float) -> None:
    (about,) = await connection.exchange([_ABOUT], deadline)
    ((backend_pid, build, statement_ms, lock_ms),) = typed_rows(about)
    connection.direct = backend_pid == connection.wire.pgconn.backend_pid  # a pooler makes up its own
    connection.longest_statement_ms = round(statement_ms)
    connection.timeout = config.limits.timeout_seconds
    settings = connection.settings = {
        **FIXED_SETTINGS,
        "statement_timeout": connection.statement_timeout(connection.timeout),
        "lock_timeout": str(round(min(float(lock_ms) or float("inf"), LOCK_WAIT_SECONDS * 1000))),
        "idle_in_transaction_session_timeout": str(_IDLE_IN_TRANSACTION_MS),
    }
    if config.time_zone:
        settings["timezone"] = config.time_zone
    if connection.direct and connection.server_version >= 140000 and "linux" in build:
        settings["client_connection_check_interval"] = "1000"  # a statement stops even if sqlward is killed
    try:
        await connection.exchange([set_config(settings.items(), local=not connection.direct)], deadline)
    except Refusal as refusal:
        if refusal.code != QUERY_FAILED:
            raise
        raise Refusal(INVALID_CONFIG, refusal.message, "Set time_zone to a name such as Europe/Oslo.") from None
    if connection.direct:
        await connection.prepare([BEGIN, ROLLBACK, SNAPSHOT_PROBE, NAMES_PROBE, ROW_SECURITY_CHECK], deadline)
        connection.wire.use_prepared = True
