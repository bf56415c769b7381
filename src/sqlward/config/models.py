"""The typed form of sqlward.yaml."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, SecretStr, model_validator

from sqlward.config.ask import AskConfig
from sqlward.config.audit import AuditConfig
from sqlward.config.embeddings import EmbeddingsConfig
from sqlward.config.files import FilesConfig
from sqlward.config.glossary import Term
from sqlward.config.health import HealthConfig
from sqlward.config.http import HttpConfig, JwtConfig
from sqlward.config.packs import PackSource, ToolNames
from sqlward.config.reaching import Command, SshConfig
from sqlward.config.section import BadSetting, Scalar, Section, nearest
from sqlward.config.targets import SessionsConfig, TargetConfig
from sqlward.config.writes import WritesConfig

MaskKind = Literal["redact", "partial", "hash"]


def _not_empty(value: str | SecretStr) -> str | SecretStr:
    if not (value if isinstance(value, str) else value.get_secret_value()).strip():
        raise ValueError("is empty. Give it a value, or remove it.")
    return value


Text = Annotated[str, AfterValidator(_not_empty)]
Secret = Annotated[SecretStr, AfterValidator(_not_empty)]


class Limits(Section):
    rows: PositiveInt = 100
    """Rows in a result, unless the call or its statement asks for more."""
    characters: PositiveInt = 8_000
    """Characters in a result, unless the call or its statement asks for more rows."""
    max_rows: PositiveInt = 1_000
    """The most rows that a call can ask for."""
    max_characters: PositiveInt = 100_000
    """The most characters that a call can get."""
    timeout_seconds: PositiveFloat = 30
    """Time for one statement."""
    scan_rows: PositiveInt | None = None
    """The most rows that a plan may read without an index. Default: 10,000,000, but none on DuckDB and Trino."""
    statement_characters: PositiveInt = 100_000
    """Length of one statement."""
    export_rows: PositiveInt = 10_000_000
    """Rows in an export."""
    export_timeout_seconds: PositiveFloat = 3_600
    """Time for an export."""

    def over(self, defaults: Limits) -> Limits:
        """These limits where they are set, else the defaults. A ceiling that is set always holds."""
        values = defaults.model_dump(exclude_unset=True) | self.model_dump(exclude_unset=True)
        merged = Limits(**values)
        for usual, ceiling in ("rows", "max_rows"), ("characters", "max_characters"):
            if getattr(merged, usual) > getattr(merged, ceiling):
                values[usual] = values[ceiling] = values.get(ceiling) or values[usual]
        return Limits(**values)


class RoleConfig(Section):
    tables: list[str] | None = None
    """Names or patterns of the tables and views that the role sees. Default: all."""
    rows: dict[str, Text] = {}
    """For each table, the SQL condition that its rows must meet. `:name` is an attribute of the caller."""
    mask: dict[str, MaskKind] = {}
    """For each `table.column`, how its values are masked."""
    hide: list[Text] = []
    """Each `table.column` that does not exist for this role."""
    settings: dict[str, str] = {}
    """Database settings for each of the role's transactions: a fixed value, or `:name` for an attribute."""
    db_role: Text | None = None
    """The database role to act as in each transaction: a fixed name, or `:name` for an attribute."""
    scan_rows: PositiveInt | None = None
    """The cost gate's limit for this role. Default: the database's `limits.scan_rows`."""
    sql: bool = True
    """Whether the role may send SQL of its own."""
    tools: list[str] | None = None
    """Names or patterns of the tools that the role gets. Default: all."""
    write: list[Text] = []
    """Names or patterns of the tables that the role may change. Default: none."""
    confirm_writes: bool = True
    """Whether a person must confirm each change."""


