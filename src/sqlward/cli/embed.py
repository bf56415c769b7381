import sys
from functools import partial
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from sqlward.cli.options import ConfigOption, Database, DatabaseOption, PackOption, open_gateway
from sqlward.cli.terminal import write
from sqlward.errors import INVALID_CONFIG, Refusal

if TYPE_CHECKING:
    from sqlward.gateway import Gateway


async def embed(
    *databases: Database,
    more_databases: DatabaseOption = (),
    config: ConfigOption = None,
    packs: PackOption = (),
    model: Annotated[
        str | None,
        Parameter(metavar="NAME", help="The model. Default: the config's, the index's own, or a multilingual one."),
    ] = None,
) -> None:
    async with open_gateway((*databases, *more_databases), config, packs) as gateway:
        if not any(pack.indexes for pack in gateway.deployment.packs):
            hint = "Name a pack that has `indexes`, with --pack or in the config."
            raise Refusal(INVALID_CONFIG, "There is nothing to embed.", hint)
        await update_indexes(gateway, model)


async def update_indexes(gateway: Gateway, model: str | None) -> None:
    from rich.console import Console
    from rich.progress import Progress

    from sqlward.policy.callers import LOCAL
    from sqlward.road import Trace
    from sqlward.semantic.errors import missing_extra
    from sqlward.tools.model import Call

    try:
        from sqlward.semantic.indexes import update_index
    except ImportError:
        raise missing_extra() from None

    def advance(progress: Progress, done: int, total: int) -> None:
        progress.update(progress.task_ids[0], advance=done, total=total)

    for pack in gateway.deployment.packs:
        for database in pack.databases.values():
            for name, index in pack.indexes.items():
                # Whoever runs this holds the database's login, as with `sqlward check`.
                call = Call(LOCAL, Trace(), target=database, deployment=gateway.deployment)
                with Progress(
                    console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
                ) as progress:
                    progress.add_task(f"Embedding {name}", total=None)
                    done = await update_index(call, name, index, model, partial(advance, progress))
                counts = f"{done.embedded:,} embedded, {done.unchanged:,} unchanged, {done.removed:,} removed"
                write(f"{database.name}.{name}: {counts}\n    model: {done.model}\n    kept in: {done.place}")
                if done.left_out:
                    write(f"    left out, as masked or hidden: {', '.join(done.left_out)}")
