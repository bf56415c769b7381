"""How a server engine gets to its server: through an SSH tunnel or not, with a fixed password or a fetched one."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, NamedTuple

from sqlward.config.models import DatabaseConfig
from sqlward.engines.passwords import PasswordCommand
from sqlward.errors import MISSING_EXTRA, Refusal

if TYPE_CHECKING:
    from sqlward.engines.tunnel import Tunnel


class Way(NamedTuple):
    """Where to open the socket. TLS must still check the server's own name."""

    host: str
    port: int
    password: str | None  # None leaves it to the URL


class LoginRejected(Exception):
    """Raised by an attempt, so that a token that may have expired is fetched again."""

    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


class Route:
    def __init__(self, name: str, config: DatabaseConfig) -> None:
        self._password = None if config.password is None else config.password.get_secret_value()
        self._command = PasswordCommand(name, config.password_command) if config.password_command else None
        self._tunnel: Tunnel | None = None
        if config.ssh:
            try:
                from sqlward.engines import tunnel
            except ModuleNotFoundError:
                message = f"Database '{name}' is reached through SSH, which needs an optional package."
                raise Refusal(MISSING_EXTRA, message, "Install it: pip install 'sqlward[ssh]'") from None
            self._tunnel = tunnel.Tunnel(name, config.ssh)

    async def connect[T](self, attempt: Callable[[Way], Awaitable[T]], host: str, port: int, deadline: float) -> T:
        if self._tunnel is None:
            return await self._log_in(attempt, host, port, deadline)
        async with self._tunnel.to(host, port, deadline) as near_end:
            return await self._log_in(attempt, *near_end, deadline)

    async def close(self) -> None:
        """Connections that are still in use keep the tunnel until they close."""
        if self._tunnel is not None:
            await self._tunnel.close()

    async def _log_in[T](self, attempt: Callable[[Way], Awaitable[T]], host: str, port: int, deadline: float) -> T:
        command = self._command
        while True:
            password, is_new = await command.get(deadline) if command else (self._password, True)
            try:
                return await attempt(Way(host, port, password))
            except LoginRejected as rejected:
                if command:
                    command.forget(password)
                if is_new:
                    raise rejected.refusal from None
