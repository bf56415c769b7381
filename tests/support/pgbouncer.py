"""PgBouncer in transaction mode, with two backends for each database, in front of the throwaway cluster."""

import os
import shutil
import subprocess

from tests.support.needs import free_port, missing, server_folder, unprivileged
from tests.support.servers.postgresql import wait_until_up


class PgBouncer:
    def __init__(self, postgres):
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin") or missing("PgBouncer")
        self._folder = server_folder()
        self.port = free_port()
        config, log = self._folder / "pgbouncer.ini", self._folder / "log"
        config.write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n"
        )
        with log.open("w") as output:
            self._process = subprocess.Popen([program, config], stdout=output, stderr=output, **unprivileged())
        wait_until_up(f"postgresql://postgres@127.0.0.1:{self.port}/postgres", self._process, log)

    def url(self, database):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database.name}"

    def close(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)
