"""MariaDB, from the system's package."""

import os
import shutil
import subprocess

from tests.support.mysql_family import FamilyServer
from tests.support.needs import missing


class Server(FamilyServer):
    engine = "mariadb"

    def install(self, options):
        program = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin") or missing("MariaDB's mariadbd")
        install = ["mariadb-install-db", *options, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(install, check=True, capture_output=True)
        return [program, "--debug-no-sync", f"--max-recursive-iterations={2**32 - 1}"]
