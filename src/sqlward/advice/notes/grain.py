"""Which rows of a join fix which others, by the keys of its tables and the equalities in its conditions."""

from collections.abc import Iterable
from functools import cached_property
from itertools import permutations

from sqlglot import exp

from sqlward.advice.reading import Attribute, Output, Reading, aggregates, bare, is_aggregate
from sqlward.catalog.joins import declared_keys, implied_key
from sqlward.sql.lineage import Query, Source
from sqlward.sql.selects import own_nodes


class Grain:
    def __init__(self, reading: Reading, query: Query, grains: dict[Query, Grain]) -> None:
        grains[query] = self
        self.reading = reading
        self.query = query
        self._grains = grains
        self._keys: dict[Source, list[set[str]]] = {}
        self._answers: dict[frozenset[int], bool] = {}
        self.equalities: list[tuple[frozenset[Attribute], Attribute]] = []  # these fix that
        for condition in reading.conditions(query):
            if isinstance(condition, exp.EQ | exp.NullSafeEQ):
                for one, other in permutations([condition.this, condition.expression]):
                    column = one.this if isinstance(one, exp.Cast) else one
                    if (attribute := reading.attribute(column)) and attribute[0] in query.sources:
                        self.equalities.append((reading.attributes(other, query), attribute))
        for shared in reading.shared_columns(query):
            self.equalities += [(frozenset([one]), other) for one, other in permutations(shared, 2)]

    def behind(self, source: Source) -> Grain | None:
        query = self.reading.behind(source)
        return (self._grains.get(query) or Grain(self.reading, query, self._grains)) if query else None

    def fixed(self, sources: Iterable[Source] = (), attributes: Iterable[Attribute] = ()) -> set[Source]:
        """The sources of which at most one row goes with one row of each of these, and these values."""
        return self._spread(set(sources), set(attributes))[0]

    def loose(self, sources: Iterable[Source] = (), attributes: Iterable[Attribute] = ()) -> list[Source]:
        fixed = self.fixed(sources, attributes)
        return [source for source in self.query.sources if source not in fixed]

    def _spread(self, sources: set[Source], known: set[Attribute]) -> tuple[set[Source], set[Attribute]]:
        size = -1
        while size < (size := len(sources) + len(known)):
            for inputs, attribute in self.equalities:
                if all(one in known or one[0] in sources for one in inputs):
                    known.add(attribute)
            for source in self.query.sources:
                if source not in sources and self._is_key(source, {name for s, name in known if s is source}):
                    sources.add(source)
        return sources, known

    def _is_key(self, source: Source, names: set[str]) -> bool:
        if table := source.table:
            if names and source not in self._keys:
                keys = declared_keys(table) or ([(key,)] if (key := implied_key(table)) else [])
                self._keys[source] = [set(map(self.reading.dialect.fold, key)) for key in keys]
            return any(key <= names for key in self._keys.get(source, ()))
        inner = self.behind(source)
        known = frozenset(position for position, field in enumerate(source.fields) if field.name in names)
        return bool(inner and inner._has_one_row_for(known))

    def _has_one_row_for(self, positions: frozenset[int]) -> bool:
        if positions not in self._answers:
            self._answers[positions] = False  # until it is known, since a recursive CTE leads back here
            self._answers[positions] = self._work_out(positions)
        return self._answers[positions]

    def _work_out(self, positions: frozenset[int]) -> bool:
        select, outputs = self.query.node, self.reading.outputs(self.query)
        limit = select.args.get("limit")
        if limit and limit.expression and limit.expression.name == "1":
            return True
        given = [outputs[position] for position in positions if position < len(outputs)]
        sources, known = self._spread(set(), {one for output in given if is_column(output) for one in output.inputs})

        def follows(output: Output) -> bool:
            return output in given or all(one in known or one[0] in sources for one in output.inputs)

        if select.args.get("distinct") and all(map(follows, outputs)):
            return True
        if aggregates(select):
            return all(follows(group) for group, _ in self.groups)
        return len(sources) == len(self.query.sources)

    @cached_property
    def groups(self) -> list[tuple[Output, int | None]]:
        """What it groups by, each with the number of the select item that it names, if it does."""
        select, reading = self.query.node, self.reading
        group = select.args.get("group")
        items = [Output(bare(item), reading.attributes(item, self.query)) for item in select.expressions]
        if group and group.args.get("all") and not group.expressions:
            return [
                (items[number], number)
                for number, item in enumerate(select.expressions)
                if not any(map(is_aggregate, own_nodes(item)))
            ]
        aliases = {
            reading.name(item.args["alias"]): number
            for number, item in enumerate(select.expressions)
            if isinstance(item, exp.Alias)
        }
        found: list[tuple[Output, int | None]] = []
        for node in group.expressions if group else ():
            number = None
            if node.is_int and not self.query.stars and 0 < int(node.name) <= len(items):
                number = int(node.name) - 1
            elif isinstance(node, exp.Column) and not reading.attribute(node):
                number = aliases.get(reading.name(node.this))
            own = Output(bare(node), reading.attributes(node, self.query))
            found.append((own if number is None else items[number], number))
        return found


def is_column(output: Output) -> bool:
    return output.node is None or isinstance(output.node, exp.Column)
