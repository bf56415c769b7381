"""A throwaway OpenSSH server on loopback, which lets the present user in by one key and only forwards."""

import getpass
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from tests.support.needs import free_port, missing


def make_key(path, passphrase=""):
    """Gives the public half."""
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", path], check=True)
    return Path(f"{path}.pub").read_text().strip()


class Sshd:
    def __init__(self, forwarding="local"):
        self._program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin") or missing("OpenSSH's sshd")
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)  # the empty folder that its own service would make
        self.folder = Path(tempfile.mkdtemp(prefix="sqlward-test-"))
        self.port = free_port()
        self.host_key = make_key(self.folder / "host")
        make_key(self.folder / "user", "key-phrase")
        (self.folder / "known_hosts").write_text(f"[127.0.0.1]:{self.port} {self.host_key}\n")
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": self.folder / "host",
            "AuthorizedKeysFile": self.folder / "user.pub",
            "AuthenticationMethods": "publickey",
            "AllowTcpForwarding": forwarding,
            "PermitOpen": "127.0.0.1:* localhost:*",
            "MaxSessions": 0,
            "StrictModes": "no",
            "PidFile": "none",
        }
        (self.folder / "config").write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
        self.start()

    def settings(self, **changes):
        """For a database's `ssh`."""
        return {
            "host": "127.0.0.1",
            "port": self.port,
            "user": getpass.getuser(),
            "key_file": str(self.folder / "user"),
            "key_passphrase": "key-phrase",
            "known_hosts": str(self.folder / "known_hosts"),
            **changes,
        }

    def logins(self):
        return (self.folder / "log").read_text().count("Accepted publickey")

    def start(self):
        command = [self._program, "-D", "-f", self.folder / "config", "-E", self.folder / "log"]
        self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        while self._process.poll() is None:
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.02)
        raise RuntimeError(f"sshd did not start:\n{(self.folder / 'log').read_text()}")

    def stop(self):
        """With every connection, each of which has processes of its own."""
        family, parents = [self._process.pid], {}
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
        for pid in family:
            family += [child for child, parent in parents.items() if parent == pid]
        for pid in family:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._process.wait()

    def close(self):
        if self._process.poll() is None:
            self.stop()
        shutil.rmtree(self.folder)
