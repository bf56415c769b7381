"""A plan from the rows of the classic EXPLAIN, the one form that every version of both servers has."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from math import prod
from typing import Any

from sqlward.catalog.model import Table
from sqlward.engines.base import Flow, PlanStep
from sqlward.results.model import Rows
from sqlward.sql.dialect import Dialect
from sqlward.sql.lexer import at, lex
from sqlward.stages import Approved

Line = Mapping[str, Any]

_OPERATIONS = {
    "ALL": "Table scan",
    "index": "Index scan",
    "range": "Index range scan",
    "index_merge": "Index merge",
    "fulltext": "Full-text search",
}
_OTHER_BLOCK = re.compile(r"<(?:derived|subquery)(\d+)>")
_EQUALITY_PERCENT = 10.01  # what the planner guesses of an equality; any other condition keeps more


def read_plan(explained: Rows, statement: Approved, dialect: Dialect) -> PlanStep:
    names = [column.name.lower() for column in explained.columns]
    lines = [dict(zip(names, row, strict=True)) for row in explained.rows]
    return _Reader([line for line in lines if line["id"]], _by_alias(statement, dialect), dialect).whole()


def _by_alias(statement: Approved, dialect: Dialect) -> dict[str, list[Table]]:
    """EXPLAIN names a table by its alias, which may stand in a view."""
    named = defaultdict(list)
    for key, table in statement.catalog.tables.items():
        if key.name in statement.names and not table.system:
            named[dialect.fold(key.name)].append(table)
    found: dict[str, list[Table]] = defaultdict(list)
    for sql in filter(None, [statement.sql, *[table.definition for all_ in named.values() for table in all_]]):
        lexemes = lex(sql, dialect)
        for index, lexeme in enumerate(lexemes):
            if lexeme.name in named and at(lexemes, index + 1).word != ".":
                alias = at(lexemes, index + 1 + (at(lexemes, index + 1).word == "as"))
                schema = at(lexemes, index - 2).name if at(lexemes, index - 1).word == "." else None
                tables = [
                    t for t in named[lexeme.name] if t.kind != "view" and schema in (None, dialect.fold(t.schema))
                ]
                for name in (lexeme.name, alias.name):
                    found[name] += tables
    return found


class _Reader:
    def __init__(self, lines: list[Line], tables: Mapping[str, list[Table]], dialect: Dialect) -> None:
        self._tables = tables
        self._dialect = dialect
        self._blocks: dict[int, list[Line]] = defaultdict(list)  # one for each SELECT
        for line in lines:
            if line["select_type"] != "UNION RESULT":
                self._blocks[int(line["id"])].append(line)
        self._read: set[int] = set()
        self._held = {int(found[1]) for line in lines if (found := _OTHER_BLOCK.fullmatch(line["table"] or ""))}
        self._branches: dict[int, list[int]] = defaultdict(list)
        self._subqueries: dict[int, list[int]] = defaultdict(list)
        for number in sorted(self._blocks)[1:]:
            if number not in self._held:
                is_branch = self._kind(number).endswith(("UNION", "EXCEPT", "INTERSECT"))
                (self._branches if is_branch else self._subqueries)[self._owner(number, is_branch)].append(number)

    def whole(self) -> PlanStep:
        return self._query(min(self._blocks)) if self._blocks else PlanStep("Result")

    def _kind(self, number: int) -> str:
        return str(self._blocks[number][0]["select_type"])

    def _owner(self, number: int, is_branch: bool) -> int:
        """The plan does not say where a block stands, so the costlier place is assumed."""
        earlier = [other for other in sorted(self._blocks) if other < number]
        if is_branch:
            return max([earlier[0], *[other for other in earlier if other in self._held]])
        outer = [other for other in earlier if "SUBQUERY" not in self._kind(other)] or earlier
        return max(outer, key=lambda other: prod(_kept(line) or 1 for line in self._blocks[other]))

    def _query(self, number: int) -> PlanStep:
        self._read.add(number)
        branches = [self._block(one) for one in (number, *self._branches[number])]
        return PlanStep("Append", children=tuple(branches)) if len(branches) > 1 else branches[0]

    def _block(self, number: int) -> PlanStep:
        first, *rest = lines = self._blocks[number]
        step = self._access(first)
        for line in rest:
            extra = line["extra"] or ""
            is_hashed = "BNLH" in extra or (
                "hash join" in extra and float(line["filtered"] or 100) <= _EQUALITY_PERCENT
            )
            children = (step, self._access(line))
            step = PlanStep(
                "Hash join" if is_hashed else "Nested loop", children=children, flow="joins" if is_hashed else "loops"
            )
        inner = [
            replace(self._query(other), correlated=True)
            if self._kind(other).startswith(("DEPENDENT", "UNCACHEABLE"))
            else PlanStep("Subquery", rows=1, children=(self._query(other),), flow="keeps")
            for other in self._subqueries[number]
        ]
        if inner:
            step = PlanStep("Filter", children=(step, *inner))
        if any(re.search("Using (filesort|temporary)", line["extra"] or "") for line in lines):
            step = PlanStep("Sort", children=(step,), flow="waits")
        return step

    def _access(self, line: Line) -> PlanStep:
        alias, kind = line["table"] or "", (line["type"] or "").removeprefix("hash_")
        if (found := _OTHER_BLOCK.fullmatch(alias)) and (number := int(found[1])) in self._blocks:
            # A CTE is read once, however often it is named, and may name itself.
            children = () if number in self._read else (self._query(number),)
            flow: Flow = "streams" if self._kind(number).startswith(("LATERAL", "DEPENDENT")) else "keeps"
            return PlanStep("Materialize", rows=_kept(line), children=children, flow=flow)
        if not kind:
            return PlanStep("Result", rows=1)
        index = None if kind == "ALL" else (line["key"] or "").rpartition(":")[2].partition("|")[0] or None
        candidates = self._tables.get(self._dialect.fold(alias), ())
        fitting = [table for table in candidates if any(other.name == index for other in table.indexes)] or candidates
        table = min(fitting, key=lambda table: _misfit(table, line), default=None)
        return PlanStep(
            _OPERATIONS.get(kind, "Index lookup"),
            table=table.key if table else None,
            index=index,
            full_scan=kind in ("ALL", "index"),
            rows=_kept(line),
            filtered="Using where" in (line["extra"] or ""),
        )


def _rows(line: Line) -> float | None:
    return float(line["rows"].split()[0]) if line["rows"] else None  # MariaDB may add a filter's share


def _kept(line: Line) -> float | None:
    rows = _rows(line)
    if rows is not None and "FirstMatch" in (line["extra"] or "") and line["type"] not in ("ALL", "index"):
        return 1
    return None if rows is None else rows * float(line["filtered"] or 100) / 100


def _misfit(table: Table, line: Line) -> float:
    """For tables that share an alias."""
    return abs((table.row_estimate or 0) - (_rows(line) or 0))
