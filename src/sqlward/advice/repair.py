"""Puts the fix into the hint of a refusal. Everything in it comes from the caller's own picture of the database."""

from contextlib import suppress

from sqlglot import exp

from sqlward.advice import translation
from sqlward.advice.columns import ColumnAdvice
from sqlward.advice.notes import log_failure, missing_values
from sqlward.advice.reading import Reading
from sqlward.advice.values import nearest_values, shown_value
from sqlward.errors import QUERY_FAILED, SYNTAX_ERROR, UNKNOWN_COLUMN, UNKNOWN_FUNCTION, UNKNOWN_TABLE, Refusal
from sqlward.policy.access import Prepared
from sqlward.results.text import clip
from sqlward.sql.dialect import Dialect
from sqlward.sql.lexer import lex

_ABOUT_NAMES = (UNKNOWN_COLUMN, UNKNOWN_FUNCTION, UNKNOWN_TABLE, QUERY_FAILED, SYNTAX_ERROR)
_MOST_FIXES = 4
_CLOCK_WORDS = {"sysdate": "CURRENT_TIMESTAMP", "systimestamp": "CURRENT_TIMESTAMP", "today": "CURRENT_DATE"}

Hint = tuple[str, list[str]]  # a sentence, and what it suggests writing


def repair(refusal: Refusal, sql: str, dialect: Dialect, prepared: Prepared | None) -> None:
    """`prepared` is the statement, if it was the engine that refused it."""
    if refusal.code not in _ABOUT_NAMES:
        return
    hints: list[Hint] = []
    try:
        if refusal.code in (SYNTAX_ERROR, QUERY_FAILED, UNKNOWN_COLUMN):
            hints += [(hint, []) for hint in translation.syntax_hints(sql, dialect)]
        if prepared:
            with suppress(Refusal):
                hints += _Repair(refusal, prepared).hints()
    except Exception as error:
        log_failure(error)
    if hints := [hint for hint in hints if hint[0]]:
        refusal.hint = " ".join(list(dict.fromkeys(sentence for sentence, _ in hints))[:_MOST_FIXES])
        if suggestions := next((names for _, names in hints if names), None):
            refusal.details["suggestions"] = suggestions


class _Repair:
    def __init__(self, refusal: Refusal, prepared: Prepared) -> None:
        self.refusal = refusal
        self.prepared = prepared
        self.visible = prepared.access.visible
        self.reading = Reading(prepared.plan.lineage, prepared.plan.slots)
        self.name = str(refusal.details.get("name", "")).rpartition(".")[2].lower()

    def hints(self) -> list[Hint]:
        functions, columns = self._functions(), self._columns()
        names = [*functions, *columns] if self.refusal.code == UNKNOWN_FUNCTION else [*columns, *functions]
        return names or [*self._ambiguous(), *self._enum_values()]

    def _functions(self) -> list[Hint]:
        dialect, sql, routines = self.reading.dialect, self.prepared.statement.sql, self.visible.routines
        lexemes, hints = lex(sql, dialect), []
        for index in translation.calls(lexemes):
            name = lexemes[index].name
            is_blamed = self.refusal.code == UNKNOWN_FUNCTION and name == self.name
            is_absent = "count" in routines and name not in routines and name in translation.listed_names(dialect)
            if not (is_blamed or is_absent) or len(hints) > _MOST_FIXES:
                continue
            if form := translation.own_form(sql, lexemes, index, dialect, self.visible):
                hints.append((f"In place of {lexemes[index].text}(…), {dialect.title} writes {form}.", [form]))
            elif is_blamed and (near := translation.nearest_functions(name, self.visible, dialect)):
                hints.append((f"For {clip(name, 80)}, did you mean {' or '.join(near)}?", near))
        return hints

    def _columns(self) -> list[Hint]:
        reading, advice = self.reading, ColumnAdvice(self.reading, self.visible)
        unknown = {reading.spelled(column): column for column in reversed(reading.lineage.unknown)}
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
