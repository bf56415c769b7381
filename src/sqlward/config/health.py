"""The `health` section of sqlward.yaml, and the safeguards that a declared tool or target can set for itself."""

from typing import TYPE_CHECKING, Annotated, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, SecretStr, model_validator

from sqlward.config.section import BadSetting, Section, web_address

if TYPE_CHECKING:
    from sqlward.config.models import Config


class BreakerConfig(Section):
    failure_percent: float = Field(default=40, gt=0, le=100)
    """The share of timeouts and database failures at which a breaker opens."""
    min_calls: PositiveInt = 10
    """The fewest recent calls on which that share is judged."""
    window_seconds: PositiveFloat = 300
    """How long a failure counts as recent."""
    retry_seconds: PositiveFloat = 5
    """How long an open breaker waits before it lets one call through as a probe."""


class QueueConfig(Section):
    size: PositiveInt = 256
    """The most statements that wait for a connection to one database."""
    wait_seconds: PositiveFloat = 10
    """The longest wait. It is never more than half of the statement's own time."""


class AlertConfig(Section):
    rise_percent: PositiveFloat = 300
    """The rise of a fingerprint's latency over its own baseline that raises an alert."""
    min_rise_ms: NonNegativeFloat = 10
    """A smaller rise than this is taken for noise."""
    webhook: Annotated[SecretStr, AfterValidator(web_address)] | None = None
    """A URL to which each alert is posted as JSON."""


class HealthConfig(Section):
    breaker: BreakerConfig = Field(default_factory=BreakerConfig)
    """The circuit breaker of each target."""
    queue: QueueConfig = Field(default_factory=QueueConfig)
    """The queue in front of each database's connections."""
    alerts: AlertConfig = Field(default_factory=AlertConfig)
    """Alerts on statements that have become slow."""


class FallbackConfig(Section):
    view: str | None = None
    """A summary view or table with the same column names, read in place of the statement's table."""
    as_of: str | None = None
    """The view's column that holds when it was computed, from which its age is given."""
    last_good: bool = False
    """Whether a caller gets their own last answer to the same request. It is tried before `view`."""
    max_age_seconds: PositiveFloat = 86_400
    """An older fallback is not used."""

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if not (self.view or self.last_good):
            raise BadSetting("needs `view` or `last_good: true`.")
        if self.view and not self.as_of:
            raise BadSetting("needs `as_of` beside it: the column that holds when the view was computed.", "view")
        return self


class Safeguards(Section):
    scan_rows: PositiveInt | None = None
    """The cost gate's limit for these statements. Default: the role's, or else the database's."""
    fallback: FallbackConfig | None = None
    """What answers, marked and with its age, when the database times out, is down or has its breaker open."""


def with_scan_rows(config: Config, rows: int | None) -> Config:
    """The config with the limit that --scan-rows gives every database."""
    if rows is None:
        return config
    databases = {
        name: database.model_copy(update={"limits": database.limits.model_copy(update={"scan_rows": rows})})
        for name, database in config.databases.items()
    }
    return config.model_copy(update={"databases": databases})
