import json
import shlex
import shutil
import textwrap
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from sqlward.cli.connect import own_command
from sqlward.cli.files import replacing
from sqlward.cli.replies import show
from sqlward.cli.terminal import write
from sqlward.config.addresses import is_path
from sqlward.errors import INTERNAL_ERROR, INVALID_ARGUMENT, Refusal

if TYPE_CHECKING:
    from sqlward.demos.model import Demo


async def demo(
    name: Annotated[Literal["retail"], Parameter(help="Which demo.")] = "retail",
    /,
    *,
    database: Annotated[
        str | None, Parameter(name="--db", metavar="FILE", help="Where to build it. Default: the state folder.")
    ] = None,
) -> None:
    chosen: Demo = import_module(f"sqlward.demos.{name}").DEMO
    path = _choose_path(name, database)
    _build(chosen, path)
    await _tour(name, chosen, path)

    command = own_command()
    command = ["sqlward"] if [shutil.which("sqlward")] == command else command
    write("\nTo connect an assistant (claude, cursor or vscode), run:\n")
    write(f"    {shlex.join([*command, 'connect', 'claude', str(path)])}\n")
    write(f"Then ask it: {chosen.question}\nOr make a call yourself:\n")
    write(f"    {shlex.join([*command, 'call', 'get_table_schema', '--db', str(path)])}")


def _choose_path(name: str, database: str | None) -> Path:
    from sqlward.config.models import Config
    from sqlward.config.state import state_dir
    from sqlward.demos.sqlite import is_demo_file

    if database and not is_path(database):
        raise Refusal(INVALID_ARGUMENT, "The demo is built in a SQLite file.", "Give --db a file's path.")
    path = Path(database).expanduser().absolute() if database else state_dir(Config()) / f"{name}.db"
    if path.exists() and not is_demo_file(path):
        message = f"{path} exists and was not made by the demo, so it is left as it is."
        raise Refusal(INVALID_ARGUMENT, message, "Give --db the path of a new file.")
    return path


def _build(chosen: "Demo", path: Path) -> None:
    from sqlward.demos.sqlite import load

    with replacing(path) as draft:
        counts = load(chosen, draft, datetime.now(UTC))
        for suffix in "-journal", "-wal", "-shm":  # SQLite would apply the old file's to the new one
            Path(f"{path.resolve()}{suffix}").unlink(missing_ok=True)
    write(f"Built {path} with made-up data:")
    write(textwrap.fill(", ".join(f"{count:,} {table}" for table, count in counts.items()) + ".", 100))


async def _tour(name: str, chosen: "Demo", path: Path) -> None:
    from sqlward.config.models import Config
    from sqlward.gateway import Gateway

    config = Config.model_validate({"databases": {name: {"url": str(path), "roles": chosen.roles}}})
    async with Gateway(config=config) as gateway:
        for number, step in enumerate(chosen.tour, 1):
            write(f"\n{number}. {step.title} ({step.tool})\n")
            write(textwrap.indent(step.arguments.get("sql") or json.dumps(step.arguments), "    ") + "\n")
            reply = await gateway.invoke(step.tool, step.arguments, step.caller)
            show(reply)
            if reply.success == step.refused:
                raise Refusal(
                    INTERNAL_ERROR, f"Step {number} of the demo did not go as it should.", "Please report it."
                )
