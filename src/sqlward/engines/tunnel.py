"""An SSH tunnel: a port on loopback for each server behind it, and one SSH connection, made again when it drops."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

import asyncssh

from sqlward.config.reaching import SshConfig
from sqlward.engines.failures import unavailable
from sqlward.errors import Refusal

_LOOPBACK = "127.0.0.1"
_CONNECT_SECONDS = 10.0
_KEEPALIVE_SECONDS, _KEEPALIVES_MISSED = 5, 3
_CLOSE_SECONDS = 1.0
_PORTION = 256 * 1024

logging.getLogger("asyncssh").setLevel(logging.WARNING)


class Tunnel:
    def __init__(self, database: str, config: SshConfig) -> None:
        self._database = database
        self._config = config
        self._ssh: asyncssh.SSHClientConnection | None = None
        self._listeners: dict[tuple[str, int], asyncio.Server] = {}
        self._relays: set[asyncio.Task[None]] = set()
        self._turn = asyncio.Lock()
        self._users = 0
        self._closed = False
        self._failure: Refusal | None = None  # why the latest connection was not passed on

    @asynccontextmanager
    async def to(self, host: str, port: int, deadline: float) -> AsyncIterator[tuple[str, int]]:
        """The near end. A driver sees only that its socket was closed, so its refusal gives way to the tunnel's."""
        self._users += 1
        try:
            try:
                async with asyncio.timeout(deadline - monotonic()):
                    await self._connection()
            except TimeoutError:
                raise self._unreachable() from None
            async with self._turn:
                if (host, port) not in self._listeners:
                    self._listeners[host, port] = await asyncio.start_server(
                        partial(self._accept, host, port), _LOOPBACK
                    )
            self._failure = None
            try:
                yield _LOOPBACK, self._listeners[host, port].sockets[0].getsockname()[1]
            except Refusal as refusal:
                raise self._failure or refusal from None
        finally:
            self._users -= 1
            self._close_if_unused()

    async def close(self) -> None:
        self._closed = True
        if self._relays:
            await asyncio.wait(self._relays, timeout=_CLOSE_SECONDS)
        self._close_if_unused()

    def _close_if_unused(self) -> None:
        if self._closed and not (self._users or self._relays):
            while self._listeners:
                self._listeners.popitem()[1].close()
            if self._ssh is not None:
                self._ssh.close()
                self._ssh = None

    def _accept(self, host: str, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        relay = asyncio.create_task(self._relay(host, port, reader, writer))
        self._relays.add(relay)
        relay.add_done_callback(self._relays.discard)
        relay.add_done_callback(lambda _: self._close_if_unused())

    async def _relay(self, host: str, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            far_reader, far_writer = await self._channel(host, port)
            await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))
        except Refusal as refusal:
            self._failure = refusal
        finally:
            writer.close()

    async def _channel(self, host: str, port: int) -> tuple[asyncssh.SSHReader[bytes], asyncssh.SSHWriter[bytes]]:
        for _ in range(2):  # a connection may turn out to have dropped only when it is used
            ssh = await self._connection()
            try:
                return await ssh.open_connection(host, port)
            except (asyncssh.Error, OSError) as error:
                if ssh.is_closed():
                    continue
                if getattr(error, "code", None) == asyncssh.OPEN_ADMINISTRATIVELY_PROHIBITED:
                    hint = "Allow it with AllowTcpForwarding and PermitOpen in sshd_config."
                    raise unavailable(self._database, "the SSH server does not forward to it", hint) from None
                hint = "Give the URL the host and port as the SSH server sees them, and check that the database runs."
                raise unavailable(self._database, "the SSH server cannot reach it", hint) from None
        raise self._unreachable()

    async def _connection(self) -> asyncssh.SSHClientConnection:
        async with self._turn:
            if self._ssh is None or self._ssh.is_closed():
                options = await asyncio.to_thread(self._options)
                try:
                    async with asyncio.timeout(_CONNECT_SECONDS):
                        self._ssh = await asyncssh.connect(self._config.host, self._config.port, **options)
                except asyncssh.HostKeyNotVerifiable:
                    raise self._untrusted() from None
                except asyncssh.PermissionDenied:
                    hint = "Check ssh.user and ssh.key_file, and that the key is in the server's authorized_keys."
                    raise unavailable(self._database, "the SSH server rejected the login", hint) from None
                except asyncssh.KeyExchangeFailed:  # it has no key of the type that is trusted
                    raise self._untrusted() from None
                except asyncssh.Error, OSError, ValueError:
                    raise self._unreachable() from None
            return self._ssh

    def _options(self) -> dict[str, Any]:
        config = self._config
        options: dict[str, Any] = {
            "config": None,  # ~/.ssh/config could turn the host key's check off, or name a program to run
            "known_hosts": self._trusted_keys(),
            "x509_trusted_certs": None,
            "password": config.password and config.password.get_secret_value(),
            "keepalive_interval": _KEEPALIVE_SECONDS,
            "keepalive_count_max": _KEEPALIVES_MISSED,
            "compression_algs": None,
            "ignore_encrypted": True,
        }
        if config.user:
            options["username"] = config.user
        if config.key_file:
            passphrase = config.key_passphrase.get_secret_value() if config.key_passphrase else None
            try:
                keys = asyncssh.load_keypairs(str(config.key_file.expanduser()), passphrase)
            except OSError, ValueError:
                hint = "Check that it is a private key that sqlward may read, and ssh.key_passphrase."
                raise unavailable(self._database, "ssh.key_file cannot be read", hint) from None
            options |= {"client_keys": keys, "agent_path": None}
        return options

    def _trusted_keys(self) -> Any:
        config = self._config
        try:
            if config.host_key:
                return [asyncssh.import_public_key(config.host_key)], [], []
            return asyncssh.read_known_hosts(str((config.known_hosts or Path("~/.ssh/known_hosts")).expanduser()))
        except OSError, ValueError:
            raise self._untrusted(f"{'ssh.host_key' if config.host_key else 'known_hosts'} cannot be read") from None

    def _untrusted(self, reason: str = "the SSH server's host key is unknown or has changed") -> Refusal:
        hint = "Get the key from the server's administrator, and put it in known_hosts or in ssh.host_key."
        return unavailable(self._database, reason, hint)

    def _unreachable(self) -> Refusal:
        return unavailable(self._database, "the SSH server does not answer", "Check ssh.host and ssh.port.")


async def _copy(
    reader: asyncio.StreamReader | asyncssh.SSHReader[bytes], writer: asyncio.StreamWriter | asyncssh.SSHWriter[bytes]
) -> None:
    with suppress(asyncssh.Error, OSError, RuntimeError):  # uvloop raises the last on a write to a closed socket
        while portion := await reader.read(_PORTION):
            writer.write(portion)
            await writer.drain()
    writer.close()
