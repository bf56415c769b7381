"""What the names in a statement mean."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from sqlward.catalog.model import Column, Table
from sqlward.sql.parse import Text

_WRAPPERS = (exp.Paren, exp.Alias)


@dataclass(eq=False, slots=True)
class Source:
    """One thing in a FROM clause."""

    name: str | None
    node: exp.Expr
    fields: list[Field]
    table: Table | None = None
    rest: Field | None = None  # stands for the columns whose names are not known
    _by_name: dict[str | None, Field] | None = None

    def called(self, name: str) -> Field | None:
        if self._by_name is None:
            self._by_name = {field.name: field for field in reversed(self.fields)}
        return self._by_name.get(name)


@dataclass(eq=False, slots=True)
class Origin:
    """A column of one reference to a table."""

    source: Source
    column: Column


class Field(NamedTuple):
    name: str | None
    origins: frozenset[Origin] = frozenset()  # all that it depends on
    carried: frozenset[Origin] = frozenset()  # those whose values are in it
    plain: bool = False  # each value is one origin's, unchanged
    whole_row: bool = False  # it is, or is made of, a whole row

    @property
    def origin(self) -> Origin | None:
        """The one column that this simply is."""
        return next(iter(self.carried)) if self.plain and len(self.carried) == 1 else None


def blend(name: str | None, fields: Iterable[Field], plain: bool = False) -> Field:
    """A field that holds the values of all these."""
    parts = list(fields)
    return Field(
        name,
        frozenset().union(*[part.origins for part in parts]),
        frozenset().union(*[part.carried for part in parts]),
        plain and all(part.plain for part in parts),
        any(part.whole_row for part in parts),
    )


@dataclass(eq=False, slots=True)
class Query:
    """One SELECT."""

    node: exp.Select
    sources: list[Source]
    outputs: list[Field]
    stars: list[tuple[exp.Expr, list[tuple[Source, Field]]]]  # each star, and what it stands for
    grouped: list[tuple[exp.Expr, Field]]  # each item of GROUP BY


@dataclass(eq=False)
class Lineage:
    text: Text
    tree: exp.Expr
    outputs: list[Field] = field(default_factory=list)
    complete: bool = True  # False when a star takes in columns that are not known, so positions are not either
    recursive: bool = False
    references: list[Source] = field(default_factory=list)  # to tables of the catalog
    queries: list[Query] = field(default_factory=list)
    values: dict[int, tuple[exp.Expr, Field]] = field(default_factory=dict)  # columns and subqueries, by id
    matched: list[tuple[Field, Field]] = field(default_factory=list)  # by USING, DISTINCT, GROUP BY or a set operation
    sorted: list[Field] = field(default_factory=list)  # outputs that ORDER BY names
    sort_keys: dict[int, Field] = field(default_factory=dict)  # the same, by the id of each name
    unknown: list[exp.Column] = field(default_factory=list)
    resolved: set[int] = field(default_factory=set)  # where each name that was found starts

    def field_of(self, node: exp.Expr) -> Field | None:
        while id(node) not in self.values and isinstance(node, _WRAPPERS):
            node = node.this
        found = self.values.get(id(node))
        return found[1] if found else None

    def origin_of(self, node: exp.Expr) -> Origin | None:
        found = self.field_of(node)
        return found.origin if found else None
