"""What answers for a declared target that cannot: the caller's last good answer, or a summary view."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from sqlglot import exp

from sqlward.config.health import FallbackConfig
from sqlward.errors import DATABASE_UNAVAILABLE, TIMEOUT, Refusal
from sqlward.health.breaker import CIRCUIT_OPEN
from sqlward.health.queue import OVERLOADED
from sqlward.policy.access import Prepared
from sqlward.policy.callers import Caller
from sqlward.results.model import Cell, Note, Rows
from sqlward.sql.lexer import lex
from sqlward.stages import Statement
from sqlward.trace import Trace

if TYPE_CHECKING:
    from sqlward.road import Database

Ask = Callable[[Statement, Trace], Awaitable[Rows]]

_OUTAGES = (TIMEOUT, DATABASE_UNAVAILABLE, CIRCUIT_OPEN, OVERLOADED)
_MOST_ANSWERS = 256
_SUMMARY_SECONDS = 2.0
_SURVIVE_SUMMING_UP = (exp.Sum, exp.Min, exp.Max)  # a count or a mean of a summary's rows is another figure


class Fallbacks:
    """Those of one database under one config, so that no answer outlives the rules under which it was given."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._answers: dict[str, tuple[float, Rows]] = {}

    async def answer(
        self, config: FallbackConfig, caller: Caller, statement: Statement, trace: Trace, part: object, ask: Ask
    ) -> Rows:
        """`part` tells which rows of the result `ask` gives."""
        key = repr((caller, statement, part))
        try:
            rows = await ask(statement, trace)
        except Refusal as refusal:
            if refusal.code not in _OUTAGES:
                raise
            found = self._last_good(key, config) or await self._summary(config, caller, trace, ask)
            if found is None:
                raise
            self._database.admission.watch.target(trace.target or "")[1].fallbacks += 1
            return _marked(*found, refusal)
        if config.last_good:
            self._answers.pop(key, None)
            self._answers[key] = time.time(), _copied(rows)
            if len(self._answers) > _MOST_ANSWERS:
                del self._answers[next(iter(self._answers))]
        return rows

    def _last_good(self, key: str, config: FallbackConfig) -> tuple[Rows, str | None, float] | None:
        when, rows = self._answers.get(key, (0, None))
        age = time.time() - when
        return (_copied(rows), None, age) if rows and age <= config.max_age_seconds else None

    async def _summary(
        self, config: FallbackConfig, caller: Caller, trace: Trace, ask: Ask
    ) -> tuple[Rows, str | None, float] | None:
        if not (config.view and config.as_of and (prepared := trace.prepared)):
            return None
        database, quoted = self._database, self._database.engine.dialect.quoted
        aside = Trace(trace.statements, trace.tables)
        with suppress(Refusal, ValueError, OverflowError):
            view = prepared.access.find(config.view)
            if statement := _reading(prepared, quoted(*view.key), prepared.access.limits_rows(view.key)):
                newest = Statement(f"SELECT max({quoted(config.as_of)}) FROM {quoted(*view.key)}")
                dated = await database.query(caller, newest, aside, timeout=_SUMMARY_SECONDS)
                age = max(0, time.time() - _moment(dated.rows[0][0], database.config.time_zone))
                if age <= config.max_age_seconds:
                    rows = await ask(statement, aside)
                    trace.rows += len(rows.rows)
                    return rows, config.view, age
        return None


def _reading(prepared: Prepared, view: str, view_is_ruled: bool) -> Statement | None:
    """The same statement with the view in place of its first table, where that still answers the question."""
    lineage, sql = prepared.plan.lineage, prepared.statement.sql
    table = lineage.references[0].table if lineage.references else None
    if table is None or (prepared.access.limits_rows(table.key) and not view_is_ruled):
        return None
    if not all(isinstance(node, _SURVIVE_SUMMING_UP) for node in lineage.tree.find_all(exp.AggFunc)):
        return None
    lexemes = lex(sql, lineage.text.dialect)
    own = [source.node for source in lineage.references if source.table and source.table.key == table.key]
    for node in sorted(own, key=lineage.text.span_of, reverse=True):
        first, last = (lexemes[index] for index in lineage.text.span_of(node))
        sql = sql[: first.start] + view + ("" if node.alias else f" AS {last.text}") + sql[last.end :]
    return Statement(sql, prepared.statement.values)


def _moment(cell: Cell, zone: str | None) -> float:
    if isinstance(cell, int | float):
        return cell
    moment = datetime.fromisoformat(str(cell))
    return (moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone) if zone else UTC)).timestamp()


def _copied(rows: Rows) -> Rows:
    return replace(rows, rows=[tuple(row) for row in rows.rows], notes=[*rows.notes], metadata={**rows.metadata})


def _marked(rows: Rows, view: str | None, age: float, cause: Refusal) -> Rows:
    source = f"the summary {view}" if view else "your last good answer"
    rows.notes.insert(0, Note("fallback", f"Not live ({cause.code}): this is from {source}, {_spoken(age)} old."))
    rows.metadata["fallback"] = {"source": view or "last_good", "age_seconds": round(age, 1), "cause": str(cause.code)}
    return rows


def _spoken(seconds: float) -> str:
    for unit, length in ("days", 86_400), ("hours", 3_600), ("minutes", 60):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"
