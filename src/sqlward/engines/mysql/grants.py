"""What the login may do, from SHOW GRANTS, which alone takes its roles in."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sqlward.engines.base import Finding
from sqlward.engines.mysql.connection import Connection
from sqlward.sql.lexer import unquoted

_NAME = r"""\*|`(?:[^`]|``)*`|"(?:[^"]|"")*\""""
_GRANT = re.compile(rf"GRANT (.+?) ON (?:FUNCTION |PROCEDURE )?({_NAME})\.({_NAME}) TO ")
_ALL = "ALL PRIVILEGES"
_READING = {"USAGE", "SELECT", "SHOW VIEW", "SHOW DATABASES", "SHOW_ROUTINE", "PROCESS", "EXECUTE"}
_OVER_THE_SERVER = re.compile(r"ALL PRIVILEGES|SUPER|FILE|SHUTDOWN|CREATE USER|\w+[_ ]ADMIN")
_WILDCARDS = re.compile(r"\\?.", re.DOTALL)


class Grant(NamedTuple):
    privileges: frozenset[str]
    schema: str | None  # a pattern, where no table is named; None for all
    table: str | None

    def covers(self, privilege: str, schema: str) -> bool:
        """Whether it holds for every table of the schema."""
        if self.table is not None or self.privileges.isdisjoint([privilege, _ALL]):
            return False
        pattern = _WILDCARDS.sub(
            lambda one: {"%": ".*", "_": "."}.get(one[0]) or re.escape(one[0][-1]), self.schema or "%"
        )
        return bool(re.fullmatch(pattern, schema))


async def read_grants(connection: Connection, deadline: float) -> list[Grant]:
    (rows,) = await connection.query(["SHOW GRANTS"], deadline)
    return [
        Grant(
            frozenset(word.strip() for word in re.sub(r"\(.*?\)", "", found[1]).split(",")),
            *[None if name == "*" else unquoted(name) for name in (found[2], found[3])],
        )
        for (line,) in rows
        if (found := _GRANT.match(line))
    ]


async def review_login(connection: Connection, schemas: Sequence[str], deadline: float) -> list[Finding]:
    grants = await read_grants(connection, deadline)
    everywhere = {privilege for grant in grants if grant.schema is None for privilege in grant.privileges}
    if powers := sorted(filter(_OVER_THE_SERVER.fullmatch, everywhere), key=lambda word: (len(word), word)):
        message = f"The login has {', '.join(powers[:3])} on the whole server."
        return [Finding("error", message, "Use a login that has only SELECT and SHOW VIEW grants.")]
    findings = []
    if beyond := sorted({privilege for grant in grants for privilege in grant.privileges} - _READING):
        message = f"The login can write: it has {', '.join(beyond[:5])}."
        findings.append(Finding("warning", message, "Revoke all but SELECT and SHOW VIEW."))
    for schema in schemas:
        if not any(grant.covers("SHOW VIEW", schema) for grant in grants):
            message = f"The login lacks SHOW VIEW on {schema}, so rules and masks cannot follow its views."
            findings.append(Finding("info", message, f"GRANT SHOW VIEW ON {schema}.* to the login."))
    return findings
