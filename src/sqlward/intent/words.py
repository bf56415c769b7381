"""How an intent was read, in words that a person can check."""

from datetime import datetime

from sqlward.intent.compiler import Compiled
from sqlward.intent.filters import LISTS, NULL_TESTS, RANGES, Filter
from sqlward.intent.periods import Span
from sqlward.intent.terms import Aggregate, Term
from sqlward.results.text import clip

_FUNCTIONS = {
    "count": "number of",
    "count_distinct": "number of different",
    "sum": "total",
    "avg": "average",
    "min": "lowest",
    "max": "highest",
    "group_concat": "list of",
}
_OPS = {
    "=": "is",
    "!=": "is not",
    "<": "is below",
    "<=": "is at most",
    ">": "is above",
    ">=": "is at least",
    "in": "is one of",
    "not_in": "is none of",
    "between": "is between",
    "not_between": "is not between",
    "is_null": "is empty",
    "is_not_null": "is not empty",
    "not_contains": "does not contain",
}
_LONGEST_LIST = 120


def in_words(compiled: Compiled, target: str, limit: int | None) -> str:
    terms = compiled.terms
    if terms.aggregates:
        text = f"{', '.join(map(_term, terms.aggregates))} in {target}"
        text += f", by {' and '.join(map(_term, terms.dimensions))}" if terms.dimensions else ""
    else:
        text = f"rows of {target}"
    tests: list[tuple[Term, Filter]] = [*terms.where, *terms.having]
    if tests:
        text += f", where {' and '.join(f'{_term(term)} {_test(by, compiled)}' for term, by in tests)}"
    if terms.order:
        ways = [f"{_term(term)} ({'descending' if descending else 'ascending'})" for term, descending in terms.order]
        text += f", sorted by {', '.join(ways)}"
    return f"{text[0].upper()}{text[1:]}{f', first {limit}' if limit else ''}."


def span_in_words(span: Span) -> str:
    ends = dict.fromkeys(_moment(end, span.is_whole_days) for end in (span.first, span.last))
    return " to ".join(ends)


def _moment(moment: datetime, as_day: bool) -> str:
    return moment.date().isoformat() if as_day else moment.isoformat(" ", "seconds")


def _term(term: Term) -> str:
    if isinstance(term, Aggregate):
        return term.name if term.measure else f"{_FUNCTIONS[term.func]} {term.field.name if term.field else 'rows'}"
    return f"{term.bucket.replace('_', ' ')} of {term.field.name}" if term.bucket else term.field.name


def _test(filter: Filter, compiled: Compiled) -> str:
    verb = _OPS.get(filter.op, filter.op.replace("_", " "))
    if filter.op in NULL_TESTS:
        return verb
    values = [
        f"{str(value).replace('_', ' ')} ({span_in_words(span)})"
        if (span := compiled.periods.get(str(value)))
        else value
        for value in filter.values
    ]
    listed = (" and " if filter.op in RANGES else ", ").join(map(str, values))
    return f"{verb} {clip(listed, _LONGEST_LIST) if filter.op in LISTS else listed}"
