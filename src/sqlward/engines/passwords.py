"""A password that a program prints, such as a cloud's short-lived token. Nothing that it prints is ever shown."""

import asyncio
import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from subprocess import DEVNULL, PIPE
from time import monotonic

from pydantic import SecretStr

from sqlward.engines.failures import unavailable
from sqlward.errors import Refusal

COMMAND_SECONDS = 20.0
KEPT_SECONDS = 300.0  # well within a cloud token's life, so that the server seldom sees a failed login
_REAP_SECONDS = 1.0
_MOST_BYTES = 64 * 1024


class PasswordCommand:
    def __init__(self, database: str, words: Sequence[SecretStr]) -> None:
        self._database = database
        self._words = [os.path.expanduser(word.get_secret_value()) for word in words]  # noqa: PTH111 - not all are paths
        self._password: str | None = None
        self._fetched_at = 0.0
        self._turn = asyncio.Lock()

    async def get(self, deadline: float) -> tuple[str, bool]:
        """The password, and whether it was fetched since this was called."""
        asked_at = monotonic()
        try:
            async with asyncio.timeout(min(deadline - asked_at, COMMAND_SECONDS)), self._turn:
                if self._password is None or asked_at - self._fetched_at > KEPT_SECONDS:
                    self._password, self._fetched_at = await self._run(), monotonic()
                return self._password, self._fetched_at >= asked_at
        except TimeoutError:
            raise self._failed("did not finish in time") from None

    def forget(self, password: str | None) -> None:
        if password == self._password:
            self._password = None

    async def _run(self) -> str:
        try:
            # Our own input may be the protocol stream. In a session of its own, it has no terminal to prompt on.
            process = await asyncio.create_subprocess_exec(
                *self._words, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL, start_new_session=True
            )
        except OSError, ValueError:
            raise self._failed("cannot be started") from None
        assert process.stdout
        try:
            output = b""
            while part := await process.stdout.read(_MOST_BYTES):
                if len(output := output + part) > _MOST_BYTES:
                    raise self._failed("printed too much")
            status = await process.wait()
        except BaseException:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
            with suppress(TimeoutError):
                await asyncio.wait_for(process.communicate(), _REAP_SECONDS)
            raise
        if status:
            raise self._failed(f"ended with status {status}")
        lines = output.decode("utf-8-sig", errors="replace").strip("\r\n").splitlines()
        if len(lines) != 1 or "\0" in lines[0]:
            raise self._failed("must print one line" if lines else "printed nothing")
        return lines[0]

    def _failed(self, reason: str) -> Refusal:
        hint = "Run it yourself to see why: sqlward runs it with no shell and no input, and never shows its output."
        return unavailable(self._database, f"its password_command {reason}", hint)