class DatabaseConfig(Section):
    url: Secret
    """A connection URL, or the path of a file."""
    password: SecretStr | None = None
    """The login's password, as it is, with no URL escapes. Default: the variable `SQLWARD_<NAME>_PASSWORD`."""
    password_command: Command | None = None
    """A program and its arguments, run with no shell, that prints the password or a short-lived token."""
    ssh: SshConfig | None = None
    """An SSH tunnel through which the server is reached."""
    replica_url: Secret | None = None
    """A read replica, which then answers every read. Changes and their previews go to `url`."""
    description: str | None = None
    """What the database holds, for the assistant."""
    glossary: dict[str, Term] = {}
    """For each table or `table.column`, a description and synonyms, for schema answers, search and hints."""
    files: FilesConfig = Field(default_factory=FilesConfig)
    """How CSV, Excel and JSON files are read."""
    pool_size: PositiveInt = 4
    """The most connections open at once."""
    time_zone: str | None = None
    """The zone in which times are read and shown. Default: the database's own."""
    limits: Limits = Field(default_factory=Limits)
    """Bounds for this database. Each defaults to the top-level `limits`."""
    unmask: list[str] = []
    """Each `table.column` whose name looks like a secret's but is not one."""
    keep_text: list[str] = []
    """Each `table.column` whose text is never scanned for card numbers, national ids and keys."""
    allow_functions: list[str] = []
    """User-defined functions that may run although sqlward cannot check their bodies."""
    writes: WritesConfig = Field(default_factory=WritesConfig)
    """Bounds for the roles that may change data."""
    targets: dict[str, TargetConfig] = {}
    """Tables as structured search offers them: their fields, measures and required filters."""
    packs: list[PackSource] = []
    """Packs of tools for this database: `retail`, `tickets`, or the path of a YAML or Python file."""
    roles: dict[str, RoleConfig] = {}
    """What each role sees. A role that is not named here cannot see this database."""


class CallerConfig(Section):
    role: str
    """The role, as named under each database."""
    attributes: dict[str, Scalar | list[Scalar]] = {}
    """Values for the `:name` placeholders in the role's rules."""
    token: Secret | None = None
    """The bearer token that identifies this caller over HTTP."""
    admin: bool = False
    """Whether the caller may use the administrative tools and routes."""
    calls_per_minute: PositiveInt = 1_200
    """The caller's rate limit."""
    concurrent_calls: PositiveInt = 32
    """The most calls that the caller may have under way."""


class Config(Section):
    version: int = Field(default=1, ge=1, le=1)
    """The version of this file's format."""
    databases: dict[str, DatabaseConfig] = {}
    """The databases, by the name that tools call them."""
    callers: dict[str, CallerConfig] = {}
    """Who may call. Once there is one, there is no anonymous access."""
    limits: Limits = Field(default_factory=Limits)
    """Bounds for every database."""
    packs: list[PackSource] = []
    """Packs of tools for every database: `retail`, `tickets`, or the path of a YAML or Python file."""
    tools: ToolNames | None = None
    """Names or patterns of the tools to serve. `minimal` is the fewest built-in ones, and the packs'. Default: all."""
    embeddings: EmbeddingsConfig = Field(default_factory=EmbeddingsConfig)
    """The model behind search by meaning, and where its vectors are kept."""
    hash_key: Secret | None = None
    """The key of `hash` masks. Default: a random key, kept in the state folder."""
    state_dir: Path | None = None
    """Where sqlward keeps its own files. Default: the user's state folder."""
    state: Secret | None = None
    """A `redis://` URL, for servers that share their sessions and limits. Default: a file in the state folder."""
    sessions: SessionsConfig = Field(default_factory=SessionsConfig)
    """The sessions of structured search."""
    ask: AskConfig | None = None
    """The language model that turns questions into intents. Default: the `SQLWARD_ASK_*` variables, or none."""
    audit: AuditConfig = Field(default_factory=AuditConfig)
    """The audit log."""
    health: HealthConfig = Field(default_factory=HealthConfig)
    """Breakers, the queue and alerts."""
    http: HttpConfig = Field(default_factory=HttpConfig)
    """Serving over HTTP."""
    jwt: JwtConfig | None = None
    """Callers who are identified by an identity provider's tokens."""

    @property
    def has_callers(self) -> bool:
        return bool(self.callers or self.jwt)

    @model_validator(mode="after")
    def _share_limits(self) -> Self:
        for name, database in self.databases.items():
            self.databases[name] = database.model_copy(update={"limits": database.limits.over(self.limits)})
        return self

    @model_validator(mode="after")
    def _check_hash_key(self) -> Self:
        masks = [role.mask for database in self.databases.values() for role in database.roles.values()]
        if self.state and not self.hash_key and any("hash" in mask.values() for mask in masks):
            raise BadSetting("is shared by several servers, whose `hash` masks must agree. Set `hash_key`.", "state")
        return self

    @model_validator(mode="after")
    def _check_callers(self) -> Self:
        roles = {role for database in self.databases.values() for role in database.roles}
        owners: dict[str, str] = {}
        for name, caller in self.callers.items():
            if caller.role not in roles:
                near = nearest(caller.role, roles)
                advice = f"Did you mean `{near}`?" if near else "Add it under a database's `roles`."
                raise BadSetting(f"names a role that no database has. {advice}", "callers", name, "role")
            if caller.token and (owner := owners.setdefault(caller.token.get_secret_value().strip(), name)) != name:
                raise BadSetting(f"is also the token of `{owner}`. Give each their own.", "callers", name, "token")
        return self
