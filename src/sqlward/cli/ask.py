from typing import Annotated

from cyclopts import Parameter

from sqlward.cli.options import OR_STDIN, CallerOption, ConfigOption, DatabaseOption, open_gateway
from sqlward.cli.replies import show
from sqlward.cli.terminal import printable, write


async def ask(
    question: Annotated[str, Parameter(help="In quotes, or - to read it from stdin."), OR_STDIN],
    /,
    *,
    databases: DatabaseOption = (),
    config: ConfigOption = None,
    caller: CallerOption = None,
    session: Annotated[str | None, Parameter(metavar="ID", help="Follow up on this session's last question.")] = None,
    about: Annotated[str | None, Parameter(metavar="NAME", help="The database to ask, of several.")] = None,
    json: Annotated[bool, Parameter(help="Print the JSON envelope.")] = False,
) -> int:
    from sqlward.ask.asking import ask

    async with open_gateway(databases, config) as gateway:
        arguments = {"question": question, "session_id": session, "database": about}
        reply = await ask(gateway, gateway.caller(caller), arguments, as_json=json)
    if not json and (reading := reply.envelope.get("metadata", {}).get("reading")):
        write(f"{printable(reading)}\n")
    show(reply)
    return 0 if reply.success else 1
