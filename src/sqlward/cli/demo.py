import asyncio
import json
import secrets
import shlex
import shutil
import sys
import textwrap
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter, validators

from sqlward.cli.connect import own_command
from sqlward.cli.files import replacing
from sqlward.cli.portable import make_portable
from sqlward.cli.replies import show
from sqlward.cli.terminal import write
from sqlward.config.addresses import is_path
from sqlward.errors import INTERNAL_ERROR, INVALID_ARGUMENT, Refusal

if TYPE_CHECKING:
    from sqlward.config.models import Config
    from sqlward.demos.model import Batch, Demo
    from sqlward.gateway import Gateway

_ADMIN = "admin"


def demo(
    name: Annotated[Literal["retail", "tickets", "ops"], Parameter(help="Which demo.")] = "retail",
    /,
    *,
    database: Annotated[
        str | None,
        Parameter(
            name="--db",
            metavar="DATABASE",
            help="Where to build it: a new file, or an empty PostgreSQL database's URL. Default: the state folder.",
        ),
    ] = None,
    scale: Annotated[
        float,
        Parameter(
            metavar="FACTOR",
            help="Times the usual size: for retail, 1000 is 5 million transactions.",
            validator=validators.Number(gte=0.01, lte=100_000),
        ),
    ] = 1,
    web: Annotated[bool, Parameter(help="Then serve it on this machine, and open the web console.")] = False,
) -> None:
    from sqlward.config.packs import bundled_packs

    chosen: Demo = import_module(f"sqlward.demos.{name}").DEMO
    address = database if database and not is_path(database) else str(_choose_path(name, database))
    packs: list[str] = [name] if name in bundled_packs() else []
    settings = _settings(name, chosen, address, packs)
    _build(name, chosen, settings, scale)
    asyncio.run(_tour(chosen, _config(name, settings)))
    _advise(name, chosen, address, packs)
    if web:
        _serve(name, chosen, settings)


def _choose_path(name: str, database: str | None) -> Path:
    from sqlward.config.models import Config
    from sqlward.config.state import state_dir
    from sqlward.demos.sqlite import is_demo_file

    path = Path(database).expanduser().absolute() if database else state_dir(Config()) / f"{name}.db"
    if path.exists() and not is_demo_file(path):
        message = f"{path} exists and was not made by the demo, so it is left as it is."
        raise Refusal(INVALID_ARGUMENT, message, "Give --db the path of a new file.")
    return path


def _settings(name: str, chosen: Demo, address: str, packs: list[str]) -> dict[str, Any]:
    from sqlward.config.loading import load_config

    (given,) = load_config(None, [address]).databases.values()
    url, password = given.url.get_secret_value(), given.password and given.password.get_secret_value()
    if not (is_path(url) or url.lower().startswith(("postgresql://", "postgres://"))):
        raise Refusal(INVALID_ARGUMENT, f"The {name} demo is built on SQLite or PostgreSQL.", "Give --db one of them.")
    return {"url": url, "password": password, "packs": packs, "roles": chosen.roles, **chosen.settings}


def _config(name: str, settings: dict[str, Any], callers: dict[str, Any] | None = None) -> Config:
    from sqlward.config.models import Config

    return Config.model_validate({"databases": {name: settings}, "callers": callers or {}})


def _build(name: str, chosen: Demo, settings: dict[str, Any], scale: float) -> None:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        measured, rows = chosen.measure or ("", 0)
        task = progress.add_task("Making rows", total=rows * scale or None)

        def batches() -> Iterator[Batch]:
            for batch in chosen.batches(datetime.now(UTC), scale):
                yield batch
                progress.advance(task, len(batch.rows) * (batch.table == measured))
            progress.add_task("Making indexes", total=None)

        if is_path(url := settings["url"]):
            place, counts = url, _fill_file(chosen, Path(url), batches())
        else:
            from sqlward.demos.postgres import load

            place, counts = f"the schema {name}", load(chosen, name, url, settings["password"], batches())
    write(f"Built {place} with made-up data:")
    write(textwrap.fill(", ".join(f"{count:,} {table}" for table, count in counts.items()) + ".", 100))


def _fill_file(chosen: Demo, path: Path, batches: Iterator[Batch]) -> dict[str, int]:
    from sqlward.demos.sqlite import load

    with replacing(path) as draft:
        counts = load(chosen, draft, batches)
        for suffix in "-journal", "-wal", "-shm":  # SQLite would apply the old file's to the new one
            Path(f"{path.resolve()}{suffix}").unlink(missing_ok=True)
    return counts


