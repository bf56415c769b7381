"""The arguments that several commands share, and the gateway that they describe."""

import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, Token, validators

from sqlward.errors import INVALID_ARGUMENT, Refusal

if TYPE_CHECKING:
    from sqlward.gateway import Gateway

MAX_STDIN_BYTES = 16_000_000
_DATABASE = "A database's URL, or the path of its file."

Database = Annotated[str, Parameter(name="DATABASE", help=_DATABASE)]
DatabaseOption = Annotated[
    tuple[str, ...],
    Parameter(name="--db", metavar="DATABASE", help=f"{_DATABASE} May be repeated.", show_default=False),
]
ConfigOption = Annotated[
    Path | None,
    Parameter(name="--config", metavar="FILE", help="The config. With no database named: ./sqlward.yaml."),
]
CallerOption = Annotated[str | None, Parameter(name="--as", metavar="CALLER", help="Act as this configured caller.")]
PackOption = Annotated[
    tuple[str, ...],
    Parameter(
        name="--pack",
        metavar="[DATABASE=]PACK",
        help="More tools: retail, tickets, or a YAML or Python file. May be repeated.",
        show_default=False,
    ),
]
ToolsOption = Annotated[
    str | None, Parameter(name="--tools", metavar="NAMES", help="Only these tools: minimal, or names with commas.")
]
ScanRowsOption = Annotated[
    int | None,
    Parameter(
        metavar="ROWS", help="The most rows that a plan may read without an index.", validator=validators.Number(gt=0)
    ),
]
OutputOption = Annotated[
    Path, Parameter(alias="-o", metavar="FILE", help="Where to write; - is stdout.", allow_leading_hyphen=True)
]


def _text_or_stdin(type_: type, tokens: Sequence[Token]) -> str:
    """Read while arguments are parsed: once the event loop runs, Ctrl-C would not end the wait."""
    if tokens[0].value != "-":
        return tokens[0].value
    content = sys.stdin.buffer.read(MAX_STDIN_BYTES + 1)
    if len(content) > MAX_STDIN_BYTES:
        raise Refusal(INVALID_ARGUMENT, f"Standard input is over {MAX_STDIN_BYTES:,} bytes.", "Send less.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeError:
        raise Refusal(INVALID_ARGUMENT, "Standard input is not UTF-8 text.", "Save it as UTF-8.") from None


OR_STDIN = Parameter(converter=_text_or_stdin, allow_leading_hyphen=True)


@asynccontextmanager
async def open_gateway(
    databases: Sequence[str],
    config: Path | None,
    packs: Sequence[str] = (),
    tools: str | None = None,
    scan_rows: int | None = None,
) -> AsyncIterator[Gateway]:
    """A gateway for one command, whose rules have been checked as a server's are when it starts."""
    from sqlward.config.loading import load_config
    from sqlward.config.packs import with_options
    from sqlward.gateway import Gateway

    async with Gateway(config=with_options(load_config(config, databases), packs, tools, scan_rows)) as gateway:
        if gateway.deployment.packs or any(db.roles or db.targets for db in gateway.config.databases.values()):
            await gateway.validate()
        yield gateway
