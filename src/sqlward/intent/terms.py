"""The names in an intent, resolved against a target: what is selected, grouped, aggregated, tested and sorted."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlward.catalog.model import Kind
from sqlward.errors import Code, Refusal
from sqlward.intent.fields import Field, matching
from sqlward.intent.filters import NULL_TESTS, Filter
from sqlward.intent.measures import Measure
from sqlward.intent.reading import invalid, plain, spellings_of
from sqlward.intent.request import FUNCTIONS, Aggregation, Intent, as_call
from sqlward.intent.targets import Target
from sqlward.intent.values import NUMBERS
from sqlward.tools.params import choices_hint, shown

FILTER_REQUIRED = Code("filter_required", 400, "The target cannot be searched without a filter.")

BUCKETS = spellings_of(
    year="yearly years",
    quarter="quarterly quarters",
    month="monthly months",
    week="weekly weeks",
    day="daily days date",
    hour="hourly hours",
    weekday="day_of_week dow",
    hour_of_day="",
)
_BUCKETED = re.compile(r"(.+?)\s*[:._ ]\s*(hour_of_day|day_of_week|[a-z]+)|(\w+)\s*\((.+)\)", re.IGNORECASE)
_UNORDERED = (Kind.BOOLEAN, Kind.UUID, Kind.JSON, Kind.ARRAY, Kind.BINARY)


class Dimension(NamedTuple):
    """A field, or the part of a date field that a bucket takes."""

    field: Field
    bucket: str | None = None

    @property
    def name(self) -> str:
        return f"{self.field.name}_{self.bucket}" if self.bucket else self.field.name


class Aggregate(NamedTuple):
    name: str
    func: str
    field: Field | None = None
    measure: Measure | None = None  # one that is more than a function of a field


Term = Dimension | Aggregate


@dataclass(slots=True)
class Terms:
    dimensions: list[Dimension] = field(default_factory=list)
    aggregates: list[Aggregate] = field(default_factory=list)  # if there are any, the dimensions are groups
    where: list[tuple[Dimension, Filter]] = field(default_factory=list)
    having: list[tuple[Aggregate, Filter]] = field(default_factory=list)
    order: list[tuple[Term, bool]] = field(default_factory=list)

    @property
    def results(self) -> list[Term]:
        """The columns of the answer."""
        return [*self.dimensions, *self.aggregates]


def resolve(intent: Intent, target: Target) -> Terms:
    terms = Terms()
    for aggregation in intent.aggregations:
        _include(terms, _aggregate(aggregation, target))
    shown_fields = [name for name in intent.fields if name != "*"]
    listed = [_include(terms, _term(name, target, terms)) for name in shown_fields]
    terms.dimensions = list(dict.fromkeys([_dimension(name, target) for name in intent.group_by]))
    if terms.dimensions and not terms.aggregates:
        terms.aggregates.append(Aggregate("count", "count"))
    dimensions = [term for term in listed if isinstance(term, Dimension)]
    if terms.aggregates:
        _group_by_fields(terms, dimensions)
    else:
        everything = map(Dimension, target.fields.values()) if "*" in intent.fields or not dimensions else ()
        terms.dimensions = list(dict.fromkeys([*filter(_is_single, everything), *dimensions]))
    for each in intent.filters:
        rows = each.op in NULL_TESTS and not target.find(each.field) and target.related_rows(each.field)
        term = Dimension(rows) if rows else _term(each.field, target, terms)
        if isinstance(term, Dimension):
            terms.where.append((term, each))
        else:
            terms.having.append((_of_groups(term, terms), each))
    for each in intent.having:
        term = _in_result(each.field, target, terms)
        if isinstance(term, Dimension):
            terms.where.append((term, each))
        else:
            terms.having.append((term, each))
    terms.order = [(_in_result(order.field, target, terms), order.descending) for order in intent.order_by]
    _check(terms, target)
    return terms


def find_dimension(name: str, target: Target) -> Dimension | None:
    if found := target.find(name):
        return Dimension(found)
    if match := _BUCKETED.fullmatch(name):
        found, word = target.find(match[1] or match[4].strip()), match[2] or match[3]
        if found and plain(word) in BUCKETS:
            return Dimension(found, BUCKETS[plain(word)])
        if found and ":" in name:
            raise invalid(f"There is no bucket {shown(word)}.", choices_hint(word, dict.fromkeys(BUCKETS.values())))
    return None


def _dimension(name: str, target: Target) -> Dimension:
    if found := find_dimension(name, target):
        return found
    raise target.unknown(name.partition(":")[0])


def _term(name: str, target: Target, terms: Terms) -> Term:
    """A field comes before an aggregate of the same name."""
    found = find_dimension(name, target) or _asked(name, terms) or _named_aggregate(name, target)
    return found or _dimension(name, target)


def _asked(name: str, terms: Terms) -> Aggregate | None:
    named = {aggregate.name: aggregate for aggregate in terms.aggregates}
    return named.get(matching(name.replace(".", "_"), named) or "")


def _in_result(name: str, target: Target, terms: Terms) -> Term:
    """An aggregate comes before a field of the same name, and a field stands for its one group or aggregate."""
    term = _asked(name, terms) or _term(name, target, terms)
    if isinstance(term, Aggregate):
        return _of_groups(term, terms)
    if not terms.aggregates or term in terms.dimensions:
        return term
    results = terms.results
    meant = [each for each in results if each.field == term.field and not term.bucket]
    if len(meant) != 1:
        raise invalid(f"{term.name} is not in the result.", choices_hint(name, [each.name for each in results]))
    return meant[0]


def _of_groups(aggregate: Aggregate, terms: Terms) -> Aggregate:
    if not terms.aggregates:
        raise invalid(f"{aggregate.name} is an aggregate, and nothing is grouped.", "Add group_by.")
    same = next((each for each in terms.aggregates if each[1:] == aggregate[1:]), aggregate)
    _include(terms, same)
    return same


def _include(terms: Terms, term: Term) -> Term:
    if isinstance(term, Aggregate) and term not in terms.aggregates:
        if any(each.name == term.name for each in terms.aggregates):
            raise invalid(f"Two aggregations are named {term.name}.", "Give one of them another alias.")
        terms.aggregates.append(term)
    return term


def _group_by_fields(terms: Terms, listed: list[Dimension]) -> None:
    """Beside aggregates, `fields` can only repeat what is in the result, or stand for a missing `group_by`."""
    used = [each.field for each in terms.dimensions] + [each.field for each in terms.aggregates]
    extra = [each for each in listed if each not in terms.dimensions and (each.bucket or each.field not in used)]
    if extra and terms.dimensions:
        raise invalid(f"{extra[0].name} is neither grouped nor aggregated.", "Add it to group_by, or leave it out.")
    terms.dimensions += dict.fromkeys(extra)


def _aggregate(aggregation: Aggregation, target: Target) -> Aggregate:
    func, name, alias = aggregation
    if func is None:
        assert name
        if (found := _named_aggregate(name, target)) is None:
            choices = [*target.measures, *dict.fromkeys(FUNCTIONS.values())]
            hint = f'Write it as {{"func": "sum", "field": "amount"}}. {choices_hint(name, choices)}'
            raise invalid(f"{shown(name)} is not an aggregation.", hint)
        return found._replace(name=alias) if alias else found
    if name is None:
        return Aggregate(alias or func, func)
    if not target.find(name) and (measure := matching(name, target.measures)):
        raise invalid(f"{measure} is an aggregate already.", f'Ask for it as {{"measure": "{measure}"}}.')
    counted = None if target.find(name) or not func.startswith("count") else target.related_rows(name)
    field = counted or target.field(name)
    return _checked(Aggregate(Aggregation(func, field.name, alias).name, "count" if counted else func, field))


def _named_aggregate(name: str, target: Target) -> Aggregate | None:
    if measure := target.measures.get(matching(name, target.measures) or ""):
        if measure.simple is None:
            return Aggregate(measure.name, "measure", measure=measure)
        func, column = measure.simple
        return Aggregate(measure.name, func, Field(column.name, column) if column else None)
    if plain(name) in ("count", "count*", "countall"):
        return Aggregate("count", "count")
    if call := as_call(name):
        return _aggregate(call, target)
    for gap in reversed(list(re.finditer("[_ ]", name[:20]))):
        prefix, rest = FUNCTIONS.get(plain(name[: gap.start()])), name[gap.end() :]
        for spelled in (rest, rest.replace("_", ".", 1)) if prefix else ():
            if target.find(spelled) or (prefix == "count" and target.related_rows(spelled)):
                return _aggregate(Aggregation(prefix, spelled), target)
    return None


def _checked(aggregate: Aggregate) -> Aggregate:
    assert aggregate.field
    func, column = aggregate.func, aggregate.field.column
    if column.mask:
        return aggregate  # the policy says what a mask allows
    if (func in ("sum", "avg") and column.kind not in (*NUMBERS, Kind.OTHER)) or (
        func in ("min", "max") and column.kind in _UNORDERED
    ):
        message = f"{aggregate.field.name} is of type {column.type}, which has no {func}."
        raise invalid(message, "Use count or count_distinct, or group by it.")
    return aggregate


def _is_single(dimension: Dimension) -> bool:
    return not any(relation.many for relation in dimension.field.path)


def _check(terms: Terms, target: Target) -> None:
    if not terms.aggregates:
        if not terms.dimensions:
            raise invalid(f"{target.name} has no field that you can list.", "Ask for aggregations.")
        for term in [*terms.dimensions, *[term for term, _ in terms.order]]:
            if isinstance(term, Dimension) and not _is_single(term):
                hint = f"Aggregate it, or make {term.field.path[-1].table.name} the target."
                raise invalid(f"A row of {target.name} can have several {term.name}.", hint)
    filtered = [dimension.field for dimension, each in terms.where if each.narrows]
    scanned = [step.table for term in terms.results if term.field for step in term.field.path if step.many]
    reaches_one = any(target.targets.of(table).config.require_filter for table in scanned)
    if required := target.config.require_filter or reaches_one:
        wanted = [] if required is True else [field for field in map(target.find, required) if field]
        if not (filtered if required is True else set(wanted) & set(filtered)):
            names = ", ".join(field.name for field in wanted or target.fields.values())
            message, details = f"{target.name} needs a filter.", {"suggestion": "add_more_filters"}
            raise Refusal(FILTER_REQUIRED, message, f"Add one on any of: {names}.", details=details)
