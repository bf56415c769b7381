"""`join_fan_out`: a join repeats the rows that SUM, AVG or COUNT takes in."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import count

from sqlglot import exp

from sqlward.advice.lookups import ROWS_READ
from sqlward.advice.notes.grain import Grain, is_column
from sqlward.advice.notes.model import Case, Doubt
from sqlward.advice.reading import Attribute, Excerpt, Reading, aggregates, bare, is_aggregate
from sqlward.catalog.joins import declared_keys, implied_key
from sqlward.results.model import Note
from sqlward.results.text import clip
from sqlward.sql.lineage import Query, Source
from sqlward.sql.selects import own_nodes

FUNCTIONS = ("sum", "avg", "count")
_ROW_ADDRESSES = ("rowid", "ctid")
_DEEPEST = 8
_MOST_SOURCES = 20


def doubts(reading: Reading) -> Iterator[Doubt]:
    grains: dict[Query, Grain] = {}
    for query in reading.lineage.queries:
        calls = [n for n in own_nodes(query.node) if isinstance(n, exp.Sum | exp.Avg | exp.Count) and is_aggregate(n)]
        calls = [call for call in reversed(calls) if call.this and not isinstance(call.this, exp.Distinct)]
        if (
            len(query.sources) > _MOST_SOURCES
            or not calls
            or (len(query.sources) < 2 and all(source.table for source in query.sources))
        ):
            continue
        grain = grains.get(query) or Grain(reading, query, grains)
        alike: dict[tuple[object, ...], list[exp.Expr]] = defaultdict(list)
        for call in calls:
            columns = _columns(call, grain)
            sources = frozenset(source if source.table else (source, name) for source, name in columns)
            alike[type(call), sources, _counts_rows(call.this)].append(call)
        for group in alike.values():
            if doubt := (_across_joins if _counts_rows(group[0].this) else _on_one_side)(group, grain):
                yield doubt


def _columns(call: exp.Expr, grain: Grain) -> frozenset[Attribute]:
    return grain.reading.attributes(call.parent if isinstance(call.parent, exp.Filter) else call, grain.query)


def _counts_rows(argument: exp.Expr) -> bool:
    """`count(*)` and `sum(CASE WHEN ... THEN 1 END)` are about the join's rows, whichever table they test."""
    pending = [argument]
    while pending:
        node = bare(pending.pop())
        if isinstance(node, exp.Column):
            return False
        if not isinstance(node, exp.Predicate | exp.Connector | exp.Not):
            tests = isinstance(node, exp.If | exp.Case)
            pending += [part for part in node.iter_expressions() if not (tests and part.arg_key == "this")]
    return True


@dataclass
class _Identity:
    """What tells apart the rows that a measure is of. Subqueries on the way are made to pass it on."""

    reading: Reading
    inserts: dict[int, Excerpt] = field(default_factory=dict)
    measured: list[Source] = field(default_factory=list)
    repeaters: list[Source] = field(default_factory=list)  # in those subqueries
    numbers: Iterator[int] = field(default_factory=count)

    def of(self, grain: Grain, columns: Collection[Attribute], depth: int = 0) -> list[Excerpt] | None:
        keys: list[Excerpt] = []
        for source in grain.query.sources:
            if own := [column for column in columns if column[0] is source]:
                alias = self.reading.alias(source)
                names = self._stored(source) if source.table else self._derived(grain, source, own, depth)
                if not names:
                    return None
                keys += [[f"{alias}.{name}" if alias else name] for name in names]
        return keys

    def _stored(self, source: Source) -> list[str]:
        table = source.table
        assert table
        self.measured.append(source)
        address = [name for name in _ROW_ADDRESSES if name in table.pseudo_columns and table.kind == "table"]
        implied = implied_key(table) if table.kind != "view" else None
        key = table.primary_key or address[:1] or next(iter(declared_keys(table)), [implied] if implied else [])
        return [self.reading.dialect.quoted(name) for name in key]

    def _derived(self, grain: Grain, source: Source, columns: list[Attribute], depth: int) -> list[str]:
        inner, reading = grain.behind(source), self.reading
        if not inner or depth > _DEEPEST or "from" not in reading.clauses(inner.query):
            return []
        select = inner.query.node
        if select.args.get("distinct"):
            self.measured.append(source)
            return [reading.dialect.quoted(field.name) for field in source.fields if field.name]
        if aggregates(select):
            self.measured.append(source)
            keys: list[Excerpt] | None = _group_texts(inner)
        else:
            outputs = [output for column in columns if (output := reading.output_behind(column))]
            if any(output.node and (output.node.find(exp.Window) or _counts_rows(output.node)) for output in outputs):
                return []
            inputs = {column for output in outputs for column in output.inputs}
            self.repeaters += inner.loose({source for source, _ in inputs})
            keys = self.of(inner, inputs, depth + 1)
        names = []
        for key in keys or ():
            names.append(f"sqlward_key_{next(self.numbers)}")
            before_from = reading.clauses(inner.query)["from"][0] - 1
            self.inserts.setdefault(before_from, []).extend([", ", *key, f" AS {names[-1]}"])
        return names


def _group_texts(grain: Grain) -> list[Excerpt]:
    reading, query = grain.reading, grain.query
    if not (span := reading.clauses(query).get("group")):
        return []
    if any(lexeme.word in ("rollup", "cube", "sets") for lexeme in reading.lexemes[span[0] : span[1]]):
        return []  # the grand total takes in every row
    own, items = reading.split((span[0] + 1, span[1]), ","), reading.items(query)
    return [reading.excerpt(own[at] if item is None else items[item]) for at, (_, item) in enumerate(grain.groups)]


