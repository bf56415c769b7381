from typing import Annotated

from cyclopts import Parameter

from sqlward.cli.options import ConfigOption, Database, DatabaseOption, open_gateway
from sqlward.cli.terminal import write


async def advise(
    *databases: Database,
    more: DatabaseOption = (),
    config: ConfigOption = None,
    as_json: Annotated[bool, Parameter(name="--json", help="Print JSON rather than SQL.", show_default=False)] = False,
) -> None:
    from sqlward.advice.indexes_sql import as_script
    from sqlward.health.reports import advice
    from sqlward.results.values import dump

    async with open_gateway((*databases, *more), config) as gateway:
        found, names = await advice(gateway.databases.values()), list(gateway.databases)
    if as_json:
        write(dump(found))
        return
    for name in names:
        heading = f"-- Database {name}\n" if len(names) > 1 else ""
        write(heading + as_script(entry for entry in found if entry["database"] == name))
