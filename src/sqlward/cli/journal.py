from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter, validators

from sqlward.cli.options import ConfigOption
from sqlward.cli.terminal import say, write
from sqlward.errors import INVALID_CONFIG, PERMISSION_DENIED, Refusal

if TYPE_CHECKING:
    from sqlward.road import Database


async def journal(
    action: Annotated[Literal["init", "prune"], Parameter(help="Make the journal, or remove its old entries.")],
    /,
    *,
    config: ConfigOption = None,
    ddl: Annotated[bool, Parameter(name="--print", help="With init: print the DDL, and change nothing.")] = False,
    days: Annotated[
        float | None,
        Parameter(
            help="With prune: the age to keep. Default: writes.journal_days.", validator=validators.Number(gte=0)
        ),
    ] = None,
) -> int:
    from sqlward.changes.tools import may_write
    from sqlward.config.loading import load_config
    from sqlward.gateway import Gateway

    async with Gateway(config=load_config(config, ())) as gateway:
        databases = [
            database
            for database in gateway.databases.values()
            if any(may_write(database, role) for role in database.config.roles.values())
        ]
        if not databases:
            hint = "List a table under a role's `write`, in a database whose engine can write."
            raise Refusal(INVALID_CONFIG, "No role may write, so no journal is needed.", hint)
        status = 0
        for database in databases:
            try:
                await (_init(database, ddl) if action == "init" else _prune(database, days))
            except Refusal as refusal:
                say(f"{database.name}: {refusal.message}\n{refusal.hint}")
                status = 1
        return status


async def _init(database: Database, only_print: bool) -> None:
    from sqlward.changes.upkeep import Upkeep
    from sqlward.config.writes import JOURNAL_TABLE

    upkeep = Upkeep(database)
    script = (
        f"-- For the database {database.name}. The journal holds whole rows, unmasked: grant it to nobody else.\n"
        f"{upkeep.definition};\n"
        f"-- GRANT SELECT, INSERT, UPDATE, DELETE ON {JOURNAL_TABLE} TO <sqlward's login>;"
    )
    if only_print:
        write(script)
        return
    try:
        is_new = await upkeep.create()
    except Refusal as refusal:
        if refusal.code == PERMISSION_DENIED:
            write(script)
            refusal.hint = "Have the database's administrator run the DDL that is printed."
        raise
    write(f"{database.name}: {'made the journal' if is_new else 'the journal is there already'}, {JOURNAL_TABLE}.")


async def _prune(database: Database, days: float | None) -> None:
    from sqlward.changes.upkeep import Upkeep

    days = database.config.writes.journal_days if days is None else days
    count = await Upkeep(database).prune(days)
    write(f"{database.name}: removed {count:,} {'entry' if count == 1 else 'entries'} older than {days:g} days.")