def _grouped(grain: Grain) -> set[Attribute]:
    groups = grain.groups if _group_texts(grain) else []
    return {column for group, _ in groups if is_column(group) for column in group.inputs}


def _look_up(grain: Grain, identity: _Identity, keys: list[Excerpt]) -> Excerpt:
    """How often one measured row is repeated in a group, at most, and the most measured rows in a group."""
    reading, query = grain.reading, grain.query
    groups = _group_texts(grain)
    if reading.outer_columns(query):  # it runs once for each outer row, so what ties it to that row is a group too
        tied = [(reading.alias(source), name) for inputs, (source, name) in grain.equalities if not inputs]
        if not tied:
            return []
        groups += [[f"{alias}.{reading.dialect.quoted(name)}"] for alias, name in tied]
    names = [f"c{number}" for number in range(len(groups) + len(keys))]
    by_group, present = ", ".join(names[: len(groups)]), " AND ".join(f"{n} IS NOT NULL" for n in names[len(groups) :])
    items = [part for name, text in zip(names, [*groups, *keys], strict=True) for part in (", ", *text, f" AS {name}")]
    return [
        *reading.ctes(identity.inserts),
        "SELECT max(repeats), max(measured) FROM (SELECT max(n) AS repeats, count(*) AS measured FROM (",
        f"SELECT {', '.join(names)}, count(*) AS n FROM (SELECT ",
        *items[1:],
        *reading.rows_of(query, identity.inserts),
        f" LIMIT {ROWS_READ}) AS joined WHERE {present} GROUP BY {', '.join(names)}) AS by_row",
        f" GROUP BY {by_group}) AS by_group" if groups else ") AS by_group",
    ]


async def _repeats(case: Case, look_up: Excerpt, needs_several: bool = False) -> bool:
    row = await case.row(look_up) if look_up else None
    return bool(row and int(row[0] or 0) > 1 and (int(row[1] or 0) > 1 or not needs_several))


def _on_one_side(calls: list[exp.Expr], grain: Grain) -> Doubt | None:
    reading, call = grain.reading, calls[0]
    columns = _columns(call, grain)
    sources = {source for source, _ in columns}
    are_stored = all(source.table for source in sources)
    if not columns or (are_stored and not grain.loose(sources)):
        return None
    identity, grouped = _Identity(reading), _grouped(grain)
    repeaters = grain.loose(sources, grouped)
    keys = identity.of(grain, columns)
    repeaters += identity.repeaters
    if not (keys and repeaters):
        return None
    # With one row to a group, its average is still right, and a count of it is a way to count its matches.
    is_sum = isinstance(call, exp.Sum)
    if not is_sum and are_stored and grain.fixed((), grouped) >= sources:
        return None
    by_itself = {origin.source for _, group in grain.query.grouped for origin in group.origins} & {*identity.measured}
    needs_several = not is_sum and (isinstance(call, exp.Avg) or not grouped or bool(by_itself))
    look_up = _look_up(grain, identity, keys)
    one, many = _labels(identity.measured, reading), _labels(repeaters, reading)
    fix = f"Aggregate {many} in a subquery before the join, or test it with EXISTS."
    if isinstance(call, exp.Count):
        fix = "Count DISTINCT keys, or aggregate each table in its own subquery before the join."
    message = f"{_shown(calls, reading)} takes each {one} row once for every {many} row that it joins. {fix}"

    async def confirm(case: Case) -> Note | None:
        return Note("join_fan_out", message) if await _repeats(case, look_up, needs_several) else None

    return confirm


def _across_joins(calls: list[exp.Expr], grain: Grain) -> Doubt | None:
    """A count of rows is of no table's rows when two one-to-many joins multiply each other."""
    if not all(grain.loose([source]) for source in grain.query.sources):
        return None
    reading, grouped = grain.reading, _grouped(grain)
    reach = {source: grain.fixed([source], grouped) for source in grain.query.sources}
    if any(len(fixed) == len(reach) for fixed in reach.values()):
        return None
    leaves = [source for source in reach if not any(reach[source] < fixed for fixed in reach.values())]
    tables = {source.table.key for source in leaves if source.table}
    if len(tables) != len(leaves) or not set.intersection(*(reach[leaf] - grain.fixed() for leaf in leaves)):
        return None  # pairs of one table's rows, or of tables with no parent in common, are wanted
    look_ups = []
    for leaf in leaves:
        identity = _Identity(reading)
        if not (keys := identity.of(grain, [(leaf, "")])):
            return None
        look_ups.append(_look_up(grain, identity, keys))
    message = (
        f"{_shown(calls, reading)} counts every combination of {_labels(leaves, reading)} rows, since each is joined "
        "one-to-many. Count DISTINCT keys, or aggregate each table in its own subquery before the join."
    )

    async def confirm(case: Case) -> Note | None:
        for look_up in look_ups:
            if not await _repeats(case, look_up):
                return None
        return Note("join_fan_out", message)

    return confirm


def _labels(sources: list[Source], reading: Reading) -> str:
    return " and ".join(list(dict.fromkeys(map(reading.label, sources)))[:3])


def _shown(calls: list[exp.Expr], reading: Reading) -> str:
    """Without literals, which are another call's."""
    shown = []
    for call in calls:
        argument = bare(call.this)
        is_simple = isinstance(argument, exp.Column | exp.Star)
        columns = [reading.spelled(column) for column in argument.find_all(exp.Column)]
        inside = reading.spelled(argument) if is_simple else f"…{columns[-1]}…" if columns else "…"
        shown.append(f"{call.key.upper()}({inside})")
    return clip(" and ".join(dict.fromkeys(shown)), 150)