async def _embed(gateway: Gateway) -> None:
    """The demo goes on without search by meaning, and says what that needs."""
    from sqlward.cli.embed import update_indexes
    from sqlward.semantic.errors import EMBEDDING_FAILED

    if not any(pack.indexes for pack in gateway.deployment.packs):
        return
    write("")
    try:
        try:
            await update_indexes(gateway, None)
        except Refusal as refusal:
            if refusal.code != EMBEDDING_FAILED:
                raise
            from sqlward.semantic.embedders import SMALL_ENGLISH_MODEL

            write(f"{refusal.message} Trying a smaller one, which knows only English.")
            await update_indexes(gateway, SMALL_ENGLISH_MODEL)
    except Refusal as refusal:
        write(f"{refusal.message} {refusal.hint}")


async def _tour(chosen: Demo, config: Config) -> None:
    from sqlward.gateway import Gateway
    from sqlward.health.expense import TOO_EXPENSIVE
    from sqlward.policy.callers import Caller

    callers = {name: Caller.configured(name, settings) for name, settings in chosen.callers.items()}
    async with Gateway(config=config) as gateway:
        await _embed(gateway)
        for number, step in enumerate(chosen.tour, 1):
            write(f"\n{number}. {step.title} ({step.tool})\n")
            asked = step.arguments.get("sql") or json.dumps(step.arguments, ensure_ascii=False)
            write(textwrap.indent(asked, "    ") + "\n")
            caller = callers[step.caller] if isinstance(step.caller, str) else step.caller
            reply = await gateway.invoke(step.tool, step.arguments, caller)
            show(reply)
            # A limit of time or cost that a large scale meets, or a missing extra, explains itself.
            is_explained = reply.refusal and (
                reply.refusal.code.status in (501, 503) or reply.refusal.code == TOO_EXPENSIVE
            )
            if reply.success == step.refused and not is_explained:
                message = f"Step {number} of the demo did not go as it should."
                raise Refusal(INTERNAL_ERROR, message, "Please report it.")


def _advise(name: str, chosen: Demo, address: str, packs: list[str]) -> None:
    command = own_command()
    command = ["sqlward"] if [shutil.which("sqlward")] == command else command
    (portable,) = make_portable([address])
    options = [word for pack in packs for word in ("--pack", pack)]
    to_connect, to_call = [portable.address], ["--db", portable.address]
    if chosen.settings:
        path = _write_config(name, chosen, portable.address)
        to_connect = to_call = ["--config", str(path), "--as", next(iter(chosen.callers))]
    write("\nTo connect an assistant (claude, cursor or vscode), run:\n")
    write(f"    {shlex.join([*command, 'connect', 'claude', *to_connect, *options])}\n")
    if portable.password_variable:
        write(f"The password goes in {portable.password_variable}.")
    write(f"Then ask it: {chosen.question}\nOr make a call yourself:\n")
    write(f"    {shlex.join([*command, 'call', 'get_table_schema', *to_call, *options])}")


def _write_config(name: str, chosen: Demo, address: str) -> Path:
    import yaml
    from pydantic_core import to_jsonable_python

    from sqlward.config.models import Config
    from sqlward.config.state import state_dir

    path = state_dir(Config()) / f"{name}.yaml"
    roles, callers = (
        {key: section.model_dump(exclude_unset=True) for key, section in sections.items()}
        for sections in (chosen.roles, chosen.callers)
    )
    settings = {"url": address, **chosen.settings, "roles": roles}
    values = to_jsonable_python({"databases": {name: settings}, "callers": callers}, exclude_none=True)
    path.write_text(yaml.safe_dump(values, allow_unicode=True, sort_keys=False), "utf-8")
    return path


def _serve(name: str, chosen: Demo, settings: dict[str, Any]) -> None:
    import socket
    import webbrowser

    from sqlward.gateway import Gateway
    from sqlward.serve import run

    token = secrets.token_urlsafe(24)
    callers = {**chosen.callers, _ADMIN: {"role": _ADMIN, "admin": True, "token": token}}
    config = _config(name, settings | {"roles": {_ADMIN: {}, **chosen.roles}}, callers)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    async def open_console() -> None:
        url = f"http://{address}/console/#token={token}"
        write(f"\nThe console is at {url}\nCtrl-C stops it.")
        await asyncio.to_thread(webbrowser.open, url)

    run.serve(Gateway(config=config), caller=None, http=address, background=[open_console])
