"""A throwaway Redis server on loopback."""

import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager

from tests.support.needs import missing
from tests.support.serving import wait_until


@contextmanager
def redis_server():
    """Gives its URL."""
    program = shutil.which("redis-server") or shutil.which("valkey-server") or missing("redis-server")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def is_up():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with tempfile.TemporaryDirectory() as folder:
        command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", folder]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            try:
                wait_until(is_up)
                yield f"redis://127.0.0.1:{port}/0"
            finally:
                process.terminate()
