"""`value_not_found`: nothing matched, and a filter's value is not in its column at all."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

from sqlglot import exp

from sqlward.advice.notes.date_bounds import bare_date, later_that_day
from sqlward.advice.notes.model import Case, Constant, Doubt, constant, stored
from sqlward.advice.reading import Reading, bare
from sqlward.advice.values import fragments, nearest_values, shown_value
from sqlward.catalog.joins import declared_keys, looks_like_key
from sqlward.catalog.model import Column, Kind, Table
from sqlward.catalog.words import squashed
from sqlward.results.model import Note

_OPERATORS = {exp.EQ: "=", exp.In: "=", exp.Like: "LIKE", exp.ILike: "ILIKE"}
_WRAPPERS: dict[type, str] = {exp.Lower: "lower({})", exp.Upper: "upper({})"}
_ORDERED = (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT, Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ)
_TEMPORAL = (Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ)
_MOST_VALUES = 5
_FEW = 8


@dataclass(frozen=True, slots=True)
class Filter:
    table: Table
    column: Column
    wrapper: str
    operator: str
    constant: Constant

    async def confirm(self, case: Case) -> Note | None:
        for value in self.constant.values(case.prepared)[:_MOST_VALUES]:
            if self._is_worth_a_look(value) and (note := await self._missing(case, value)):
                return note
        return None

    def _is_worth_a_look(self, value: object) -> bool:
        """A number that is no row's key is a plain answer, and its neighbours would be no help."""
        name, table = self.column.name, self.table
        if type(value) is int:
            keys = [*declared_keys(table), *(key.columns for key in table.foreign_keys)]
            return not ((name,) in keys or looks_like_key(name))
        return isinstance(value, str | date) and self.column.kind not in (Kind.UUID, Kind.JSON, Kind.ARRAY, Kind.BINARY)

    async def _missing(self, case: Case, value: Any) -> Note | None:
        look, column = case.look, self.column
        subject, given = self.wrapper.format(look.dialect.quoted(column.name)), self.constant.placeholder("value")
        if await look.finds(self.table, f"{subject} {self.operator} {given}", {"value": value}) is not False:
            return None
        place = self.wrapper.format(f"{self.table.name}.{column.name}")
        day = bare_date(value) if column.kind is not Kind.DATE and self.operator == "=" else None
        if day and (after := await later_that_day(case, self.table, column, self.constant, day)):
            return Note("date_bound", f"{place} holds times, so none equals '{day}'. Use >= '{day}' AND < '{after}'.")
        is_ordered = column.kind in (_TEMPORAL if isinstance(value, str) else _ORDERED) and self.operator == "="
        advice = await (self._neighbours if is_ordered else self._lookalikes)(case, subject, value)
        verb = "does not occur in" if self.operator == "=" else "matches nothing in"
        return Note("value_not_found", f"{shown_value(value)} {verb} {place}.{advice}")

    async def _neighbours(self, case: Case, subject: str, value: Any) -> str:
        table, given = case.look.dialect.quoted(*self.table.key), self.constant.placeholder("value")
        below = f"SELECT max({subject}) FROM {table} WHERE {subject} < {given}"
        above = f"SELECT min({subject}) FROM {table} WHERE {subject} > {given}"
        row = await case.look.row(f"SELECT ({below}) AS below, ({above}) AS above", {"value": value})
        near = [
            shown_value(cell) if self.column.kind in _TEMPORAL else str(cell) for cell in row or () if cell is not None
        ]
        return f" Nearest: {', '.join(near)}." if near else ""

    async def _lookalikes(self, case: Case, subject: str, value: Any) -> str:
        wanted = str(value) if self.operator == "=" else str(value).replace("%", " ").strip()
        if not (sample := await case.look.distinct(self.table, self.column, subject)):
            return ""
        values, are_all = sample
        if squashed(wanted) not in map(squashed, values) and (parts := fragments(wanted)):  # it may be in later rows
            patterns = {f"part_{number}": f"%{part}%" for number, part in enumerate(parts)}
            # The whole value first: among very many rows, its parts alone could crowd it out.
            for names in (list(patterns)[:1], list(patterns)[1:]):
                condition = " OR ".join(f"lower({subject}) LIKE :{name}" for name in names)
                more = (
                    await case.look.distinct(self.table, self.column, subject, condition, patterns) if names else None
                )
                values = [*values, *(more[0] if more else ())]
        if near := nearest_values(wanted, values):
            return f" Nearest: {', '.join(map(shown_value, near))}."
        return (
            f" Its commonest values: {', '.join(map(shown_value, sample[0][:_FEW]))}." if are_all and sample[0] else ""
        )


def filters(reading: Reading) -> Iterator[Filter]:
    for test in reading.lineage.tree.find_all(*_OPERATORS, bfs=False):
        if test.args.get("negate") or isinstance(test.parent, exp.Escape) or _is_negated(test):
            continue
        sides = [(test.this, test.expressions if isinstance(test, exp.In) else [test.expression])]
        if isinstance(test, exp.EQ):
            sides.append((test.expression, [test.this]))
        for subject, operands in sides:
            subject = bare(subject)
            wrapper = _WRAPPERS.get(type(subject))
            if place := stored(subject.this if wrapper else subject, reading):
                for given in filter(None, (constant(operand, reading) for operand in operands[:_MOST_VALUES])):
                    yield Filter(*place, wrapper or "{}", _OPERATORS[type(test)], given)


def doubts(reading: Reading) -> Iterator[Doubt]:
    return (found.confirm for found in filters(reading))


def _is_negated(node: exp.Expr) -> bool:
    """There, a value that is not found lets rows through rather than keeping them out."""
    while parent := node.parent:
        if isinstance(parent, exp.Not) or (isinstance(parent, exp.Except) and node.arg_key == "expression"):
            return True
        node = parent
    return False
