import gc
from functools import partial
from typing import Annotated

from cyclopts import Parameter

from sqlward.cli.options import CallerOption, ConfigOption, Database, PackOption, ToolsOption


def serve(
    *databases: Database,
    config: ConfigOption = None,
    caller: CallerOption = None,
    packs: PackOption = (),
    tools: ToolsOption = None,
    http: Annotated[str | None, Parameter(metavar="[HOST:]PORT", help="Serve HTTP, with MCP at /mcp.")] = None,
) -> None:
    gc.disable()  # start-up makes no garbage worth the search; the server turns it back on
    from sqlward.config.loading import find_config, load_config
    from sqlward.config.packs import with_options
    from sqlward.gateway import Gateway
    from sqlward.serve import run

    path = find_config(config, databases)
    adjust = partial(with_options, packs=packs, tools=tools)
    gateway = Gateway(config=adjust(load_config(path, databases)))
    background = []
    if path or packs:
        from sqlward.config.watch import watch_config

        background.append(partial(watch_config, path, databases, gateway.reload, gateway.config, adjust))
    run.serve(gateway, caller=caller, http=http, background=background)
