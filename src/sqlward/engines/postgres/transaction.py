"""What comes before a caller's statement in its transaction."""

from sqlward.catalog.model import TableKey
from sqlward.engines.base import StaleCatalog
from sqlward.engines.failures import rejected
from sqlward.engines.postgres.connection import BEGIN, Connection, set_config
from sqlward.engines.postgres.errors import refusal_for, sqlstate
from sqlward.engines.postgres.values import encode_text, quote_name
from sqlward.engines.postgres.version import Version
from sqlward.engines.postgres.wire import Command, Wire
from sqlward.errors import INVALID_CONFIG, PERMISSION_DENIED, QUERY_FAILED, ROW_SECURITY_BYPASSED, Refusal
from sqlward.stages import Approved, Session

# The guard reads string literals, and the renderer reads values, as these settings have them.
FIXED_SETTINGS = {
    "standard_conforming_strings": "on",
    "client_encoding": "UTF8",
    "datestyle": "ISO",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "default_transaction_read_only": "on",
}
_RESERVED = {*FIXED_SETTINGS, "search_path", "role", "session_authorization", "transaction_read_only"}

# It divides by zero unless row security is in force, so that the server skips the statement behind it.
ROW_SECURITY_CHECK = Command(
    b"""SELECT 1 / (NOT (rolsuper OR rolbypassrls) AND rolname::text = coalesce($2::text, rolname::text)
    AND NOT EXISTS (SELECT FROM pg_catalog.unnest((SELECT $1::oid[])) t WHERE NOT pg_catalog.row_security_active(t)
))::int AS row_security_in_force FROM pg_catalog.pg_roles WHERE rolname = current_user""",
    name=b"sqlward_row_security",
)
_DIVISION_BY_ZERO = "22012"


def version_of(statement: Approved) -> Version:
    version = statement.catalog.version
    if not isinstance(version, Version):
        raise StaleCatalog
    return version


async def pin_search_path(connection: Connection, version: Version, deadline: float) -> None:
    """Make names mean on this connection what they meant to the catalog."""
    if connection.direct:
        connection.search_path = None
        await connection.exchange([set_config([("search_path", version.search_path)], local=False)], deadline)
    connection.search_path = version.search_path


def opening(connection: Connection, statement: Approved, version: Version, timeout: float) -> list[Command]:
    settings = {}
    if not connection.direct:  # the backend may hold another client's temporary tables, which by default come first
        settings = {**connection.settings, "search_path": f"{version.search_path}, pg_temp".lstrip(", ")}
    if timeout != connection.timeout:
        settings["statement_timeout"] = connection.statement_timeout(timeout)
    if (session := statement.session) is None:
        return [BEGIN, set_config(settings.items(), local=True)] if settings else [BEGIN]
    local = [*settings.items(), *_session_settings(session)]
    commands = [BEGIN, set_config(local, local=True)] if local else [BEGIN]
    if not session.enforced:
        return commands
    return [*commands, *_schema_checks(statement), _row_security_check(session, version)]


def failure(wire: Wire, commands: list[Command], statement_at: int) -> Refusal | None:
    """The error of a command up to and including the caller's statement."""
    if (position := wire.failed_at) is None or position > statement_at:
        return None
    result = wire.results[position]
    if commands[position].name == ROW_SECURITY_CHECK.name and sqlstate(result) == _DIVISION_BY_ZERO:
        return Refusal(
            ROW_SECURITY_BYPASSED,
            "This role relies on the database's row security, which its database role would bypass.",
            "Use a login or db_role that is no superuser, lacks BYPASSRLS, and does not own the tables "
            "(or set FORCE ROW LEVEL SECURITY on them).",
        )
    refusal = refusal_for(result)
    if position < statement_at and refusal.code == QUERY_FAILED:
        return Refusal(PERMISSION_DENIED, refusal.message, "Check the role's settings and db_role.")
    return refusal


def _session_settings(session: Session) -> list[tuple[str, str]]:
    for name, _ in session.settings:
        if name.lower() in _RESERVED:
            raise Refusal(INVALID_CONFIG, f"A role cannot change the setting {name}.", "Remove it from `settings`.")
    if session.db_role is None:
        return list(session.settings)
    if session.db_role in ("", "none"):  # which the server takes to mean the login itself
        raise rejected(PERMISSION_DENIED, f'role "{session.db_role}" does not exist')
    return [*session.settings, ("role", session.db_role)]


def _row_security_check(session: Session, version: Version) -> Command:
    oids = ",".join(str(version.oids.get(key, 0)) for key in session.secured)
    role = None if session.db_role is None else encode_text(session.db_role)
    return Command(ROW_SECURITY_CHECK.sql, [f"{{{oids}}}".encode(), role], None, ROW_SECURITY_CHECK.name)


def _schema_checks(statement: Approved) -> list[Command]:
    """A role silently skips a schema that it may not use, and would read a later schema's table of the same name."""
    catalog, checks = statement.catalog, []
    for name in statement.names:
        schemas = [schema for schema in catalog.search_path if TableKey(schema, name) in catalog.tables]
        if len(schemas) > 1:
            qualified = encode_text(f"{quote_name(schemas[0])}.{quote_name(name)}")
            checks.append(Command(b"SELECT $1::text::regclass", [qualified]))
    return checks
