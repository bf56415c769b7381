"""Puts the fix into the hint of a refusal. Everything in it comes from the caller's own picture of the database."""

from contextlib import suppress

from sqlglot import exp

from sqlward.advice import translation
from sqlward.advice.columns import ColumnAdvice
from sqlward.advice.notes import log_failure, missing_values
from sqlward.advice.reading import Reading
from sqlward.advice.values import nearest_values, shown_value
from sqlward.catalog.model import Catalog
from sqlward.errors import QUERY_FAILED, SYNTAX_ERROR, UNKNOWN_COLUMN, UNKNOWN_FUNCTION, Refusal
from sqlward.policy.access import Prepared
from sqlward.policy.callers import Caller
from sqlward.results.text import clip
from sqlward.road import Database
from sqlward.sql.dialect import Dialect
from sqlward.sql.lexer import lex

_MOST_FIXES = 4
_CLOCK_WORDS = {"sysdate": "CURRENT_TIMESTAMP", "systimestamp": "CURRENT_TIMESTAMP", "today": "CURRENT_DATE"}

Hint = tuple[str, list[str]]  # a sentence, and what it suggests writing


async def repair(refusal: Refusal, sql: str, database: Database, caller: Caller, prepared: Prepared | None) -> None:
    """`prepared` is the statement, if it was the engine that refused it."""
    hints: list[Hint] = []
    dialect = database.engine.dialect
    try:
        if refusal.code in (SYNTAX_ERROR, QUERY_FAILED, UNKNOWN_COLUMN):
            hints += [(hint, []) for hint in translation.syntax_hints(sql, dialect)]
        with suppress(Refusal):
            if prepared or refusal.code == UNKNOWN_FUNCTION:
                access = prepared.access if prepared else await database.access(caller)
                functions = _functions(refusal, sql, dialect, access.visible)
                names = _Names(refusal, prepared).hints() if prepared else []
                hints += [*functions, *names] if refusal.code == UNKNOWN_FUNCTION else [*names, *functions]
    except Exception as error:
        log_failure(error)
    if hints := [hint for hint in hints if hint[0]]:
        refusal.hint = " ".join(list(dict.fromkeys(sentence for sentence, _ in hints))[:_MOST_FIXES])
        if suggestions := next((names for _, names in hints if names), None):
            refusal.details["suggestions"] = suggestions


def _blamed(refusal: Refusal) -> str:
    return str(refusal.details.get("name", "")).rpartition(".")[2].lower()


def _functions(refusal: Refusal, sql: str, dialect: Dialect, catalog: Catalog) -> list[Hint]:
    """The one that was refused, and any other that this engine is known to lack."""
    lexemes = lex(sql, dialect)
    absent = translation.listed_names(dialect) - catalog.routines.keys() if "count" in catalog.routines else set()
    blamed = _blamed(refusal) if refusal.code == UNKNOWN_FUNCTION else None
    doubtful = [at for at in translation.calls(lexemes) if lexemes[at].name == blamed or lexemes[at].name in absent]
    hints: list[Hint] = []
    for index in doubtful[:_MOST_FIXES]:
        name = lexemes[index].name
        if form := translation.own_form(sql, lexemes, index, dialect, catalog):
            hints.append((f"In place of {lexemes[index].text}(…), {dialect.title} writes {form}.", [form]))
        elif name == blamed and (near := translation.nearest_functions(name, catalog, dialect)):
            hints.append((f"For {clip(name, 80)}, did you mean {' or '.join(near)}?", near))
    return hints


class _Names:
    def __init__(self, refusal: Refusal, prepared: Prepared) -> None:
        self.refusal = refusal
        self.prepared = prepared
        self.visible = prepared.access.visible
        self.reading = Reading(prepared.plan.lineage, prepared.plan.slots)
        self.name = _blamed(refusal)

    def hints(self) -> list[Hint]:
        return self._columns() or [*self._ambiguous(), *self._enum_values()]

    def _columns(self) -> list[Hint]:
        reading, advice = self.reading, ColumnAdvice(self.reading, self.visible)
        unknown = {reading.spelled(column): column for column in reversed(reading.unknown_columns())}
        columns = [column for column in unknown.values() if not column.is_star and not _is_unit(column)]
        if self.refusal.code != UNKNOWN_COLUMN:  # the engine's complaint may be about an alias
            columns = [column for column in columns if column.table]
        columns.sort(key=lambda column: (column.name.lower() != self.name, column.this.meta.get("start", 0)))
        return [
            (f"In place of {column.name}, write {form}.", [form])
            if (form := _CLOCK_WORDS.get(column.name.lower()))
            else advice.hint(column)
            for column in columns[:_MOST_FIXES]
        ]

    def _ambiguous(self) -> list[Hint]:
        reading = self.reading
        if "ambiguous" not in self.refusal.message.lower():
            return []
        for column in reading.lineage.tree.find_all(exp.Column):
            query = reading.query_of(column)
            if query and not column.table and column.name.lower() in self.refusal.message.lower():
                holders = [source for source in query.sources if source.called(reading.name(column.this))]
                if len(holders) > 1:
                    choices = [f"{reading.alias(source)}.{reading.spelled(column)}" for source in holders]
                    return [(f"Write {' or '.join(choices)}.", choices)]
        return []

    def _enum_values(self) -> list[Hint]:
        for found in missing_values.filters(self.reading):
            allowed = found.column.enum_values
            for value in found.constant.values(self.prepared) if allowed and found.operator == "=" else ():
                if value not in allowed:
                    near = list(map(shown_value, nearest_values(str(value), allowed)))
                    guess = f"Did you mean {' or '.join(near)}? " if near else ""
                    listed = clip(", ".join(map(shown_value, allowed)), 500)
                    return [(f"{guess}{found.table.name}.{found.column.name} is one of: {listed}.", near)]
        return []


def _is_unit(column: exp.Column) -> bool:
    """The `day` of `DATEDIFF(day, a, b)`."""
    return isinstance(column.parent, exp.Func) and bool(translation.UNIT.fullmatch(column.name))
