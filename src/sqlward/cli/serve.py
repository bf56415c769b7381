import gc
from functools import partial
from typing import Annotated

from cyclopts import Parameter, validators

from sqlward.cli.options import CallerOption, ConfigOption, Database, PackOption, ScanRowsOption, ToolsOption
from sqlward.errors import INVALID_ARGUMENT, Refusal


def serve(
    *databases: Database,
    config: ConfigOption = None,
    caller: CallerOption = None,
    packs: PackOption = (),
    tools: ToolsOption = None,
    scan_rows: ScanRowsOption = None,
    http: Annotated[str | None, Parameter(metavar="[HOST:]PORT", help="Serve HTTP, with MCP at /mcp.")] = None,
    workers: Annotated[
        int, Parameter(metavar="N", help="Processes that serve --http.", validator=validators.Number(gte=1, lte=256))
    ] = 1,
) -> None:
    gc.disable()  # start-up makes no garbage worth the search; the server turns it back on
    from sqlward.config.loading import find_config, load_config
    from sqlward.config.packs import with_options
    from sqlward.gateway import Gateway
    from sqlward.serve import run

    path = find_config(config, databases)
    adjust = partial(with_options, packs=packs, tools=tools, scan_rows=scan_rows)

    def open_gateway() -> tuple[Gateway, list[run.Job]]:
        gateway = Gateway(config=adjust(load_config(path, databases)))
        if not (path or packs):
            return gateway, []
        from sqlward.config.watch import watch_config

        return gateway, [partial(watch_config, path, databases, gateway.reload, gateway.config, adjust)]

    if workers == 1:
        gateway, background = open_gateway()
        run.serve(gateway, caller=caller, http=http, background=background)
        return
    if http is None:
        raise Refusal(INVALID_ARGUMENT, "--workers needs --http: stdio has one client.", "Add --http PORT.")
    run.refuse_caller_over_http(caller)
    from sqlward.serve.workers import supervise

    supervise(open_gateway, adjust(load_config(path, databases)), http, workers)
