"""What a statement passes between its approval and the engine: the breaker, the queue and the cost gate."""

import asyncio
from bisect import bisect_left
from collections.abc import Sequence
from math import inf
from time import monotonic

from sqlward.config.models import DatabaseConfig
from sqlward.engines.base import Engine, StaleCatalog
from sqlward.engines.failures import out_of_time
from sqlward.errors import DATABASE_UNAVAILABLE, TIMEOUT, Refusal
from sqlward.health.breaker import Circuit
from sqlward.health.expense import TOO_EXPENSIVE, Allowance, allowance_of
from sqlward.health.fingerprints import BATCH, Fingerprint
from sqlward.health.gate import Gate, Verdict, is_slight
from sqlward.health.monitor import BUCKETS, Monitor
from sqlward.health.queue import FairQueue
from sqlward.policy.access import Prepared
from sqlward.policy.callers import Caller
from sqlward.policy.censor import censor
from sqlward.results.model import Window
from sqlward.stages import Admitted
from sqlward.trace import Trace

_NEGLIGIBLE_SECONDS = 0.05  # a timeout other than the usual one costs some engines a further command
_SLOW_SECONDS = 0.002  # no index would save a faster statement much
_USUAL_ROWS = 2_000  # so that calls for different numbers of rows share one clearance


class Admission:
    def __init__(self, name: str, config: DatabaseConfig, engine: Engine, monitor: Monitor) -> None:
        self.name = name
        self.config = config
        self.monitor = monitor
        self.watch = monitor.watch(name)
        self.gate = Gate(engine)
        self.queue = self.watch.queues.setdefault(engine, FairQueue(config.pool_size))
        self.queue.share(bool(config.roles))
        self._made_to_scan = engine.dialect.made_to_scan
        self._usual = allowance_of(config.limits.scan_rows, "`limits.scan_rows` (--scan-rows)", self._made_to_scan)
        self._by_role = {
            role: allowance_of(settings.scan_rows, f"`scan_rows` of the role {role}", self._made_to_scan)
            for role, settings in config.roles.items()
            if settings.scan_rows
        }

    def allowance(self, caller: Caller, trace: Trace) -> Allowance:
        if trace.safeguards and (rows := trace.safeguards.scan_rows):
            return allowance_of(rows, f"`scan_rows` of {trace.target}", self._made_to_scan)
        return self._by_role.get(caller.role or "", self._usual)

    async def weigh(self, caller: Caller, prepared: Prepared, trace: Trace, window: Window) -> Verdict:
        if not self.queue.take(caller.name):
            await self.wait(caller.name, self.config.limits.timeout_seconds)
        try:
            return await self.gate.weigh(prepared, self.allowance(caller, trace), window.rows, limited=False)
        except Refusal as refusal:
            censor(refusal, prepared)
            raise
        finally:
            self.queue.leave(caller.name)

    async def wait(self, caller: str, timeout: float) -> None:
        settings = self.monitor.settings.queue
        await self.queue.wait(caller, min(settings.wait_seconds, timeout / 2), settings.size)


