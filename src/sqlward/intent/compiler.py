"""An intent as one statement with bound values. Nothing here reads a database or a clock."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlward.catalog.model import Column, Kind
from sqlward.intent.conditions import Conditions, Operand
from sqlward.intent.fields import Field, Path, row_key
from sqlward.intent.idioms import NUMBERED_BUCKETS, idioms_of
from sqlward.intent.joins import Joins
from sqlward.intent.measures import exact_sum
from sqlward.intent.paging import Page, SortKey, after_last_row, is_resumable
from sqlward.intent.periods import Clock, Span
from sqlward.intent.reading import invalid
from sqlward.intent.request import Intent
from sqlward.intent.targets import Target
from sqlward.intent.terms import Aggregate, Dimension, Terms, resolve
from sqlward.intent.values import MOMENTS

_IGNORE_REPEATS = ("min", "max", "count_distinct")
_SCALE = re.compile(r"\(\s*\d+\s*(?:,\s*(\d+)\s*)?\)")
_UNSORTABLE = (Kind.JSON, Kind.ARRAY, Kind.BINARY)
_ROWS_QUICK_TO_SORT = 100_000


class Compiled(NamedTuple):
    sql: str
    values: dict[str, Any]
    terms: Terms
    keys: Sequence[SortKey]  # where a row's values say where the next page starts; some follow the result's columns
    is_ordered: bool  # so that pages cannot overlap
    periods: dict[str, Span]
    counted_once: Sequence[Aggregate]


def compile_intent(intent: Intent, target: Target, clock: Clock, page: Page) -> Compiled:
    """The statement gives one row more than the page holds, if there is one. Anything wrong is a `Refusal`."""
    return _Compiler(resolve(intent, target), target, clock).compile(page)


class _Compiler:
    def __init__(self, terms: Terms, target: Target, clock: Clock) -> None:
        self.terms = terms
        self.table = target.table
        self.dialect = target.targets.dialect
        self.idioms = idioms_of(self.dialect)
        self.conditions = Conditions(self.dialect, clock)
        self.joins = Joins(target.table, self.dialect)

    def compile(self, page: Page) -> Compiled:
        terms = self.terms
        for term in (*terms.results, *[term for term, _ in terms.order]):
            if term.field:
                self.joins.join(term.field.path)
        where = self.where()
        return self.groups(where, page) if terms.aggregates else self.rows(where, page)

    def where(self) -> list[str]:
        """Filters on one related table hold for one and the same of its rows."""
        tests: list[str] = []
        related: dict[Path, list[tuple[Path, str, bool]]] = defaultdict(list)
        for dimension, each in self.terms.where:
            operand = self.operand(dimension.field)
            if dimension.bucket:
                label = self.dimension(dimension)
                is_number = dimension.bucket in NUMBERED_BUCKETS
                number = Operand(label, Column(dimension.name, "integer", Kind.INTEGER), stored=False)
                operand = number if is_number else operand._replace(bucket=dimension.bucket)
            test = self.conditions.test(operand, each)
            if start := self.joins.reach(dimension.field.path):
                takes_null = each.op == "is_null" or (each.op == "in" and None in each.values)
                related[start].append((dimension.field.path, test, takes_null))
            else:
                tests.append(test)
        for start, found in related.items():
            paths, inner, take_null = zip(*found, strict=True)
            test = self.joins.exists(start, paths, inner)
            tests.append(f"({test} OR NOT {self.joins.exists(start, (), ())})" if all(take_null) else test)
        return tests

    def rows(self, where: list[str], page: Page) -> Compiled:
        terms, table = self.terms, self.table
        values = [self.dimension(each) if each.bucket else self.joins.column(each.field) for each in terms.dimensions]
        outputs = [self.output(sql, each.name) for sql, each in zip(values, terms.dimensions, strict=True)]
        order = {term: descending for term, descending in terms.order if isinstance(term, Dimension)}
        unique = [Dimension(Field(name, column)) for name in row_key(table) if (column := table.column(name))]
        has_key = bool(unique) and all(_is_sortable(each.field.column) for each in unique)
        is_ordered = has_key or bool(order) or self.is_small()
        last_way = has_key and list(order.values())[-1:] == [True]  # an index can be read backwards only as a whole
        for each in (unique if has_key else terms.dimensions) if is_ordered else ():
            if _is_sortable(each.field.column):
                order.setdefault(each, last_way)
        keys = []
        for each, descending in order.items():
            sql = self.sort_value(each)
            is_nullable = bool(each.field.path) or (each.field.column.nullable and each not in unique)
            values += [] if sql in values else [sql]
            keys.append(SortKey(sql, each.field.column, descending, is_nullable, values.index(sql)))
        sorting = [self.sorted(key.sql, key.descending, key.nullable and f"{key.sql} IS NULL") for key in keys]
        if has_key and all(not each.bucket and is_resumable(each.field.column, self.idioms) for each in order):
            outputs += [self.output(sql, f"_key{at}") for at, sql in enumerate(values[len(outputs) :])]
        else:
            keys = []
        if page.after and len(page.after) == len(keys):
            where, page = [*where, after_last_row(keys, page.after, self.conditions, self.idioms)], Page(page.rows)
        sql = _select(outputs, self.joins.source(), where) + self.ending(sorting, page)
        return Compiled(sql, self.conditions.values, terms, keys, is_ordered, self.conditions.periods, ())

    def groups(self, where: list[str], page: Page) -> Compiled:
        terms, source = self.terms, self.joins.source()
        groups = [self.dimension(each) for each in terms.dimensions]
        arguments = [self.argument(each) for each in terms.aggregates]
        repeated = [
            each for each in terms.aggregates if each.func not in _IGNORE_REPEATS and self.joins.repeats(_path(each))
        ]
        if repeated:
            source = f"({_select(self.once_each(groups, arguments, repeated), source, where)}) AS t"
            groups = [f"t.g{at}" for at in range(len(groups))]
            arguments, where = [f"t.a{at}" for at in range(len(arguments))], []
        totals = {each: self.aggregate(each, sql) for each, sql in zip(terms.aggregates, arguments, strict=True)}
        results = list(zip(terms.results, [*groups, *totals.values()], strict=True))
        sql = _select([self.output(value, term.name) for term, value in results], source, where)
        sql += _clause("GROUP BY", ", ", [str(at + 1) for at in range(len(groups))])
        having = [self.conditions.test(Operand(totals[term], _result(term), False), by) for term, by in terms.having]
        sql += _clause("HAVING", " AND ", having)
        order = dict(terms.order)
        for each in terms.dimensions:
            if _is_sortable(each.field.column):
                order.setdefault(each, False)
        places = {term: (str(at + 1), value) for at, (term, value) in enumerate(results)}
        sorting = []
        for term, descending in order.items():
            place, value = places[term]
            is_null = f"{value} IS NULL" if isinstance(term, Aggregate) else f"count({value}) = 0"
            is_masked = bool(term.field and term.field.column.mask)
            sorting.append(self.sorted(place, descending, not is_masked and is_null))
        sql += self.ending(sorting if groups else [], page)
        return Compiled(sql, self.conditions.values, terms, (), True, self.conditions.periods, repeated)

    def once_each(self, groups: list[str], arguments: list[str], repeated: list[Aggregate]) -> list[str]:
        """The joined rows, in which a table's row gives its values only the first time that it comes in a group."""
        outputs = [f"{sql} AS g{at}" for at, sql in enumerate(groups)]
        for at, (aggregate, sql) in enumerate(zip(self.terms.aggregates, arguments, strict=True)):
            if aggregate.measure:
                message = f"The measure {aggregate.name} cannot be combined with related rows that come repeatedly."
                raise invalid(message, "Ask for it in a request of its own; filters on related fields are fine.")
            sql = "1" if sql == "*" else sql
            if aggregate in repeated:
                partition = ", ".join([*groups, *self.joins.key(_path(aggregate))])
                sql = f"CASE WHEN row_number() OVER (PARTITION BY {partition}) = 1 THEN {sql} END"
            outputs.append(f"{sql} AS a{at}")
        return outputs

    def operand(self, field: Field) -> Operand:
        return Operand(self.joins.column(field), field.column)

    def dimension(self, dimension: Dimension) -> str:
        column, bucket = dimension.field.column, dimension.bucket
        if bucket is None:
            return self.comparable(dimension.field)
        if not self.conditions.may_hold_dates(column) or (column.kind is Kind.DATE and bucket.startswith("hour")):
            raise invalid(f"{column.name} is of type {column.type}, which has no {bucket}.", "Use the field as it is.")
        if bucket not in self.idioms.buckets:
            raise invalid(f"Dates cannot be grouped by {bucket} on {self.dialect.title}.", "Use the field as it is.")
        moment = self.conditions.moment(self.operand(dimension.field))
        if column.kind is Kind.TIMESTAMPTZ:
            moment = self.idioms.in_session_zone.format(moment)
        return self.idioms.buckets[bucket].format(moment)

    def comparable(self, field: Field) -> str:
        """One spelling for each value."""
        operand = self.operand(field)
        if not self.idioms.loose or field.column.kind not in MOMENTS or field.column.mask:
            return operand.sql
        moment = self.conditions.moment(operand)
        return f"substr({moment}, 1, 10)" if field.column.kind is Kind.DATE else f"replace({moment}, 'T', ' ')"

    def sort_value(self, dimension: Dimension) -> str:
        field = dimension.field
        if not dimension.bucket and not field.path:
            name, table = field.column.name, self.table
            is_indexed = table.kind == "view" or any(name in index.columns for index in table.indexes)
            if name in row_key(table) or (is_indexed and not self.is_small()):
                return self.joins.column(field)
        return self.dimension(dimension)

    def is_small(self) -> bool:
        return self.table.row_estimate is not None and self.table.row_estimate <= _ROWS_QUICK_TO_SORT

    def argument(self, aggregate: Aggregate) -> str:
        if aggregate.field is None:
            return "*"
        return self.joins.column(aggregate.field) if aggregate.func == "count" else self.comparable(aggregate.field)

    def aggregate(self, aggregate: Aggregate, value: str) -> str:
        func, idioms = aggregate.func, self.idioms
        if aggregate.measure:
            return aggregate.measure.sql
        if func == "count_distinct":
            return f"count(DISTINCT {value})"
        if func == "group_concat":
            return idioms.group_concat.format(value, text=idioms.as_text.format(value))
        if aggregate.field is None or func not in ("sum", "avg"):
            return f"{func}({value})"
        column, total = aggregate.field.column, f"sum({value})"
        if idioms.loose and column.kind in (Kind.DECIMAL, Kind.FLOAT):
            declared = _SCALE.search(column.type) if column.kind is Kind.DECIMAL else None
            scale = min(int(declared[1] or 0), 9) if declared else 4
            total = exact_sum(value, scale) if scale else total
        if func == "sum":
            return total
        return f"avg({value})" if column.kind in (Kind.OTHER, Kind.FLOAT) else idioms.average.format(value, sum=total)

    def output(self, sql: str, name: str) -> str:
        return f"{sql} AS {self.dialect.quoted(name)}"

    def sorted(self, sql: str, descending: bool, is_null: str | bool) -> str:
        """NULL comes last either way, so that the top rows are real ones."""
        term = f"{sql} DESC" if descending else sql
        if self.idioms.nulls_last:
            return f"{term} NULLS LAST" if is_null else term
        return f"{is_null}, {term}" if is_null and not descending else term

    def ending(self, sorting: list[str], page: Page) -> str:
        limit = page.rows + 1
        window = self.idioms.page.format(limit=limit, offset=page.offset) if page.offset else f"LIMIT {limit}"
        return f"{_clause('ORDER BY', ', ', sorting)} {window}"


def _select(outputs: list[str], source: str, where: list[str]) -> str:
    return f"SELECT {', '.join(outputs)} FROM {source}{_clause('WHERE', ' AND ', where)}"


def _clause(keyword: str, separator: str, parts: list[str]) -> str:
    return f" {keyword} {separator.join(parts)}" if parts else ""


def _path(aggregate: Aggregate) -> Path:
    return aggregate.field.path if aggregate.field else ()


def _is_sortable(column: Column) -> bool:
    return column.groupable and not column.mask and column.kind not in _UNSORTABLE


def _result(aggregate: Aggregate) -> Column:
    if aggregate.field and aggregate.func in ("min", "max"):
        return aggregate.field.column
    if aggregate.func == "group_concat":
        return Column(aggregate.name, "text", Kind.TEXT)
    return Column(aggregate.name, "number", Kind.DECIMAL)
