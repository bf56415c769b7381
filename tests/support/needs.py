"""What tests need from the machine."""

import os
import shutil
import socket
import tempfile
from pathlib import Path

import pytest


def missing(what):
    """Skip the test, or fail it under CI, where nothing may be left out."""
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(f"{what} is needed under CI", pytrace=False)
    pytest.skip(f"{what} is not here")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def unprivileged():
    """Arguments for `subprocess` that start a server, which refuses to run as root, as somebody else."""
    if os.geteuid() != 0:
        return {}
    import pwd

    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def server_folder():
    """A new folder that such a server can write to; pytest's own are closed to other users."""
    folder = Path(tempfile.mkdtemp(prefix="sqlward-test-"))
    if owner := unprivileged():
        shutil.chown(folder, owner["user"], owner["group"])
    return folder