class Visit:
    """One statement's stay: `async with Visit(...) as admitted`. Whatever happens inside is recorded."""

    __slots__ = (
        *("_admission", "_caller", "_limited", "_prepared", "_timeout", "_trace", "_window"),
        *("_arrived", "_began", "_breaker", "_fingerprint", "_if_slow", "_probed", "_series"),
    )

    def __init__(
        self,
        admission: Admission,
        caller: Caller,
        prepared: Prepared,
        trace: Trace,
        window: Window,
        timeout: float,
        limited: bool = False,  # the call itself asked for few rows
    ) -> None:
        self._admission = admission
        self._caller = caller
        self._prepared = prepared
        self._trace = trace
        self._window = window
        self._timeout = timeout
        self._limited = limited
        self._began = 0.0  # once it has a seat
        self._probed: Sequence[Circuit] = ()
        self._if_slow: Refusal | None = None

    async def __aenter__(self) -> Admitted:
        admission, prepared, trace, name = self._admission, self._prepared, self._trace, self._caller.name
        now = self._arrived = monotonic()
        fingerprint: Fingerprint | None = prepared.plan.memo.get(Fingerprint)
        if fingerprint is None or fingerprint.forgotten:
            fingerprint = admission.watch.fingerprints.of(prepared)
        self._fingerprint = fingerprint
        target = trace.last_target = trace.target or fingerprint.table
        self._breaker, self._series = admission.watch.targets.get(target) or admission.watch.target(target)
        window, timeout = self._window, self._timeout
        try:
            if self._breaker.tripped:
                self._probed = self._breaker.enter(name, now, may_probe=not trace.look_up)
            if not admission.queue.take(name):
                await admission.wait(name, timeout)
                now = monotonic()
                timeout = self._time_left()
            self._began = now
            allowance, wanted = admission.allowance(self._caller, trace), window.offset + window.rows
            if prepared.plan.explain or not admission.gate.clears(prepared, allowance, max(wanted, _USUAL_ROWS), now):
                return await self.admit(prepared)
        except BaseException as error:
            self._end(error)
            raise
        return Admitted(prepared.approved, window, timeout)

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._if_slow and isinstance(error, Refusal) and error.code == TIMEOUT:
            self._end(self._if_slow)
            raise self._if_slow from None
        self._end(error)

    async def admit(self, prepared: Prepared) -> Admitted:
        """Pass the cost gate. Called again for any other statement that runs in the same seat."""
        self._prepared = prepared
        window, explain = self._window, prepared.plan.explain.lower()
        if explain and ("analy" not in explain or prepared.access.book.confined):  # it is not run
            return Admitted(prepared.approved, window, self._time_left())
        allowance = self._admission.allowance(self._caller, self._trace)
        wanted = inf if explain else window.offset + window.rows
        try:
            async with asyncio.timeout(self._time_left()):
                verdict = await self._admission.gate.judge(prepared, allowance, wanted, self._limited)
        except TimeoutError:
            raise out_of_time() from None
        seconds = self._time_left()
        if verdict and verdict.refusal:
            if verdict.trial is None:
                raise verdict.refusal
            # An export may take its time, as long as it is likely to stop.
            if verdict.trial < seconds and not (window.rows > _USUAL_ROWS and verdict.is_likely_to_stop):
                self._if_slow, seconds = verdict.refusal, verdict.trial
        return Admitted(prepared.approved, window, seconds)

    def _time_left(self) -> float:
        spent = monotonic() - self._arrived
        return self._timeout if spent < _NEGLIGIBLE_SECONDS else max(self._timeout - spent, 0.001)

    def _end(self, error: BaseException | None) -> None:
        now, name = monotonic(), self._caller.name
        if self._began:
            self._admission.queue.leave(name)
        failed: bool | None = False  # None: it says nothing about the database's health
        code = None
        if error is not None:
            if isinstance(error, Refusal):
                code = error.code
                censor(error, self._prepared)
            failed = True if code in (TIMEOUT, DATABASE_UNAVAILABLE) else None
        if self._trace.look_up:
            return
        if self._probed:
            self._breaker.end_probe(self._probed, name, failed, now)
        if failed is not None:
            self._breaker.record(name, failed, now)
        if error is None or not isinstance(error, StaleCatalog):
            self._count(code, now)

    def _count(self, code: str | None, now: float) -> None:
        fingerprint, series, seconds = self._fingerprint, self._series, now - self._arrived
        series.buckets[bisect_left(BUCKETS, seconds)] += 1
        series.seconds += seconds
        if self._trace.timings is not None:
            self._trace.timings.append((fingerprint, self._arrived, now, code))
        seconds = now - self._began if self._began else 0  # the statement's own, with no wait in the queue
        fingerprint.target = self._trace.last_target or ""
        fingerprint.calls += 1
        fingerprint.seconds += seconds
        if seconds > fingerprint.slowest:
            fingerprint.slowest = seconds
        if code:
            series.codes[str(code)] += 1
            fingerprint.errors += 1
            fingerprint.refused += code == TOO_EXPENSIVE
        if code is None or code == TIMEOUT:
            fingerprint.batch.append(seconds)
            if len(fingerprint.batch) >= BATCH and fingerprint.has_risen(now, self._admission.monitor.settings.alerts):
                series.alerts += 1
                self._admission.monitor.alert(fingerprint)
        is_due = seconds > _SLOW_SECONDS and fingerprint.seconds >= fingerprint.note_at
        if code == TOO_EXPENSIVE or (is_due and not is_slight(self._prepared)):
            from sqlward.health.history import note

            note(self._admission, fingerprint, self._prepared)
