import asyncio
import getpass
import sys
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from sqlward.cli.options import ConfigOption, open_gateway
from sqlward.cli.terminal import say, write

if TYPE_CHECKING:
    from pathlib import Path


def approve(
    change_id: Annotated[str | None, Parameter(name="ID", help="The change. Without it, list those that wait.")] = None,
    /,
    *,
    config: ConfigOption = None,
    reject: Annotated[bool, Parameter(help="Decline it instead.")] = False,
    yes: Annotated[bool, Parameter(alias="-y", help="On a terminal, do not ask first.")] = False,
) -> int:
    if change_id is None:
        write(asyncio.run(_listing(config)))
        return 0
    change_id = change_id.strip()
    # Asked while no event loop runs, so that Ctrl-C ends the wait.
    if sys.stdin.isatty() and not (yes or reject):
        write(asyncio.run(_question(config, change_id)))
        say("\nApply this change? [y/N]")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            say("Nothing was changed.")
            return 1
    write(asyncio.run(_decide(config, change_id, not reject)))
    return 0


def _user() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # a container may run as a user with no name
        return "operator"


async def _listing(config: Path | None) -> str:
    from sqlward.changes.pending import Waiting

    async with open_gateway((), config) as gateway:
        waiting = await Waiting(gateway.deployment).all()
    lines = [f"{item.id}\t{item.at[:19]}Z\t{item.database}\t{item.caller}\t{item.preview.summary}" for item in waiting]
    return "\n".join(lines) or "No change is waiting."


async def _question(config: Path | None, change_id: str) -> str:
    from sqlward.changes.answers import question
    from sqlward.changes.pending import Waiting

    async with open_gateway((), config) as gateway:
        return question(await Waiting(gateway.deployment).get(change_id), sys.maxsize)


async def _decide(config: Path | None, change_id: str, agreed: bool) -> str:
    from sqlward.changes.review import decide
    from sqlward.policy.callers import Caller
    from sqlward.results.reply import Reply

    # Whoever can read the config has the database's own login, so no caller of it need vouch for them.
    operator = Caller(f"{_user()} (command line)", None, admin=True)
    async with open_gateway((), config) as gateway:
        label = "approve_change" if agreed else "reject_change"
        answer = await gateway.perform(label, "administrative", operator, lambda call: decide(call, change_id, agreed))
    return Reply(answer).text
