"""`not_in_null`: NOT IN is never true over a list that holds a NULL."""

from collections.abc import Iterator

from sqlglot import exp

from sqlward.advice.notes.model import Case, Doubt, certain
from sqlward.advice.reading import Excerpt, Reading, bare
from sqlward.results.model import Note
from sqlward.sql.lexer import at, closing
from sqlward.sql.lineage import Query

_CODE = "not_in_null"


def doubts(reading: Reading) -> Iterator[Doubt]:
    for test in reading.lineage.tree.find_all(exp.In):
        holder = test.parent
        while isinstance(holder, exp.Paren):
            holder = holder.parent
        if not (isinstance(holder, exp.Not) or test.args.get("negate")):
            continue
        if any(isinstance(item, exp.Null) for item in test.expressions):
            yield certain(_CODE, "The list after NOT IN holds a NULL, so the test is never true. Remove the NULL.")
        elif (subquery := test.args.get("query")) and (doubt := _doubt(test, subquery, reading)):
            yield doubt


def _doubt(test: exp.In, subquery: exp.Expr, reading: Reading) -> Doubt | None:
    inside = {id(select) for select in subquery.find_all(exp.Select)}
    queries = [query for query in reading.lineage.queries if id(query.node) in inside]
    branches = [query for query in queries if reading.query_of(query.node) is reading.query_of(test)]
    if (
        not branches
        or any(len(q.outputs) != 1 for q in branches)
        or not any(_may_be_null(q, reading) for q in branches)
    ):
        return None
    if not (starts := [span[0] - 1 for query in branches if (span := reading.clauses(query).get("select"))]):
        return None
    opening = min(starts) - 1
    while opening > 0 and (at(reading.lexemes, opening - 1).word, reading.lexemes[opening].word) != ("in", "("):
        opening -= 1
    text = reading.excerpt((opening, closing(reading.lexemes, opening) + 1))
    ctes = reading.ctes()
    look_up: Excerpt = [*ctes, ", " if ctes else "WITH ", "sqlward_list (v) AS ", *text]
    look_up.append(" SELECT 1 FROM sqlward_list WHERE v IS NULL LIMIT 1")
    if any(reading.outer_columns(query) for query in branches):
        outer = reading.query_of(test)
        if not (outer and isinstance(test.this, exp.Column) and "from" in reading.clauses(outer)):
            return None
        value, tables = reading.spelled(test.this), reading.excerpt(reading.clauses(outer)["from"])
        look_up = [*ctes, "SELECT 1 FROM ", *tables, f" WHERE {value} IS NOT NULL AND ({value} IN ", *text]
        look_up.append(") IS NULL LIMIT 1")
    item = bare(branches[0].node.expressions[0])
    name = reading.spelled(item) if len(branches) == 1 and isinstance(item, exp.Column) else "its column"
    message = (
        "The subquery after NOT IN yields a NULL, so the test is never true. "
        f"Use NOT EXISTS, or add to the subquery that {name} IS NOT NULL."
    )

    async def confirm(case: Case) -> Note | None:
        return Note(_CODE, message) if await case.row(look_up) else None

    return confirm


def _may_be_null(query: Query, reading: Reading) -> bool:
    attribute = reading.attribute(query.node.expressions[0])
    if not attribute:
        return True
    for condition in reading.conditions(query):
        tested = bare(condition.this) if isinstance(condition, exp.Not) else condition
        is_negated = tested is not condition or bool(tested.args.get("negate"))
        in_where = isinstance(condition.find_ancestor(exp.Where, exp.Join), exp.Where)
        if in_where and is_negated and isinstance(tested, exp.Is) and reading.attribute(tested.this) == attribute:
            return False
    table, origin = attribute[0].table, query.outputs[0].origin
    return not (table and origin) or origin.column.nullable or any(join.side for join in reading.joins(query))
