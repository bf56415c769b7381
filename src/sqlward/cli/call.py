import json
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from sqlward.cli.files import replacing
from sqlward.cli.options import (
    OR_STDIN,
    CallerOption,
    ConfigOption,
    DatabaseOption,
    PackOption,
    ScanRowsOption,
    ToolsOption,
    open_gateway,
)
from sqlward.cli.replies import show
from sqlward.errors import INVALID_ARGUMENT, Refusal

_EXAMPLE = """Give one JSON object in single quotes, such as '{"sql": "SELECT 1"}', or - to read it from stdin."""


async def call(
    tool: Annotated[str, Parameter(help="The tool's name, such as execute_sql or get_table_schema.")],
    arguments: Annotated[
        str, Parameter(name="JSON", help="Its arguments, or - to read them from stdin."), OR_STDIN
    ] = "{}",
    /,
    *,
    databases: DatabaseOption = (),
    config: ConfigOption = None,
    caller: CallerOption = None,
    packs: PackOption = (),
    tools: ToolsOption = None,
    scan_rows: ScanRowsOption = None,
    image: Annotated[Path | None, Parameter(metavar="FILE", help="Save the PNG of visualize here.")] = None,
) -> int:
    values = _parse(arguments)
    async with open_gateway(databases, config, packs, tools, scan_rows) as gateway:
        reply = await gateway.invoke(tool, values, gateway.caller(caller))
    show(reply)
    if image and reply.success:
        if reply.image is None:
            raise Refusal(
                INVALID_ARGUMENT, "This answer has no image to save.", "visualize gives one, if there are rows."
            )
        with replacing(image) as draft:
            draft.write_bytes(reply.image.content)
    return 0 if reply.success else 1


def _parse(text: str) -> dict[str, Any]:
    try:
        values = json.loads(text, strict=False)  # lets SQL span lines
    except json.JSONDecodeError as error:
        message = f"The arguments are not JSON: {error.msg}, at line {error.lineno}, column {error.colno}."
        raise Refusal(INVALID_ARGUMENT, message, _EXAMPLE) from None
    except RecursionError, ValueError:
        raise Refusal(INVALID_ARGUMENT, "The arguments are too large or too deeply nested.", _EXAMPLE) from None
    if not isinstance(values, dict):
        raise Refusal(INVALID_ARGUMENT, "The arguments are not a JSON object.", _EXAMPLE)
    return values
