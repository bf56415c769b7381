import json
import os
import shutil
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from sqlward.cli.options import CallerOption, ConfigOption, Database, PackOption, ToolsOption
from sqlward.cli.portable import make_portable
from sqlward.cli.terminal import say, write
from sqlward.config.addresses import file_of, variable_for
from sqlward.config.environment import REFERENCE, read_env_file
from sqlward.errors import INVALID_ARGUMENT, Refusal

Client = Literal["claude", "cursor", "vscode"]

_PLACES = {
    "claude": ".mcp.json (Claude Code) or claude_desktop_config.json (Claude Desktop)",
    "cursor": ".cursor/mcp.json, or ~/.cursor/mcp.json for every project",
    "vscode": ".vscode/mcp.json",
}
_VARIABLES = {
    "claude": ("${%s}", "Set {} before starting Claude Code. Claude Desktop needs the value itself under `env`."),
    "cursor": ("${env:%s}", "Set {} before starting Cursor."),
    "vscode": ("${input:%s}", "VS Code asks for {} once, and stores it."),
}


def connect(
    client: Annotated[Client, Parameter(help="The assistant.")],
    /,
    *databases: Database,
    config: ConfigOption = None,
    caller: CallerOption = None,
    packs: PackOption = (),
    tools: ToolsOption = None,
) -> None:
    from sqlward.config.loading import find_config, load_config
    from sqlward.config.packs import split_argument, with_options
    from sqlward.gateway import Gateway

    path = find_config(config, databases)
    loaded = load_config(path, databases)
    Gateway(config=with_options(loaded, packs, tools)).caller(caller)
    for database in loaded.databases.values():
        if (file := file_of(database.url.get_secret_value())) and not file.exists():
            raise Refusal(INVALID_ARGUMENT, f"There is no file {file}.", "Check the database's path.")

    in_file = list(loaded.databases)[: len(loaded.databases) - len(set(databases))]
    portables = make_portable(databases, taken=in_file)
    arguments = ["serve", *(portable.address for portable in portables)]
    variables = [portable.password_variable for portable in portables if portable.password_variable]
    variables += _variables_in(arguments)
    if path:
        arguments += ["--config", str(path.absolute())]
        variables += _shell_variables_of(path, in_file)
    if caller:
        arguments += ["--as", caller]
    for name, source in map(split_argument, packs):
        arguments += ["--pack", f"{name}={source}" if name else source]
    if tools is not None:
        arguments += ["--tools", tools]

    variables = list(dict.fromkeys(variables))
    say(f"Add this to {_PLACES[client]}:")
    write(json.dumps(_settings(client, [*own_command(), *arguments], variables), indent=2, ensure_ascii=False))
    if variables:
        say(_VARIABLES[client][1].format(", ".join(variables)))


def own_command() -> list[str]:
    """By its full path, since an assistant does not start it with a shell's PATH."""
    script = shutil.which("sqlward", path=sysconfig.get_path("scripts"))
    return [script] if script else [sys.executable, "-m", "sqlward"]


def _variables_in(texts: Iterable[str]) -> list[str]:
    return [found["name"] for text in texts for found in REFERENCE.finditer(text) if found["name"]]


def _shell_variables_of(path: Path, databases: Sequence[str]) -> list[str]:
    """The variables that the config takes from this shell, which an assistant would not pass on."""
    used = _variables_in([path.read_text("latin-1")]) + [variable_for(name) for name in databases]
    in_env_file = read_env_file(path.parent)
    return [name for name in used if name in os.environ and name not in in_env_file]


def _settings(client: Client, command: Sequence[str], variables: Sequence[str]) -> dict[str, Any]:
    server: dict[str, Any] = {"command": command[0], "args": command[1:]}
    if variables:
        server["env"] = {name: _VARIABLES[client][0] % name for name in variables}
    if client != "vscode":
        return {"mcpServers": {"sqlward": server}}
    inputs = [{"type": "promptString", "id": name, "description": name, "password": True} for name in variables]
    return {"servers": {"sqlward": {"type": "stdio", **server}}} | ({"inputs": inputs} if inputs else {})
