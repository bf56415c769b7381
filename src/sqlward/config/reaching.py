"""How a server is reached where a plain connection with a fixed password will not do."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, SecretStr

from sqlward.config.section import Section


def _words(command: Any) -> Any:
    if isinstance(command, list):  # YAML reads a port as a number
        return [str(word) if type(word) is int else word for word in command]
    return shlex.split(command) if isinstance(command, str) else command


Command = Annotated[list[SecretStr], BeforeValidator(_words), Field(min_length=1)]


class SshConfig(Section):
    host: str
    """The SSH server from which the database's own host is reached."""
    port: int = Field(default=22, ge=1, le=65_535)
    """Its port."""
    user: str | None = None
    """The login there. Default: the local user's name."""
    key_file: Path | None = None
    """A private key. Default: the SSH agent's keys, then those in `~/.ssh`."""
    key_passphrase: SecretStr | None = None
    """The passphrase of `key_file`."""
    password: SecretStr | None = None
    """The login's password, where the server takes no key."""
    known_hosts: Path | None = None
    """The file that holds the server's host key. Default: `~/.ssh/known_hosts`."""
    host_key: str | None = None
    """The server's public host key itself, as `ssh-ed25519 AAAA...`, in place of `known_hosts`."""
