"""A streaming standby of the tests' PostgreSQL cluster."""

import shutil
import signal
import subprocess
from contextlib import contextmanager
from dataclasses import replace

from tests.support.needs import free_port, server_folder, unprivileged
from tests.support.servers.postgresql import SETTINGS, wait_until_up


@contextmanager
def standby_of(database):
    """Gives the same database on the standby."""
    primary, folder, port = database.server, server_folder(), free_port()
    with (primary.data / "pg_hba.conf").open("a") as rules:
        rules.write("host replication postgres 127.0.0.1/32 trust\n")
    database.query("SELECT pg_reload_conf()")
    options = {"cwd": folder, **unprivileged()}
    copy = [primary.binaries / "pg_basebackup", "-d", database.url, "-D", folder / "data", "-RN", "--checkpoint=fast"]
    subprocess.run(copy, check=True, **options)
    settings = [f"--{name}={value}" for name, value in (SETTINGS | {"port": port}).items()]
    command, log = [primary.binaries / "postgres", "-D", folder / "data", *settings], folder / "log"
    with log.open("w") as output, subprocess.Popen(command, stderr=output, **options) as process:
        try:
            standby = replace(database, url=database.url.replace(f":{primary.port}/", f":{port}/"))
            wait_until_up(standby.url, process, log)
            yield standby
        finally:
            process.send_signal(signal.SIGQUIT)
    shutil.rmtree(folder)
