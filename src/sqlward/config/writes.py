"""The settings of governed writes."""

from pydantic import Field, PositiveFloat, PositiveInt

from sqlward.config.section import Section

JOURNAL_TABLE = "sqlward_journal"


class WritesConfig(Section):
    max_rows: PositiveInt = Field(default=100, le=1_000)
    """The most rows that one change may touch."""
    confirm_minutes: PositiveFloat = 60
    """How long a change waits for a person to confirm it."""
    journal_days: PositiveFloat = 30
    """How old an entry of the journal must be before `sqlward journal prune` removes it."""
