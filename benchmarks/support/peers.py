"""The servers in the race: how each is installed, started and asked."""

import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.serving import SQLWARD

TOOLS = Path(__file__).resolve().parents[2] / ".tools"
FOLDER = TOOLS / "peers"
_MODULES = FOLDER / "node_modules"
_NODE = "node"
_NODE_PACKAGES = [
    "@bytebase/dbhub@2.1.0",
    "@modelcontextprotocol/server-postgres@0.6.2",
    "gpt-tokenizer@4",
]
# Postgres MCP Pro pins a pglast that has no wheel for every platform, so its needs are listed here.
_PRO_NEEDS = ["mcp[cli]<2", "psycopg[binary]", "psycopg-pool", "pglast<8", "humanize", "attrs", "instructor"]


@dataclass
class Entrant:
    name: str
    stdio: list
    describe: Callable  # from a client and table names, the text of their schemas
    tool: str = "execute_sql"
    http: Callable | None = None  # from a port, the command
    environment: dict = field(default_factory=dict)


def install():
    if (done := FOLDER / "installed").exists():
        return
    uv = TOOLS / "bin" / "uv" if (TOOLS / "bin" / "uv").exists() else shutil.which("uv")
    FOLDER.mkdir(parents=True, exist_ok=True)
    pro = [uv, "pip", "install", "--python", FOLDER / "pro" / "bin" / "python"]
    for command in (
        ["npm", "install", "--prefix", FOLDER, "--no-package-lock", "--no-audit", "--no-fund", *_NODE_PACKAGES],
        [uv, "venv", "--clear", FOLDER / "toolbox"],
        [uv, "pip", "install", "--python", FOLDER / "toolbox" / "bin" / "python", "toolbox-server==1.15.*"],
        [uv, "venv", "--clear", FOLDER / "pro"],
        [*pro, "--compile-bytecode", "--no-deps", "postgres-mcp==0.3.0"],
        [*pro, "--compile-bytecode", *_PRO_NEEDS],
    ):
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    done.touch()


def count_tokens(text):
    """In the o200k_base encoding."""
    script = "console.log(require('gpt-tokenizer').encode(require('fs').readFileSync(0, 'utf8')).length)"
    return int(subprocess.run([_NODE, "-e", script], input=text.encode(), capture_output=True, cwd=FOLDER).stdout)


def sqlward(*arguments, name="sqlward"):
    def describe(client, tables):
        return "".join(client.timed("get_table_schema", {"table_name": table})[1] for table in tables)

    command = [*SQLWARD, "serve", *arguments]
    return Entrant(name, command, describe, http=lambda port: [*command, "--http", port, "--workers", 2])


def peers(url, folder):
    return [_toolbox(url), _dbhub(url, folder), _pro(url), _reference(url)]


def _toolbox(url):
    address = urlsplit(url)
    parts = address.hostname, address.port, address.path[1:], address.username, address.password
    names = "HOST", "PORT", "DATABASE", "USER", "PASSWORD"
    # The program itself: the package's Python launcher would add to its start and its memory.
    program = max((FOLDER / "toolbox" / "lib").rglob("toolbox*/bin/*"), key=lambda path: path.stat().st_size)
    command = [program, "--prebuilt", "postgres", "--disable-version-check"]
    return Entrant(
        "Toolbox",
        [*command, "--stdio"],
        lambda client, tables: client.timed("list_tables", {"table_names": ",".join(tables)})[1],
        http=lambda port: [*command, "--address", "127.0.0.1", "--port", port],
        environment={f"POSTGRES_{name}": str(part) for name, part in zip(names, parts, strict=True)},
    )


def _dbhub(url, folder):
    def describe(client, tables):
        asked = {"object_type": "table", "detail_level": "full"}
        return "".join(client.timed("search_objects", {**asked, "pattern": table})[1] for table in tables)

    config = folder / "dbhub.toml"
    config.write_text(
        f'[[sources]]\nid = "default"\ndsn = "{url}?sslmode=disable"\n'
        '[[tools]]\nname = "execute_sql"\nsource = "default"\nreadonly = true\nmax_rows = 1000\n'
        '[[tools]]\nname = "search_objects"\nsource = "default"\n'
    )
    command = [_NODE, _MODULES / ".bin" / "dbhub", "--config", config]
    return Entrant(
        "DBHub",
        command,
        describe,
        http=lambda port: [*command, "--transport", "http", "--host", "127.0.0.1", "--port", port],
    )


def _pro(url):
    def describe(client, tables):
        asked = [{"schema_name": "public", "object_name": table} for table in tables]
        return "".join(client.timed("get_object_details", arguments)[1] for arguments in asked)

    command = [FOLDER / "pro" / "bin" / "postgres-mcp", "--access-mode", "restricted", url]
    return Entrant("Postgres MCP Pro", command, describe)


def _reference(url):
    def describe(client, tables):
        uris = [r["uri"] for r in client.ask("resources/list")["resources"] if r["uri"].split("/")[-2] in tables]
        return "".join(client.ask("resources/read", {"uri": uri})["contents"][0]["text"] for uri in uris)

    return Entrant("reference", [_NODE, _MODULES / ".bin" / "mcp-server-postgres", url], describe, tool="query")
