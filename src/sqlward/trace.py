"""What one tool call leaves behind on the road."""

from dataclasses import dataclass, field

from sqlward.config.health import Safeguards
from sqlward.health.spans import Timing
from sqlward.policy.access import Prepared


@dataclass(slots=True)
class Trace:
    statements: list[str] = field(default_factory=list)  # without their literals
    tables: set[str] = field(default_factory=set)
    rows: int = 0
    prepared: Prepared | None = None  # the latest statement, if it was approved
    look_up: bool = False  # sqlward's own side query: gated, but counted in no breaker, fingerprint or metric
    target: str | None = None
    safeguards: Safeguards | None = None
    last_target: str | None = None  # that of the latest statement
    timings: list[Timing] | None = None  # collected only for spans

    def aim(self, target: str | None, safeguards: Safeguards | None = None) -> None:
        """Name the declared target or tool of the next statements. Without one, each has its first table."""
        self.target, self.safeguards = target, safeguards
