import gc
from functools import partial
from typing import Annotated

from cyclopts import Parameter

from sqlward.cli.options import CallerOption, ConfigOption, Database


def serve(
    *databases: Database,
    config: ConfigOption = None,
    caller: CallerOption = None,
    http: Annotated[str | None, Parameter(metavar="[HOST:]PORT", help="Serve HTTP, with MCP at /mcp.")] = None,
) -> None:
    gc.disable()  # start-up makes no garbage worth the search; the server turns it back on
    from sqlward.config.loading import find_config, load_config
    from sqlward.gateway import Gateway
    from sqlward.serve import run

    path = find_config(config, databases)
    gateway = Gateway(config=load_config(path, databases))
    background = []
    if path:
        from sqlward.config.watch import watch_config

        background.append(partial(watch_config, path, databases, gateway.reload, gateway.config))
    run.serve(gateway, caller=caller, http=http, background=background)
