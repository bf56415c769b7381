"""The `audit` section of sqlward.yaml."""

from pathlib import Path

from pydantic import PositiveFloat, PositiveInt

from sqlward.config.section import Section


class AuditConfig(Section):
    enabled: bool = True
    """Whether each call is recorded."""
    path: Path | None = None
    """The log file. Default: audit.jsonl in the state folder."""
    max_megabytes: PositiveFloat = 50
    """The size at which the file is set aside and a new one begun."""
    keep: PositiveInt = 10
    """How many files that were set aside are kept."""
