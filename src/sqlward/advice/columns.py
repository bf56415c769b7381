"""What to write in place of a column that a statement does not have."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from sqlward.advice.reading import Reading
from sqlward.catalog.joins import Link, joins_of
from sqlward.catalog.model import Catalog, Table, TableKey
from sqlward.catalog.naming import Naming
from sqlward.catalog.nearest import LONGEST_NAME, best, likeness, name_likeness, quoting_advice
from sqlward.catalog.words import squashed
from sqlward.sql.dialect import text_literal
from sqlward.sql.lineage import Source

_OTHER_SOURCE = 0.87  # the very name under another alias, against a near name under this one
_OTHER_TABLE = 0.8
_MOST_LISTED = 25


class Fix(NamedTuple):
    spelled: str  # what to write
    join: str = ""  # what else that takes


class ColumnAdvice:
    def __init__(self, reading: Reading, visible: Catalog) -> None:
        self._reading = reading
        self._visible = visible
        self._naming = Naming(visible, reading.dialect)

    def hint(self, column: exp.Column) -> tuple[str, list[str]]:
        """A sentence, and the names in it, the likeliest first."""
        reading = self._reading
        written, name = reading.spelled(column)[:LONGEST_NAME], column.name[:LONGEST_NAME]
        here = list(self._here(column))
        is_close = any(score >= _OTHER_SOURCE for score, _ in here)
        if self._is_select_alias(column):
            return f"{written} is the name of a select item, which cannot be used there. Repeat its expression.", []
        if not is_close and self._is_meant_as_text(column):
            return f"Text takes single quotes: {text_literal(name)}.", [text_literal(name)]
        fixes = best([*here, *([] if is_close else self._elsewhere(column))])
        names = [fix.spelled for fix in fixes]
        if fixes:
            choices = " or ".join(fix.spelled + (f" ({fix.join})" if fix.join else "") for fix in fixes)
            return f"For {written}, did you mean {choices}?{quoting_advice(names[0], reading.dialect)}", names
        listed = [self._naming.name(real) for source in self._searched(column) for real in self._names(source)]
        more = ", …" if len(listed) > _MOST_LISTED else ""
        return (f"Nothing is like {written} among: {', '.join(listed[:_MOST_LISTED])}{more}." if listed else ""), []

    def nearest_here(self, column: exp.Column) -> list[str]:
        return [fix.spelled for fix in best(pair for pair in self._here(column) if pair[0] >= _OTHER_TABLE)]

    def _sources(self, column: exp.Column) -> list[Source]:
        inside = {id(node) for node in _ancestors(column)}
        queries = list(self._reading.outwards(column))
        if cte := column.find_ancestor(exp.CTE):  # which sees nothing of the query that it serves
            queries = [query for query in queries if any(node is cte for node in _ancestors(query.node))]
        return [source for query in queries for source in query.sources if id(source.node) not in inside]

    def _searched(self, column: exp.Column) -> list[Source]:
        """Where the statement says that the column is."""
        sources = self._sources(column)
        qualifier = column.table and self._reading.name(column.args["table"])
        return [source for source in sources if source.name == qualifier][:1] or sources

    def _table(self, source: Source) -> Table | None:
        return source.table and self._visible.tables.get(source.table.key, source.table)

    def _names(self, source: Source) -> list[str]:
        if table := self._table(source):
            return [column.name for column in table.columns]
        return [field.name for field in source.fields if field.name]

    def _here(self, column: exp.Column) -> Iterator[tuple[float, Fix]]:
        name, sources, searched = column.name[:LONGEST_NAME], self._sources(column), self._searched(column)
        own = self._reading.query_of(column)
        for source in sources:
            table, alias = self._table(source), self._reading.alias(source)
            weight = 1 if source in searched else _OTHER_SOURCE
            weight -= 0 if own and source in own.sources else 0.01
            if column.table and source.table and squashed(column.table) == squashed(source.table.name):
                weight += 0.01
            scores = [likeness(name, real, table.name) for real in table.columns] if table else []
            for number, real in enumerate(self._names(source)):
                is_shared = not column.table and sum(real in self._names(other) for other in sources) > 1
                prefix = f"{alias}." if alias and (column.table or is_shared) else ""
                score = scores[number] if table else name_likeness(name, real)
                yield weight * score, Fix(prefix + self._naming.name(real))
        for field in own.outputs if own and not column.table and column.find_ancestor(exp.Order, exp.Group) else ():
            if field.name and not any(source.called(field.name) for source in sources):
                yield name_likeness(name, field.name), Fix(self._naming.name(field.name))

    def _elsewhere(self, column: exp.Column) -> Iterator[tuple[float, Fix]]:
        """Tables that are not in the statement, with the way to each."""
        name, joins = column.name[:LONGEST_NAME], joins_of(self._visible)
        present = {source.table.key: source for source in self._sources(column) if source.table}
        near = {key for known in present for key in joins.neighbours.get(known, ())[:100]}
        wanted, found = squashed(name), []
        for table in self._visible.tables.values():
            if table.key in present or table.is_part:
                continue
            may_be_named = table.key in near or wanted.startswith(table.name[:5].lower())
            for real in table.columns:
                # `customer_name` on orders is the name of its customer.
                is_named = may_be_named and name_likeness(name, f"{table.name} {real.name}") > 0.95
                if is_named or real.name.replace("_", "").lower() == wanted:
                    found.append((table, real, is_named))
        found.sort(key=lambda match: match[0].key not in near)
        for table, real, is_named in found[:10]:
            path = joins.path(present, [table.key])
            score = _OTHER_TABLE + 0.06 * is_named - (0.04 * (len(path) - 1) if path else 0.15)
            score += 0.2 * (squashed(column.table) == squashed(table.name))
            spelled = f"{self._naming.table(table.key)}.{self._naming.name(real.name)}"
            yield score, Fix(spelled, self._joining(path, present) if path else "not in this statement")

    def _joining(self, path: list[Link], present: dict[TableKey, Source]) -> str:
        aliases = {key: self._reading.alias(source) for key, source in present.items()}
        steps = []
        for link in path:
            new = link.target if link.table in aliases else link.table
            aliases[new] = None
            condition = link.condition(self._naming, aliases[link.table], aliases[link.target])
            steps.append(f"JOIN {self._naming.table(new)} ON {condition}")
        return "add " + " ".join(steps) + (", inferred from names" if any(link.inferred for link in path) else "")

    def _is_select_alias(self, column: exp.Column) -> bool:
        query = self._reading.query_of(column)
        items = query.node.expressions if query and not column.table else []
        holders = {id(node) for node in _ancestors(column)}
        return any(item.alias.lower() == column.name.lower() and id(item) not in holders for item in items)

    def _is_meant_as_text(self, column: exp.Column) -> bool:
        is_operand = isinstance(column.parent, exp.Predicate) and column.arg_key != "this"
        return is_operand and not column.table and self._reading.spelled(column)[0] == '"'


def _ancestors(node: exp.Expr) -> Iterator[exp.Expr]:
    while node.parent:
        node = node.parent
        yield node
