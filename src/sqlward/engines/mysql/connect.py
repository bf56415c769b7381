"""Logs in through the driver, takes its connection over, and gives that sqlward's settings."""

import asyncio
import re
from functools import cached_property, partial
from time import monotonic
from typing import Any

from asyncmy import errors as driver_errors
from asyncmy.connection import Connection as Driver
from asyncmy.constants import CLIENT

from sqlward.config.models import DatabaseConfig
from sqlward.engines.failures import LOCK_WAIT_SECONDS, unavailable
from sqlward.engines.mysql.address import Address, read_address
from sqlward.engines.mysql.connection import Connection, Link, Server
from sqlward.engines.mysql.dialect import NO_LIMIT, dialect_for
from sqlward.engines.mysql.errors import REJECTED_LOGIN, connection_refusal
from sqlward.engines.mysql.flavor import Flavor
from sqlward.engines.mysql.wire import Wire
from sqlward.engines.route import LoginRejected, Route, Way
from sqlward.engines.served import ConnectionLost
from sqlward.errors import INVALID_CONFIG, Refusal

_CONNECT_SECONDS = 10
_OLDEST = {False: (8, 0, 17), True: (10, 5, 0)}
_GROUP_CONCAT_BYTES = 2**30  # past its limit, the server cuts the value with no error

_VARIABLES = """version sql_mode lower_case_table_names hostname port server_id server_uuid time_zone collation_database
    lock_wait_timeout max_execution_time max_statement_time aurora_version"""
_ABOUT = f"SHOW VARIABLES WHERE Variable_name IN {tuple(_VARIABLES.split())}"


class _Login(Driver):
    """The driver with TLS only where the server offers it, and with the server's own name behind a tunnel."""

    address: Address

    async def _request_authentication(self: Any) -> Any:
        self._host = self.address.host
        self._client_flag &= ~CLIENT.MULTI_STATEMENTS
        if self._ssl_context and not self.server_capabilities & CLIENT.SSL:
            if self.address.tls_mode != "preferred":
                raise _NoTls
            self._ssl_context = None
            self._client_flag &= ~CLIENT.SSL
        return await Driver._request_authentication(self)  # type: ignore[attr-defined]


class _NoTls(Exception):
    pass


class Connector:
    def __init__(self, name: str, config: DatabaseConfig) -> None:
        self.route = Route(name, config)
        self.flavor: Flavor | None = None  # that of the first connection, which every later one is given
        self._name = name
        self._config = config

    @cached_property
    def address(self) -> Address:
        return read_address(self._name, self._config.url.get_secret_value())

    async def connect(self, deadline: float) -> Connection:
        address = self.address
        if address.socket and self._config.ssh:
            raise unavailable(self._name, "an SSH tunnel cannot reach its socket file", "Give the URL a host and port.")
        link = await self.route.connect(partial(self._open, deadline), address.host, address.port, deadline)
        return Connection(link, self.connect)

    async def _open(self, deadline: float, way: Way) -> Link:
        deadline = min(deadline, monotonic() + _CONNECT_SECONDS)
        try:
            async with asyncio.timeout(deadline - monotonic()):
                driver = await self._log_in(way)
            wire = Wire(driver)
            try:
                return await self._configure(wire, driver.server_thread_id[0], deadline)
            except BaseException:
                wire.close()
                raise
        except ConnectionLost:
            raise unavailable(self._name, "the server closed the connection") from None
        except _NoTls:
            hint = "Turn on TLS in the server, or change ssl-mode."
            raise unavailable(self._name, "the server does not offer TLS", hint) from None
        except (driver_errors.Error, OSError, ValueError, RuntimeError) as error:
            refusal = connection_refusal(self._name, error)
            raise LoginRejected(refusal) if error.args and error.args[0] in REJECTED_LOGIN else refusal from None

    async def _log_in(self, way: Way) -> Any:
        address = self.address
        try:
            tls = address.tls_context()
        except OSError:
            raise unavailable(self._name, "a TLS file cannot be read", "Check ssl-ca, ssl-cert and ssl-key.") from None
        driver = _Login(  # type: ignore[no-untyped-call]
            host=way.host,
            port=way.port,
            unix_socket=address.socket,
            user=address.user,
            password=(address.password if way.password is None else way.password).encode(),
            database=address.database,
            ssl=tls,
            charset="utf8mb4",
            autocommit=None,
            client_flag=CLIENT.FOUND_ROWS,
            program_name="sqlward",
            enable_cleartext_plugin=True,  # for cloud tokens; the driver allows it only under TLS
            allow_public_key_retrieval=True,
        )
        driver.address = address
        await driver.connect()
        return driver

    async def _configure(self, wire: Wire, thread: int, deadline: float) -> Link:
        *_, about = await wire.in_turn([f"SET NAMES utf8mb4, sql_select_limit = {NO_LIMIT}", _ABOUT], deadline)
        variables: dict[str, str] = dict(about.rows)
        flavor = self._settle_flavor(variables)
        dialect = dialect_for(flavor)
        collation = variables["collation_database"]
        settings = [
            "autocommit = 1",
            f"sql_mode = '{flavor.sql_mode(variables['sql_mode'])}'",
            "sql_auto_is_null = 0, sql_safe_updates = 0, sql_quote_show_create = 1, foreign_key_checks = 1",
            f"group_concat_max_len = {_GROUP_CONCAT_BYTES}",
            f"lock_wait_timeout = {min(int(variables['lock_wait_timeout']), round(LOCK_WAIT_SECONDS))}",
            f"innodb_lock_wait_timeout = {round(LOCK_WAIT_SECONDS)}",
            # MariaDB would end a recursion early with no error; MySQL would keep a table's figures for a day.
            f"max_recursive_iterations = {2**32 - 1}" if flavor.is_mariadb else "information_schema_stats_expiry = 0",
            *([f"collation_connection = '{collation}'"] if collation.startswith("utf8mb4") else []),
        ]
        read_only = "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
        await wire.in_turn([f"SET {', '.join(settings)}", read_only], deadline)
        zone = self._config.time_zone or variables["time_zone"]
        zone = dialect.literal("+00:00" if zone.upper() in ("UTC", "ETC/UTC") else zone)
        try:
            await wire.in_turn([f"SET time_zone = {zone}"] if self._config.time_zone else [], deadline)
        except Refusal as refusal:
            hint = "Load the server's time zone tables, or set time_zone to an offset such as +01:00."
            raise Refusal(INVALID_CONFIG, refusal.message, hint) from None
        # Aurora's front end can lose a command that is sent before the one ahead of it is answered.
        wire.pipelines = "aurora_version" not in variables if self.address.pipelines is None else self.address.pipelines
        own_limit = float(variables.get("max_statement_time", 0)) or int(variables.get("max_execution_time", 0)) / 1000
        identity = tuple(variables.get(name, "") for name in ("hostname", "port", "server_id", "server_uuid"))
        return Link(wire, thread, Server(identity, flavor, dialect, variables["sql_mode"], zone, own_limit))

    def _settle_flavor(self, variables: dict[str, str]) -> Flavor:
        found = Flavor.of(variables)
        if tuple(map(int, re.findall(r"\d+", variables["version"])[:3])) < _OLDEST[found.is_mariadb]:
            raise unavailable(self._name, "its server is too old", "Use MySQL 8.0.17, MariaDB 10.5, or a later one.")
        self.flavor = self.flavor or found
        if found._replace(modes=self.flavor.modes) != self.flavor:
            raise unavailable(self._name, "another kind of server now answers at its address", "Restart sqlward.")
        return self.flavor
