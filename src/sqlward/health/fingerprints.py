"""Statements grouped by shape, each with its own figures and its own baseline of latency."""

import re
from hashlib import blake2b
from typing import Any

from sqlward.config.health import AlertConfig
from sqlward.policy.access import Prepared

NO_TABLE = "(none)"
BATCH = 10  # calls; their median is the latency, which one slow call does not move

_MOST_FINGERPRINTS = 2_000
_LONGEST_TEXT = 2_000
_LIST = re.compile(r"\( ?(?:\?|:\w+)(?: ?, ?(?:\?|:\w+))+ ?\)")
_BASELINE_SECONDS = 3_600  # a lasting rise becomes the new baseline over about this long
_BASELINE_FALL = 0.25  # of the way down to each faster batch
_ALERT_AGAIN_SECONDS = 300


class Fingerprint:
    # Defaults stand on the class, so that a shape never seen again costs little to make.
    calls = errors = refused = 0
    seconds = slowest = 0.0
    baseline: float | None = None
    latest: float | None = None
    alerting = forgotten = False
    noted = (0, 0, 0.0)  # the calls, refusals and seconds that the history already has
    note_at = 0.0  # the seconds at which the history is next told
    _judged_at = 0.0
    _quiet_until = 0.0

    def __init__(self, database: str, table: str, text: str) -> None:
        self.database = database
        self.table = self.target = table
        self.text = text
        self.batch: list[float] = []

    @property
    def id(self) -> str:
        return _digest(f"{self.database} {self.text}")

    def has_risen(self, now: float, config: AlertConfig) -> bool:
        """Judge a full batch. True where an alert is to be raised."""
        latest = self.latest = sorted(self.batch)[BATCH // 2]
        self.batch.clear()
        baseline, elapsed, self._judged_at = self.baseline or latest, now - self._judged_at, now
        was_alerting, rise = self.alerting, latest - baseline
        threshold = max(baseline * config.rise_percent / 100, config.min_rise_ms / 1000)
        self.alerting = rise >= (threshold / 2 if was_alerting else threshold)
        if self.alerting and not was_alerting:
            is_due, self._quiet_until = now >= self._quiet_until, now + _ALERT_AGAIN_SECONDS
            return is_due
        self.baseline = baseline + rise * (min(elapsed / _BASELINE_SECONDS, 0.25) if rise > 0 else _BASELINE_FALL)
        return False

    def describe(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "database": self.database,
            "target": self.target,
            "statement": self.text,
            "calls": self.calls,
            "errors": self.errors,
            "refused": self.refused,
            "total_ms": self.seconds * 1000,
            "max_ms": self.slowest * 1000,
            "baseline_ms": self.baseline and self.baseline * 1000,
            "recent_ms": self.latest and self.latest * 1000,
            "alerting": self.alerting,
        }


class Fingerprints:
    """Those of one database. When there are too many, the ones that have cost least are forgotten."""

    def __init__(self, database: str) -> None:
        self._database = database
        self.by_text: dict[str, Fingerprint] = {}

    def of(self, prepared: Prepared) -> Fingerprint:
        plan = prepared.plan
        text = _shape(plan.fingerprint)
        if (found := self.by_text.get(text)) is None:
            if len(self.by_text) >= _MOST_FINGERPRINTS:
                self._forget_half()
            found = self.by_text[text] = Fingerprint(self._database, _first_table(prepared), text)
        plan.memo[Fingerprint] = found
        return found

    def id_of(self, statement: str) -> str:
        return Fingerprint(self._database, NO_TABLE, _shape(statement)).id

    def _forget_half(self) -> None:
        for fingerprint in sorted(self.by_text.values(), key=_weight)[: _MOST_FINGERPRINTS // 2]:
            fingerprint.forgotten = True
            del self.by_text[fingerprint.text]


def _shape(statement: str) -> str:
    """A statement that has no literals, with lists of any length made one."""
    text = _LIST.sub("(?)", statement) if "(" in statement else statement
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}… {_digest(text)}"


def _first_table(prepared: Prepared) -> str:
    references = prepared.plan.lineage.references
    table = references[0].table if references else None
    return prepared.approved.catalog.label(table.key) if table else NO_TABLE


def _weight(fingerprint: Fingerprint) -> float:
    return fingerprint.seconds + fingerprint.refused


def _digest(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()
