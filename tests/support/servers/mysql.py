"""MySQL itself, which Debian lacks: `.ci/run` installs conda-forge's into .tools/mysql."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.support.mysql_family import FamilyServer
from tests.support.needs import missing

OWN = ["--mysqlx=0", "--skip-log-bin", "--innodb-flush-method=nosync", "--innodb-redo-log-capacity=32M"]


def find_program():
    """SQLWARD_TEST_MYSQLD, else the checkout's own, else one on the path that is not MariaDB's."""
    checkout = Path(__file__).resolve().parents[3]
    for program in (
        os.environ.get("SQLWARD_TEST_MYSQLD"),
        checkout / ".tools/mysql/bin/mysqld",
        shutil.which("mysqld"),
    ):
        if program and Path(program).is_file() and "MariaDB" not in subprocess.check_output([program, "-V"], text=True):
            return program
    return missing("MySQL's mysqld")


class Server(FamilyServer):
    engine = "mysql"

    def install(self, options):
        program = find_program()
        subprocess.run([program, *options, *OWN, "--initialize-insecure"], check=True, capture_output=True)
        return [program, *OWN, f"--cte-max-recursion-depth={2**32 - 1}"]
