"""The folder where sqlward keeps its own files."""

import os
import secrets
import tempfile
from pathlib import Path

from platformdirs import user_state_path

from sqlward.config.models import Config
from sqlward.errors import INVALID_CONFIG, Refusal

_MOVE_IT = "Set `state_dir` in the config, or XDG_STATE_HOME, to a folder that this user can write."


def state_dir(config: Config) -> Path:
    folder = config.state_dir or user_state_path("sqlward", appauthor=False)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal(INVALID_CONFIG, f"Cannot make the state folder: {error.strerror}.", _MOVE_IT) from None
    return folder


def hash_key(config: Config) -> str:
    """The key of `hash` masks: the configured one, or a random one that lasts across restarts."""
    if config.hash_key:
        return config.hash_key.get_secret_value()
    path = state_dir(config) / "hash.key"
    try:
        if not path.exists():
            _create_key(path)
        key = path.read_text("latin-1").strip()
    except OSError as error:
        raise Refusal(INVALID_CONFIG, f"Cannot keep the hash key: {error.strerror}.", _MOVE_IT) from None
    if not key:
        raise Refusal(
            INVALID_CONFIG, "hash.key in the state folder is empty.", "Restore it, or delete it for a new one."
        )
    return key


def _create_key(path: Path) -> None:
    # Linked into place whole, so that servers which start together all read the one that came first.
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        draft.write(secrets.token_hex(32) + "\n")
        draft.flush()
        os.fsync(draft.fileno())
        try:
            path.hardlink_to(draft.name)
        except FileExistsError:
            return
