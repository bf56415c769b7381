"""The official conformance suite and the inspector, against a real server."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.needs import missing
from tests.support.samples import FRUIT
from tests.support.serving import HttpServer

HERE = Path(__file__).parent
PROGRAMS = HERE / "node_modules" / ".bin"


@pytest.fixture(scope="module")
def url(sqlite):
    if not PROGRAMS.is_dir():
        missing("The result of `npm install --prefix tests/conformance --no-package-lock`")
    with HttpServer(sqlite.create_database(FRUIT).url) as server:
        yield server.url


@pytest.fixture
def run(tmp_path):
    def run(program, *arguments):
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        done = subprocess.run(
            [PROGRAMS / program, *arguments], env=environment, cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout[-8_000:] + done.stderr
        return done

    return run


@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
def test_passes_all_but_the_scenarios_that_need_the_suites_fixtures(run, url, revision):
    baseline = HERE / f"baseline-{revision}.yml"
    done = run("conformance", "server", "--url", url, "--requirements", revision, "--expected-failures", baseline)
    assert "✓ tools-list" in done.stdout


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_the_inspector_finds_every_schema_portable(run, url, era):
    done = run("mcp-inspector", "--cli", url, "--protocol-era", era, "--method", "tools/list", "--strict")
    assert "execute_sql" in done.stdout
    assert "warning" not in done.stderr.lower()
