"""The typed form of sqlward.yaml."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, SecretStr

MaskKind = Literal["redact", "partial", "hash"]
Scalar = str | int | float | bool


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, use_attribute_docstrings=True)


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
    statement_characters: PositiveInt = 100_000
    """Length of one statement."""
    export_rows: PositiveInt = 10_000_000
    """Rows in an export."""
    export_timeout_seconds: PositiveFloat = 3_600
    """Time for an export."""


class RoleConfig(Section):
    tables: list[str] | None = None
    """Names or patterns of the tables and views that the role sees. Default: all."""
    rows: dict[str, str] = {}
    """For each table, the SQL condition that its rows must meet. `:name` is an attribute of the caller."""
    mask: dict[str, MaskKind] = {}
    """For each `table.column`, how its values are masked."""
    hide: list[str] = []
    """Each `table.column` that does not exist for this role."""
    settings: dict[str, str] = {}
    """Database settings for each of the role's transactions: a fixed value, or `:name` for an attribute."""
    db_role: str | None = None
    """The database role to act as in each transaction: a fixed name, or `:name` for an attribute."""
    sql: bool = True
    """Whether the role may send SQL of its own."""
    tools: list[str] | None = None
    """Names or patterns of the tools that the role gets. Default: all."""


class DatabaseConfig(Section):
    url: SecretStr
    """A connection URL, or the path of a file."""
    password: SecretStr | None = None
    """The login's password, as it is, with no URL escapes."""
    description: str | None = None
    """What the database holds, for the assistant."""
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
    roles: dict[str, RoleConfig] = {}
    """What each role sees. A role that is not named here cannot see this database."""


class CallerConfig(Section):
    role: str
    """The role, as named under each database."""
    attributes: dict[str, Scalar | list[Scalar]] = {}
    """Values for the `:name` placeholders in the role's rules."""
    token: SecretStr | None = None
    """The bearer token that identifies this caller over HTTP."""
    admin: bool = False
    """Whether the caller may use the administrative tools and routes."""
    calls_per_minute: PositiveInt = 1_200
    """The caller's rate limit."""
    concurrent_calls: PositiveInt = 32
    """The most calls that the caller may have under way."""


class Config(Section):
    databases: dict[str, DatabaseConfig] = {}
    """The databases, by the name that tools call them."""
    callers: dict[str, CallerConfig] = {}
    """Who may call. Once there is one, there is no anonymous access."""
    limits: Limits = Field(default_factory=Limits)
    """Bounds for every database."""
    hash_key: SecretStr | None = None
    """The key of `hash` masks. Default: a random key, kept in the state folder."""
    state_dir: Path | None = None
    """Where sqlward keeps its own files. Default: the user's state folder."""
