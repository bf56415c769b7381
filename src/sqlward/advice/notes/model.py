"""What every kind of note has in common."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlglot import exp

from sqlward.advice.lookups import LookUps
from sqlward.advice.reading import Excerpt, Reading, bare, filled
from sqlward.catalog.model import Column, Table
from sqlward.policy.access import Prepared
from sqlward.results.model import Cell, Note
from sqlward.sql.lexer import unquoted


@dataclass(slots=True)
class Case:
    """One call, with its own literals."""

    prepared: Prepared
    look: LookUps

    def sql(self, excerpt: Excerpt) -> str:
        return filled(excerpt, self.prepared.literals)

    async def row(self, excerpt: Excerpt) -> list[Cell] | None:
        found = await self.look.row(self.sql(excerpt), self.prepared.statement.values)
        return list(found) if found else None


Doubt = Callable[[Case], Awaitable[Note | None]]


def certain(code: str, message: str) -> Doubt:
    async def confirm(case: Case) -> Note:
        return Note(code, message)

    return confirm


class Constant(NamedTuple):
    """A literal or a bound value in a comparison."""

    spelled: str | int  # as SQL, or the literal's slot
    cast: str | None = None  # the type that the statement gives it

    def values(self, prepared: Prepared) -> list[Any]:
        text = self.spelled if isinstance(self.spelled, str) else prepared.literals[self.spelled]
        if text[0] == ":":
            bound = prepared.statement.values.get(text[1:])
            return list(bound) if isinstance(bound, list | tuple) else [bound]
        if text[0] in "'\"":
            return [] if "\\" in text else [unquoted(text)]
        return [int(text)] if text.isdigit() and len(text) < 19 else []

    def placeholder(self, name: str) -> str:
        return f"CAST(:{name} AS {self.cast})" if self.cast else f":{name}"


def constant(node: exp.Expr, reading: Reading) -> Constant | None:
    node, cast = bare(node), None
    if isinstance(node, exp.Cast):
        cast, node = node.to.sql(reading.dialect.sqlglot), bare(node.this)
    elif isinstance(node, exp.Date) and len(list(node.iter_expressions())) == 1:
        node = node.this
    if isinstance(node, exp.Placeholder):
        return Constant(f":{node.name}", cast)
    if is_quoted_text(node, reading):
        node = node.this
    elif not isinstance(node, exp.Literal):
        return None
    if (index := reading.lineage.text.index_of(node)) is None:
        return None
    lexeme = reading.lexemes[index]
    return Constant(reading.slots.get(lexeme.start, lexeme.text), cast)


def is_quoted_text(node: exp.Expr, reading: Reading) -> bool:
    """A name in double quotes that names nothing, which some engines then read as text."""
    return (
        reading.dialect.strings_can_be_names
        and any(node is column for column in reading.lineage.unknown)
        and reading.spelled(node)[0] == '"'
        and not node.args.get("table")
    )


def stored(node: exp.Expr, reading: Reading) -> tuple[Table, Column] | None:
    """The unmasked column of a user's table that this simply is."""
    origin = reading.lineage.origin_of(node)
    if origin and (table := origin.source.table) and not (table.system or origin.column.mask):
        return table, origin.column
    return None
