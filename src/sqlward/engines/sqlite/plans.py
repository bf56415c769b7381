"""Turns the lines of EXPLAIN QUERY PLAN into steps. They hold no figures, so those are estimated here."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf, prod, sqrt
from time import monotonic
from typing import Any
from weakref import WeakKeyDictionary

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError

from sqlward.catalog.model import Table, TableKey
from sqlward.engines.base import PlanStep
from sqlward.engines.sqlite import insight
from sqlward.engines.sqlite.catalog import SCHEMA, fold
from sqlward.engines.sqlite.connection import Connection
from sqlward.sql.selects import conjuncts, own_nodes, rows_needed, takes_all_rows
from sqlward.stages import Approved

_ACCESS = re.compile(r"(SCAN|SEARCH) (?:TABLE )?(.+?)(?: AS .+?)?(?: USING (.*)| VIRTUAL TABLE .*| LEFT-JOIN)?")
_INDEX = re.compile(r"(?:COVERING )?INDEX (.+?)(?: \(.*| LEFT-JOIN)?")
_TERM = re.compile(r"(?:\(| AND )([^()]+?)([=<>])\?")
_DERIVED = re.compile(r"(MATERIALIZE|CO-ROUTINE) (.+)")
# These go on with a name; the other lines of a plan are fixed phrases, some with a number.
_NAMING = re.compile(r"BLOOM FILTER|RIGHT-JOIN|USING (?:INDEX|ROWID SEARCH)")
_SORTS = re.compile(r"USE TEMP B-TREE FOR (ORDER|GROUP) BY")
_SMALL_JOIN = 1e6  # pairs of rows, below which no sample is worth taking
_ROWS_IN_RANGE = 25
_FIGURE_SECONDS = 2  # taking one costs several times as much as the rest of a plan

_figures: WeakKeyDictionary[Connection, tuple[float, dict[object, float]]] = WeakKeyDictionary()


class _Text:
    """What the statement and its views say, which the plan leaves out. A plan names each source by its alias."""

    def __init__(self, statement: Approved) -> None:
        found = (statement.catalog.tables.get(TableKey(SCHEMA, name)) for name in statement.names)
        self.tables = {fold(table.name): table for table in found if table}
        self.names: dict[str, list[str]] = defaultdict(list)  # what each alias stands for
        self.selects: dict[str, exp.Expr] = {}  # of views, CTEs and subqueries
        self.partners: dict[str, set[str]] = defaultdict(set)  # columns that joins make equal
        self.tested: dict[str, bool] = {}  # columns that filters test, and whether for equality
        self.extremes: set[str] = set()  # columns in min() or max()
        self.has_filter = False
        views = {name: table.definition or "" for name, table in self.tables.items() if table.kind == "view"}
        for name, sql in {"": statement.sql, **views}.items():
            with suppress(SqlglotError):
                self.selects[name] = tree = parse_one(re.sub(r"\?\d+", "NULL", sql), read="sqlite")
                for node in tree.walk():
                    self._note(node)

    def table(self, alias: str) -> Table | None:
        """The largest, where an alias stands for several."""
        found = [self.tables[name] for name in self.names.get(alias, [alias]) if name in self.tables]
        return max(found, key=lambda table: table.row_estimate or 0, default=None)

    def _note(self, node: exp.Expr) -> None:
        if isinstance(node, exp.Table):
            self.names[fold(node.alias_or_name)].append(fold(node.name))
        elif isinstance(node, exp.CTE | exp.Subquery) and node.alias:
            self.selects[fold(node.alias)] = node.this
        elif isinstance(node, exp.Min | exp.Max) and isinstance(node.this, exp.Column):
            self.extremes.add(fold(node.this.name))
        elif isinstance(node, exp.Where):
            self.has_filter = True
            self._note_tests(node)
        elif isinstance(node, exp.Join):
            self._note_tests(node.args.get("on"))
            for name in node.args.get("using") or ():
                self.partners[fold(name.name)].add(fold(name.name))

    def _note_tests(self, clause: exp.Expr | None) -> None:
        for test in conjuncts(clause):
            columns = {(c.table, fold(c.name)): c for c in own_nodes(test) if isinstance(c, exp.Column)}
            names = [name for _, name in columns]
            if len(names) == 1 and not test.find(exp.Select):
                is_narrow = isinstance(test, exp.EQ | exp.In | exp.Like | exp.Between)
                self.tested[names[0]] = is_narrow or self.tested.get(names[0], False)
            elif len(names) == 2 and isinstance(test, exp.EQ):
                self.partners[names[0]].add(names[1])
                self.partners[names[1]].add(names[0])


class _Reader:
    def __init__(self, statement: Approved, lines: Sequence[Sequence[Any]], connection: Connection) -> None:
        self._text = _Text(statement)
        self._count = partial(_recent, connection, insight.count)
        self._distinct = partial(_recent, connection, insight.distinct_values)
        self._unread: dict[str, PlanStep] = {}  # subqueries, until the line that reads them
        self._made: dict[str, float] = {}  # their rows
        self._below = defaultdict(list)
        for number, parent, _, detail in lines:
            self._below[parent].append((number, detail))

    def level(self, number: int, operation: str) -> PlanStep:
        """One query: its loops in the order of their nesting, and whatever stands beside them."""
        lines = self._below[number]
        is_join = sum(bool(_ACCESS.fullmatch(detail)) for _, detail in lines) > 1
        loops: list[PlanStep] = []
        others: list[PlanStep] = []
        own = []
        for line, detail in lines:
            if derived := _DERIVED.fullmatch(detail):
                own.append(name := fold(derived[2]))
                self._unread[name] = self._derived(line, derived[1], name)
                self._made[name] = self._unread[name].rows or 1
            elif access := _ACCESS.fullmatch(detail):
                loops += self._access(access, is_join, is_inner=bool(loops), beside=others)
            elif detail == "MULTI-INDEX OR":
                loops.append(self.level(line, detail))
            else:
                phrase = _NAMING.match(detail)
                step = self.level(line, phrase[0] if phrase else detail.rstrip("0123456789 "))
                if detail.startswith("CORRELATED"):
                    step = replace(step, correlated=True)
                elif "SUBQUERY" in detail and not detail.startswith("LEFT-MOST"):
                    step = replace(step, flow="keeps", rows=1)
                others.append(step)
        others += [self._unread.pop(name) for name in own if name in self._unread]
        repeated = tuple(step for step in others if step.correlated)
        if len(loops) == 1:
            loops = [replace(loops[0], children=loops[0].children + repeated)]
        elif loops or repeated:
            loops = [
                PlanStep("LOOPS", rows=prod(s.rows or 1 for s in loops), children=(*loops, *repeated), flow="loops")
            ]
        children = (*loops, *(step for step in others if not step.correlated))
        waits = any(_SORTS.match(detail) for _, detail in lines) or operation.startswith(
            ("UNION USING", "EXCEPT", "INTERS")
        )
        rows = max((step.rows or 1 for step in children), default=1)
        return PlanStep(operation, rows=rows, children=children, flow="waits" if waits else "streams")

    def _derived(self, line: int, operation: str, name: str) -> PlanStep:
        step = self.level(line, "SUBQUERY")
        rows = step.rows or 1
        if (select := self._text.selects.get(name)) is None:  # it has no name by which to find it in the text
            return PlanStep(operation, rows=1, children=(step,), flow="keeps")
        if takes_all_rows(select) and not select.find(exp.Window):
            group = select.args.get("group")
            rows = self._groups(group.expressions if group else [], select, rows)
            step = replace(step, flow="waits")
        elif select.args.get("distinct"):
            rows = self._groups(select.expressions, select, rows)
            step = replace(step, flow="waits")
        if (needed := rows_needed(select)) < inf:
            step = PlanStep("LIMIT", rows=(rows := min(rows, needed)), children=(step,), flow="limits")
        return PlanStep(
            operation, rows=rows, children=(step,), flow="keeps" if operation == "MATERIALIZE" else "streams"
        )

    def _groups(self, keys: list[exp.Expr], select: exp.Expr, rows: float) -> float:
        """How many combinations of these there are among the rows. Where no sample tells, few are assumed."""
        groups = 1.0
        for key in keys:
            if key.is_int and 0 < int(key.name) <= len(select.expressions):
                key = select.expressions[int(key.name) - 1]
            column = fold(key.unalias().name) if type(key.unalias()) is exp.Column else ""
            holders = [table for table in self._text.tables.values() if _has(table, column)]
            groups *= min((self._distinct(t, column, self._count(t)) for t in holders), default=_ROWS_IN_RANGE)
        return min(groups, sqrt(rows) if self._text.has_filter else rows)

    def _access(
        self, access: re.Match[str], is_join: bool, is_inner: bool, beside: list[PlanStep]
    ) -> Iterator[PlanStep]:
        operation, alias, using = access.groups("")
        text, alias = self._text, fold(alias.removeprefix("main."))
        terms = [(fold(column), sign) for column, sign in _TERM.findall(using)]
        # A subquery that stands in for a table has that table's name, and is not a scan of it.
        if name := next((name for name in (alias, *text.names.get(alias, ())) if name in self._made), None):
            rows = 1 if terms else self._made[name]
            if alias in text.tables:
                del self._made[name]
            made = self._unread.pop(name, None)
            if made and terms:
                beside.append(replace(made, flow="keeps", rows=1))
            yield PlanStep(operation, rows=rows, children=(made,) if made and not terms else (), flow="streams")
            return
        table = text.table(alias)
        if table is None or table.kind != "table":
            yield PlanStep(operation, table.key if table else None, rows=1)
            return
        size, named = self._count(table), _INDEX.fullmatch(using)
        index = named[1] if named else None
        scan = PlanStep(operation, table.key, index, True, size, filtered=text.has_filter)
        if terms:
            rows = self._found(table, terms, is_inner)
            if using.startswith("AUTOMATIC"):
                beside.append(
                    PlanStep("AUTOMATIC INDEX", rows=1, children=(replace(scan, operation="SCAN"),), flow="keeps")
                )
                yield PlanStep(operation, rows=rows, flow="joins")
            else:
                yield PlanStep(operation, table.key, index, rows=rows)
        elif operation == "SEARCH" and self._is_an_end(table, index):
            yield PlanStep(operation, table.key, index, rows=1)
        else:
            tests = [text.tested[name] for column in table.columns if (name := fold(column.name)) in text.tested]
            yield replace(scan, rows=sqrt(size) if any(tests) else size / 10) if is_join and tests else scan

    def _is_an_end(self, table: Table, index: str | None) -> bool:
        """SQLite calls every min() or max() a search, though only one in an index's order reads a single row."""
        order = next((found.columns for found in table.indexes if found.name == index), None)
        keys = order[:1] if order else (*table.pseudo_columns, *table.primary_key[:1])
        return not self._text.extremes.isdisjoint(map(fold, keys))

    def _found(self, table: Table, terms: list[tuple[str, str]], is_inner: bool) -> float:
        """The rows that one search gives."""
        size, text = self._count(table), self._text
        equal = {column for column, sign in terms if sign == "="}
        if not equal:
            is_open = (
                len(terms) == 1 and is_inner and terms[0][0] not in text.tested and not text.tested.keys() & _key(table)
            )
            return size / 4 if is_open else min(size, _ROWS_IN_RANGE)
        keys = [{"rowid"}, *({*map(fold, index.columns)} for index in table.indexes if index.unique)]
        if not is_inner or any(key <= equal for key in keys) or not equal <= text.partners.keys():
            return 1
        for column in equal:
            holders = [(table, column)]
            holders += [(t, p) for p in text.partners[column] for t in text.tables.values() if _has(t, p)]
            if size * max(self._count(other) for other, _ in holders) < _SMALL_JOIN or not _has(table, column):
                return 1
            size /= max(self._distinct(other, name, self._count(other)) for other, name in holders)
        return max(size, 1)


def read_plan(statement: Approved, lines: Sequence[Sequence[Any]], connection: Connection) -> PlanStep:
    return _Reader(statement, lines, connection).level(0, "QUERY PLAN")


def _recent(connection: Connection, measure: Callable[..., float], table: Table, *about: object) -> float:
    until, figures = _figures.get(connection, (0, {}))
    if monotonic() > until:
        _figures[connection] = _, figures = monotonic() + _FIGURE_SECONDS, {}
    if (key := (table.name, *about)) not in figures:
        figures[key] = measure(connection, table, *about)
    return figures[key]


def _key(table: Table) -> set[str]:
    return {*map(fold, table.primary_key)}


def _has(table: Table, column: str) -> bool:
    return table.kind == "table" and any(fold(own.name) == column for own in table.columns)
