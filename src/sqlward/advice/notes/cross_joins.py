"""`missing_join_condition`: nothing ties two tables of a FROM clause together, and no CROSS JOIN says so."""

from collections.abc import Iterator
from itertools import pairwise

from sqlglot import exp

from sqlward.advice.notes.grain import Grain
from sqlward.advice.notes.model import Case, Doubt
from sqlward.advice.reading import Reading, is_aggregate
from sqlward.catalog.joins import joins_of
from sqlward.catalog.naming import Naming
from sqlward.policy.access import Access
from sqlward.results.model import Note
from sqlward.sql.lineage import Query, Source
from sqlward.sql.selects import own_nodes


def doubts(reading: Reading, access: Access) -> Iterator[Doubt]:
    for query in reading.lineage.queries:
        if len(query.sources) > 1:
            islands = [tables for island in _islands(reading, query) if (tables := [s for s in island if s.table])]
            if (
                len(islands) > 1
                and not _ignores_repeats(query)
                and (doubt := _unjoined(reading, query, islands, access))
            ):
                yield doubt


def _islands(reading: Reading, query: Query) -> list[list[Source]]:
    """Its sources, in the groups that conditions tie together."""
    ties = [{source for source, _ in reading.attributes(part, query)} for part in reading.conditions(query)]
    if len(_merged(query, ties)) == 1:
        return [query.sources]
    ties += [{source for source, _ in shared} for shared in reading.shared_columns(query)]
    for source in query.sources:  # a function or a lateral subquery may read its neighbours
        if not source.table or not isinstance(source.node.this, exp.Identifier):
            ties.append({source, *(other for other, _ in reading.attributes(source.node, query))})
    ties += _meant(reading, query)
    outer = {id(column) for column in reading.outer_columns(query)}
    to_outer = [part for part in reading.conditions(query) if any(id(c) in outer for c in part.find_all(exp.Column))]
    ties.append({source for part in to_outer for source, _ in reading.attributes(part, query)})
    return _merged(query, ties)


def _merged(query: Query, ties: list[set[Source]]) -> list[list[Source]]:
    island_of = {source: {source} for source in query.sources}
    for tie in ties:
        merged = set().union(*(island_of[source] for source in tie))
        island_of.update(dict.fromkeys(merged, merged))
    distinct = {id(island): island for island in island_of.values()}
    return [[source for source in query.sources if source in island] for island in distinct.values()]


def _meant(reading: Reading, query: Query) -> list[set[Source]]:
    """CROSS JOIN and ON TRUE are on purpose. The tree cannot tell: it shows a comma or a bare JOIN alike."""
    first, end = reading.clauses(query).get("from", (0, 0))
    words = [reading.lexemes[index].word or reading.lexemes[index].text for index in range(first, end)]
    pairs = set(pairwise(words))
    if pairs & {("cross", "join"), ("on", "true"), ("on", "1"), ("positional", "join")}:
        return [set(query.sources)]
    # A column that cannot be placed, such as a select item's alias, may be the tie.
    columns = (column for part in reading.conditions(query) for column in part.find_all(exp.Column))
    unknown = {id(column) for column in reading.lineage.unknown}
    return [set(query.sources)] if any(not reading.attribute(c) and id(c) not in unknown for c in columns) else []


def _ignores_repeats(query: Query) -> bool:
    """`SELECT count(DISTINCT a.id), max(b.n) FROM a, b` is right, however it pairs the rows."""
    calls = [node for node in own_nodes(query.node) if is_aggregate(node)]
    are_blind = all(isinstance(call, exp.Min | exp.Max) or isinstance(call.this, exp.Distinct) for call in calls)
    return bool(calls) and are_blind and not query.grouped


def _unjoined(reading: Reading, query: Query, islands: list[list[Source]], access: Access) -> Doubt | None:
    grain = Grain(reading, query, {})
    picked = {source for inputs, (source, _) in grain.equalities if not inputs}
    joins, naming = joins_of(access.visible), Naming(access.visible, reading.dialect)
    for number, island in enumerate(islands):
        for other in islands[:number]:
            ends = [{s.table.key: s for s in side if s.table} for side in (other, island)]
            path = joins.path(ends[0], ends[1])
            is_direct = bool(path and len(path) == 1 and ends[0].keys().isdisjoint(ends[1]))
            # One chosen row beside another table's is a common way to compare with it.
            if not is_direct and not picked.isdisjoint([*other, *island]):
                continue
            aliases = {key: reading.alias(source) for side in ends for key, source in side.items()}
            steps = [link.text(naming, aliases.get(link.table), aliases.get(link.target)) for link in path or ()]
            fix = f"Join on {' AND '.join(steps)}" if steps else "Add a join condition"
            one, two = reading.label(other[0]), reading.label(island[0])
            message = f"Nothing joins {one} to {two}, so every row of one is paired with every row of the other. "
            return _confirmation(reading, [other, island], f"{message}{fix}, or write CROSS JOIN if that is meant.")
    return None


def _confirmation(reading: Reading, islands: list[list[Source]], message: str) -> Doubt:
    """A table of one row, such as settings, multiplies nothing."""
    lone = [island[0].table for island in islands if len(island) == 1 and island[0].table]

    async def confirm(case: Case) -> Note | None:
        for table in lone:
            found = await case.look.rows(f"SELECT 1 FROM {reading.dialect.quoted(*table.key)} LIMIT 2", limit=2)
            if not found or len(found.rows) < 2:
                return None
        return Note("missing_join_condition", message)

    return confirm
