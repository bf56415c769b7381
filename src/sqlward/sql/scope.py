"""The names that one part of a statement can see."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from sqlward.sql.dialect import Dialect
from sqlward.sql.lineage import Field, Source, blend


@dataclass(slots=True)
class Shape:
    """The columns of a query."""

    fields: list[Field]
    rest: Field | None = None


@dataclass(slots=True)
class Scope:
    dialect: Dialect
    ctes: Mapping[str, Shape]
    outer: Scope | None = None
    sources: list[Source] = field(default_factory=list)
    merged: set[str] = field(default_factory=set)  # the columns of USING
    aliases: Mapping[str, Field] = field(default_factory=dict)

    def _outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def source(self, name: str) -> Source | None:
        return next((source for scope in self._outwards() for source in scope.sources if source.name == name), None)

    def qualified(self, qualifier: str, name: str) -> Field | None:
        for scope in self._outwards():
            for source in scope.sources:
                if source.name == qualifier and (found := source.called(name) or source.rest):
                    return found
        return None

    def own(self, name: str) -> Field | None:
        if len(self.sources) == 1:
            return self.sources[0].called(name)
        # A join in parentheses with an alias is a second source of the same fields.
        found = list({id(field): field for source in self.sources if (field := source.called(name))}.values())
        if len(found) > 1:  # merged by USING, or ambiguous
            return blend(name, found, plain=name in self.merged)
        return found[0] if found else None

    def path(self, parts: Sequence[str]) -> Field | None:
        """Where a name can go on into the fields of a struct. Up to three parts can stand before the column's."""
        starts_at_column = any(scope.own(parts[0]) for scope in self._outwards())
        for column in range(1, 2 if starts_at_column else min(len(parts), 4)):
            if column < len(parts) and (found := self.qualified(parts[column - 1], parts[column])):
                return found if column == len(parts) - 1 else blend(parts[-1], [found])
        found = self.bare(parts[0])
        return blend(parts[-1], [found]) if found and len(parts) > 1 else found

    def everything(self) -> list[Field]:
        return [*[whole_row(source) for source in self.sources], *self.aliases.values()]

    def bare(self, name: str) -> Field | None:
        unknowns: list[Field] = []
        for scope in self._outwards():
            if found := scope.own(name) or scope.aliases.get(name):
                return blend(name, [found, *unknowns]) if unknowns else found
            unknowns += [source.rest for source in scope.sources if source.rest]
        if self.dialect.rows_are_values and (source := self.source(name)):
            return whole_row(source)
        return blend(name, unknowns) if unknowns else None


def whole_row(source: Source) -> Field:
    return blend(source.name, [*source.fields, *filter(None, [source.rest])])._replace(whole_row=True)
