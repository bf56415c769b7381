import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.needs import missing

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def uv():
    return shutil.which("uv", path=ROOT / ".tools" / "bin") or shutil.which("uv") or missing("uv")


def from_wheel(uv, source):
    run(uv, "build", "--python", sys.executable, cwd=source)  # by way of the source archive
    return next((source / "dist").glob("*.whl"))


def from_git(uv, source):
    git = shutil.which("git") or missing("git")
    settings = "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"
    for arguments in ["init"], ["add", "."], ["commit", "-m", "Source"]:
        run(git, *settings, *arguments, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [from_wheel, from_git])
def test_it_installs_outside_the_checkout_and_answers(uv, package, postgres, tmp_path):
    source, venv = tmp_path / "source", tmp_path / "venv"
    shutil.copytree(ROOT / "src", source / "src")
    for name in "pyproject.toml", "README.md", "LICENSE", ".gitignore":
        shutil.copy(ROOT / name, source)
    run(uv, "venv", "--python", sys.executable, venv)
    run(uv, "pip", "install", "--python", venv, package(uv, source), cwd=tmp_path)
    shutil.rmtree(source)

    sqlward = venv / "bin" / "sqlward"
    run(sqlward, "demo", "--db", "retail.db", cwd=tmp_path)
    for database in "retail.db", postgres.create_database("CREATE TABLE stores AS SELECT generate_series(1, 4)").url:
        arguments = '{"sql": "SELECT count(*) AS n FROM stores"}'
        assert run(sqlward, "call", "execute_sql", arguments, "--db", database, cwd=tmp_path) == "n\n4\n"
