"""The config's descriptions and synonyms, laid over the catalog."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from sqlward.catalog.model import Column, Table, TableKey
from sqlward.config.glossary import Term

if TYPE_CHECKING:
    from sqlward.policy.names import Names


class Glossary:
    def __init__(self, terms: Mapping[str, Term], names: Names) -> None:
        self.unmatched: list[str] = []
        self._terms: dict[TableKey, list[tuple[str | None, Term]]] = defaultdict(list)
        for pattern, term in terms.items():
            places: list[tuple[TableKey, str | None]] = [(table.key, None) for table in names.matching(pattern)]
            if not places or pattern.startswith("*."):  # `*.name` is a column of every table
                places = [*names.columns(pattern)] or places
            for key, column in places:
                self._terms[key].append((column, term))
            if not places:
                self.unmatched.append(pattern)

    def explain(self, table: Table) -> Table:
        for name, term in self._terms.get(table.key, ()):
            if name is None:
                table = _explained(table, term)
            else:
                columns = tuple(_explained(column, term) if column.name == name else column for column in table.columns)
                table = replace(table, columns=columns)
        return table


def _explained[T: (Table, Column)](named: T, term: Term) -> T:
    comment = "; ".join(dict.fromkeys(text.strip() for text in (term.description, named.comment) if text))
    return replace(named, comment=comment or None, synonyms=tuple(dict.fromkeys([*named.synonyms, *term.synonyms])))
