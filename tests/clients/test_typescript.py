"""The TypeScript client, packed and installed in an empty project, against a real server."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.needs import missing
from tests.support.serving import SQLWARD, HttpServer, write_config

CLIENT = Path(__file__).parents[2] / "clients" / "typescript"
MODULES = CLIENT / "node_modules"
SCRIPT = """
CREATE TABLE sales (id INTEGER PRIMARY KEY, region TEXT, amount DECIMAL(9,2), sold DATE);
CREATE VIEW endless AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n;
INSERT INTO sales SELECT i, iif(i % 2, 'west', 'east'), i, printf('2024-03-%02d', i) FROM endless LIMIT 30;
"""


def run(*command, cwd, **environment):
    done = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-8_000:] + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def url(sqlite, tmp_path_factory):
    if not (shutil.which("npm") and MODULES.is_dir()):
        missing("The result of `npm install --prefix clients/typescript`")
    roles = {"clerk": {"write": ["sales"], "confirm_writes": False}}
    settings = {
        "databases": {"shop": {"url": sqlite.create_database(SCRIPT).url, "roles": roles}},
        "callers": {"clerk": {"role": "clerk", "token": "clerk"}},
    }
    config = write_config(tmp_path_factory.mktemp("client") / "sqlward.yaml", settings)
    run(*SQLWARD, "journal", "init", "--config", config, cwd=config.parent)
    with HttpServer("--config", config) as server:
        yield server.root


def test_the_types_are_those_of_the_openapi_document(url, tmp_path):
    run("node", "scripts/generate.mjs", url, tmp_path / "schema.ts", cwd=CLIENT)
    assert (tmp_path / "schema.ts").read_text() == (CLIENT / "src" / "schema.ts").read_text(), "npm run generate"


def test_the_packed_client_passes_its_tests(url, tmp_path):
    run("npm", "pack", "--pack-destination", tmp_path, cwd=CLIENT)
    (tmp_path / "package.json").write_text("{}")
    run("npm", "install", "--offline", "--no-audit", *tmp_path.glob("*.tgz"), cwd=tmp_path)
    shutil.copy(CLIENT / "test" / "client.test.mts", tmp_path)
    options = [
        "--strict",
        "--skipLibCheck",
        "--module",
        "nodenext",
        "--types",
        "node",
        "--typeRoots",
        MODULES / "@types",
    ]
    run(MODULES / ".bin" / "tsc", *options, "client.test.mts", cwd=tmp_path)
    report = run("node", "--test", "--test-reporter=tap", "client.test.mjs", cwd=tmp_path, SQLWARD_URL=url)
    assert "# pass 8\n" in report
