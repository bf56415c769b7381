"""Slow and refused statements that an index would serve, kept on disk so that any process can advise on them."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from sqlward.catalog.model import TableKey
from sqlward.config.addresses import file_of, without_secrets
from sqlward.config.state import state_dir
from sqlward.health.fingerprints import Fingerprint
from sqlward.health.needs import Need, Term, needs_of
from sqlward.policy.access import Prepared

if TYPE_CHECKING:
    from sqlward.health.admission import Admission

FORMAT_VERSION = 1
_MOST_BYTES = 2_000_000  # then the file is set aside, in place of the one before it
_KEPT_SECONDS = 30 * 86_400
_GROWTH = 1.1  # a statement is noted again when its time has grown by this much, so a busy one takes few lines

log = logging.getLogger("sqlward")


@dataclass(slots=True)
class Demand:
    """What the statements with one need have cost."""

    calls: int = 0
    refused: int = 0
    seconds: float = 0.0
    statements: dict[str, str] = field(default_factory=dict)  # by fingerprint

    def add(self, other: Demand) -> None:
        self.calls += other.calls
        self.refused += other.refused
        self.seconds += other.seconds
        self.statements |= other.statements


def note(admission: Admission, fingerprint: Fingerprint, prepared: Prepared) -> None:
    fingerprint.note_at = fingerprint.seconds * _GROWTH
    book, memo = prepared.access.book, prepared.plan.memo
    try:
        if Need not in memo:
            needs = needs_of(prepared.plan.lineage, book)
            memo[Need] = [need for need in needs if need.served(book.catalog.tables[need.table]) < 1]
        if memo[Need]:
            _append(_path(admission), _line(fingerprint, memo[Need]))
    except Exception as error:  # the call itself has been answered, and must stay so
        log.debug("A slow statement was not noted: %s", type(error).__name__)


def demands(admission: Admission) -> dict[Need, Demand]:
    found: dict[Need, Demand] = {}
    for record in _records(_path(admission)):
        with suppress(KeyError, TypeError, ValueError):
            if record["version"] != FORMAT_VERSION or record["time"] < time.time() - _KEPT_SECONDS:
                continue
            for table, equal, last, sorts in record["needs"]:
                need = Need(TableKey(*table), tuple(Term(*term) for term in equal), last and Term(*last), sorts)
                statements = {record["fingerprint"]: record["statement"]}
                demand = Demand(int(record["calls"]), int(record["refused"]), float(record["seconds"]), statements)
                found.setdefault(need, Demand()).add(demand)
    return found


def _line(fingerprint: Fingerprint, needs: list[Need]) -> bytes:
    totals = fingerprint.calls, fingerprint.refused, fingerprint.seconds
    calls, refused, seconds = (now - before for now, before in zip(totals, fingerprint.noted, strict=True))
    fingerprint.noted = totals
    record = {
        "version": FORMAT_VERSION,
        "time": int(time.time()),
        "fingerprint": fingerprint.id,
        "statement": fingerprint.text,
        "needs": needs,
        "calls": calls,
        "refused": refused,
        "seconds": round(seconds, 6),
    }
    return orjson.dumps(record, default=list, option=orjson.OPT_APPEND_NEWLINE)


def _path(admission: Admission) -> Path:
    """One file for each database, under whatever name and from whatever folder it is opened."""
    url = admission.config.url.get_secret_value()
    address = str(file.resolve()) if (file := file_of(url)) else without_secrets(url, str)[0]
    name = blake2b(address.encode(errors="replace"), digest_size=8).hexdigest()
    return state_dir(admission.monitor.config) / f"slow-{name}.jsonl"


def _append(path: Path, line: bytes) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab", buffering=0) as file:
        file.write(line)
        is_full = file.tell() > _MOST_BYTES
    if is_full:
        path.replace(path.with_suffix(".old"))


def _records(path: Path) -> Iterator[Any]:
    for file in (path.with_suffix(".old"), path):
        with suppress(FileNotFoundError):
            for line in file.read_bytes().splitlines():
                with suppress(orjson.JSONDecodeError):  # cut short by a crash or a full disk
                    yield orjson.loads(line)
