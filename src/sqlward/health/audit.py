"""The audit log: one line of JSON for each call, and never a value."""

import asyncio
import atexit
import glob
import logging
import os
import sys
import time
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from weakref import WeakSet

import orjson

from sqlward.config.audit import AuditConfig
from sqlward.errors import INVALID_CONFIG, Code, Refusal
from sqlward.policy.callers import Caller
from sqlward.results.text import clip

AUDIT_UNAVAILABLE = Code("audit_unavailable", 503, "The audit log cannot be written, so no call is run.")

FORMAT_VERSION = 1
_DELAY = 0.005  # seconds: long enough for the reply to leave first, and for a busy server to write in batches
_MOST_STATEMENTS = 50

log = logging.getLogger("sqlward")
_open_logs: WeakSet[AuditLog] = WeakSet()


class Entry(NamedTuple):
    ended: float
    caller: Caller
    tool: str | None  # None for a name that is no tool's: that text is the caller's own
    category: str | None
    database: str | None
    statements: Sequence[str]
    tables: Collection[str]
    rows: int
    seconds: float
    code: str | None  # None if answered
    risk: str | None


class AuditLog:
    """Appends are single writes and the file is opened anew for each, so several processes can share it unlocked."""

    def __init__(self, path: Path, config: AuditConfig) -> None:
        self.path = path
        self.config = config
        self.failing = False
        self._pending: deque[Entry] = deque()
        self._unwritten = b""
        self._due = 0.0
        try:
            self._append(b"")
        except OSError as error:
            message = f"The audit log {self.path} cannot be written: {error.strerror}."
            hint = "Set `audit.path` or `state_dir` to a writable place, or set `audit.enabled: false`."
            raise Refusal(INVALID_CONFIG, message, hint) from None
        _open_logs.add(self)

    def record(self, entry: Entry) -> None:
        self._pending.append(entry)
        now = time.monotonic()
        if len(self._pending) == 1 or now > self._due:
            self._due = now + _DELAY
            asyncio.get_running_loop().call_later(_DELAY, self.flush)

    def require_working(self) -> None:
        """After a failed write: try again, and refuse the call if it could not be recorded."""
        self.flush()
        if self.failing:
            hint = "Ask the administrator; the server's log has the cause."
            raise Refusal(AUDIT_UNAVAILABLE, "The audit log cannot be written, so the call was not run.", hint)

    def flush(self) -> None:
        self._unwritten += b"".join([_line(self._pending.popleft()) for _ in range(len(self._pending))])
        if not self._unwritten:
            return
        try:
            while self._unwritten:
                self._unwritten = self._unwritten[self._append(self._unwritten) :]
            self.failing = False
        except OSError as error:
            if not self.failing:
                log.error("The audit log %s cannot be written (%s); calls are refused.", self.path, error.strerror)
            self.failing = True

    def _append(self, data: bytes) -> int:
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
        try:
            file = os.open(self.path, flags, 0o600)
        except FileNotFoundError:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            file = os.open(self.path, flags, 0o600)
        try:
            written, status = os.write(file, data), os.fstat(file)
        finally:
            os.close(file)
        if status.st_size >= self.config.max_megabytes * 1_000_000 and written == len(data):
            with (
                suppress(OSError),
                _alone_with(self.path),
            ):  # another process got there first; if not, the next write tries again
                self._rotate(status)
        return written

    def _rotate(self, full: os.stat_result) -> None:
        # Each file set aside gets a name of its own, so that two processes at this point overwrite nothing.
        if os.path.samestat(full, self.path.stat()):
            self.path.rename(f"{self.path}.{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{os.getpid()}")
            older = sorted(self.path.parent.glob(f"{glob.escape(self.path.name)}.{'[0-9]' * 8}T*"))
            for path in older[: -self.config.keep]:
                path.unlink(missing_ok=True)


@contextmanager
def _alone_with(path: Path) -> Iterator[None]:
    """Otherwise a second process could set aside the new file too, and so push out an old one too early."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    with path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


@atexit.register
def _flush_all() -> None:
    for audit in list(_open_logs):
        audit.flush()


def _line(entry: Entry) -> bytes:
    code = entry.code
    record = {
        "version": FORMAT_VERSION,
        "time": datetime.fromtimestamp(entry.ended, UTC),
        "caller": _bounded(entry.caller.name, 200),
        "role": entry.caller.role and _bounded(entry.caller.role, 200),
        "tool": entry.tool,
        "category": entry.category,
        "database": entry.database,
        "statements": [_bounded(statement, 10_000) for statement in entry.statements[:_MOST_STATEMENTS]],
        "tables": sorted(entry.tables),
        "decision": "allowed" if code is None else "cancelled" if code == "cancelled" else "refused",
        "code": code,
        "risk": entry.risk,
        "rows": entry.rows,
        "duration_ms": round(entry.seconds * 1000, 3),
    }
    if entry.caller.read_only:
        record["view_as"] = True
    return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z)


def _bounded(text: str, length: int) -> str:
    return clip(text if text.isascii() else text.encode(errors="replace").decode(), length)
