from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from sqlward.cli.options import ConfigOption, Database, PackOption
from sqlward.cli.terminal import write
from sqlward.errors import Refusal

if TYPE_CHECKING:
    from sqlward import road
    from sqlward.catalog.model import Catalog
    from sqlward.engines.base import Finding
    from sqlward.policy.access import Access
    from sqlward.policy.callers import Caller
    from sqlward.tools.deployment import Deployment

_NAMES_SHOWN = 40


async def check(
    *databases: Database,
    config: ConfigOption = None,
    caller: Annotated[str | None, Parameter(name="--as", metavar="CALLER", help="Show only this caller.")] = None,
    packs: PackOption = (),
) -> int:
    from sqlward.cli.deployment import review_deployment
    from sqlward.config.loading import find_config, load_config
    from sqlward.config.packs import with_options
    from sqlward.gateway import Gateway
    from sqlward.policy.callers import LOCAL

    path = find_config(config, databases)
    findings: list[Finding] = []
    async with Gateway(config=with_options(load_config(path, databases), packs, None)) as gateway:
        callers = [gateway.caller(name) for name in ([caller] if caller else gateway.config.callers)]
        for name, database in gateway.databases.items():
            shown = callers if gateway.config.has_callers else [LOCAL]
            found = await _check_database(gateway.deployment, database, shown, every_role=caller is None)
            findings += [finding._replace(message=f"{name}: {finding.message}") for finding in found]
        findings += review_deployment(gateway.config, path)

    for finding in findings:
        write(f"{finding.level}: {finding.message}\n    {finding.advice}")
    errors, warnings = (sum(finding.level == level for finding in findings) for level in ("error", "warning"))
    write(f"{_count(errors, 'error')}, {_count(warnings, 'warning')}.")
    return 1 if errors else 0


async def _check_database(
    deployment: Deployment, database: road.Database, callers: Sequence[Caller], every_role: bool
) -> list[Finding]:
    from sqlward.engines.base import Finding
    from sqlward.policy.callers import LOCAL, Caller

    findings: list[Finding] = []
    by_role: dict[str | None, list[Caller]] = {role: [] for role in database.config.roles if every_role}
    for caller in callers:
        by_role.setdefault(caller.role, []).append(caller)
    try:
        whole = (await database.access(LOCAL)).visible
        findings += await database.engine.review_login()
        await deployment.validate_database(database)
        if any(role.write for role in database.config.roles.values()):
            from sqlward.changes.upkeep import review_writes

            findings += await review_writes(database)
        write(f"{database.name}: {database.engine.dialect.title}, {_count(len(whole.tables), 'table')}")
        for role, members in by_role.items():
            who = _some([member.name for member in members]) or "no configured caller"
            write(f"  {who}" + (f" (role {role})" if role else ""))
            example = members[0] if members else Caller("", role)
            if database.role(example) is None:
                write("    cannot see this database")
                continue
            access = await database.access(example)
            write("\n".join(f"    {line}" for line in _describe(access, whole)))
            for member in members:
                findings += await _try_rules(database, member, access)
        write("")
    except Refusal as refusal:
        findings.append(Finding("error", refusal.message, refusal.hint))
    return findings


def _describe(access: Access, whole: Catalog) -> Iterator[str]:
    visible = access.visible
    plain = []
    yield f"sees {len(visible.tables):,} of {_count(len(whole.tables), 'table')}"
    for key, table in visible.tables.items():
        remarks = ["some rows"] if access.limits_rows(key) else []
        remarks += [f"{column.name} masked ({column.mask})" for column in table.columns if column.mask]
        all_columns = whole.tables.get(key, table).columns
        remarks += [f"{column.name} hidden" for column in all_columns if not table.column(column.name)]
        if remarks:
            yield f"{visible.label(key)}: {', '.join(remarks)}"
        else:
            plain.append(visible.label(key))
    if plain:
        yield f"in full: {_some(plain)}"


async def _try_rules(database: road.Database, caller: Caller, access: Access) -> list[Finding]:
    """Read no rows of each ruled table, which shows up a missing attribute or a login that skips row security."""
    from sqlward.engines.base import Finding
    from sqlward.errors import TABLE_NOT_ALLOWED
    from sqlward.road import Trace
    from sqlward.stages import Statement

    tables = access.visible.tables
    ruled = [key for key, table in tables.items() if access.limits_rows(key) or table.row_security]
    findings = []
    for key in ruled or list(tables)[:1]:
        statement = Statement(f"SELECT 1 FROM {database.engine.dialect.quoted(*key)} LIMIT 0")
        try:
            await database.query(caller, statement, Trace())
        except Refusal as refusal:
            is_closed = refusal.code == TABLE_NOT_ALLOWED
            message = f"{caller.name} cannot read {access.visible.label(key)}. {refusal.message}"
            findings.append(Finding("warning" if is_closed else "error", message, refusal.hint))
            if not is_closed:
                break
    return findings


def _some(names: Sequence[str]) -> str:
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
