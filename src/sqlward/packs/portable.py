"""SQL that is written once, in PostgreSQL's spelling, for every engine.

sqlglot translates most of it. Here are the forms that it leaves untranslated, or that would mean something else.
"""

from collections.abc import Callable, Iterable

import sqlglot
from sqlglot import ErrorLevel, exp
from sqlglot.errors import ParseError, SqlglotError

from sqlward.errors import MULTIPLE_STATEMENTS, SYNTAX_ERROR, Refusal

IS_NULL = "__is_null"  # `:x IS NULL` is answered by a value of its own, as an engine may not know x's type there

_PARTS = {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M", "dow": "%w", "doy": "%j"}
_SQLITE_MONTH = "CAST(strftime('%m', {0}) AS INTEGER)"
_SQLITE_DAY = "substr({0}, 1, 10)"
_IN_DAYS, _IN_MONTHS = {"day": 1, "week": 7}, {"month": 1, "quarter": 3, "year": 12}
_IN_SECONDS = {"second": 1, "minute": 60, "hour": 3_600}

_STANDARD = {
    "divide": "(1.0 * {0} / {1})",
    "days_between": "(CAST({1} AS DATE) - CAST({0} AS DATE))",
    "seconds_between": "EXTRACT(EPOCH FROM ({1}) - ({0}))",
    "numeric": "CAST({0} AS DECIMAL(38, 10))",
    **{f"start of {unit}": f"CAST(date_trunc('{unit}', {{0}}) AS DATE)" for unit in (*_IN_DAYS, *_IN_MONTHS)},
    "add days": "({0} + INTERVAL '{1}' DAY)",
    "add months": "({0} + INTERVAL '{1}' MONTH)",
    "add seconds": "({0} + INTERVAL '{1}' SECOND)",
}
# By the dialect's name in sqlglot. None leaves a form to sqlglot.
_FORMS: dict[str, dict[str, str | None]] = {
    "postgres": {"numeric": None, "round": "round(CAST({0} AS NUMERIC), {1})"},
    "sqlite": {
        "divide": "(CAST({0} AS REAL) / {1})",
        "days_between": "CAST(julianday(date({1})) - julianday(date({0})) AS INTEGER)",
        "seconds_between": "round((julianday({1}) - julianday({0})) * 86400, 3)",
        "numeric": None,
        "left": "substr({0}, 1, {1})",
        "concat": "coalesce({0}, '')",
        **{f"extract {part}": f"CAST(strftime('{code}', {{0}}) AS INTEGER)" for part, code in _PARTS.items()},
        "extract quarter": f"(({_SQLITE_MONTH} + 2) / 3)",
        "extract epoch": "CAST(strftime('%s', {0}) AS INTEGER)",
        "start of day": "date({0})",
        "start of week": "date({0}, '-6 days', 'weekday 1')",
        "start of month": "date({0}, 'start of month')",
        "start of quarter": f"date({{0}}, 'start of month', -(({_SQLITE_MONTH} - 1) % 3) || ' months')",
        "start of year": "date({0}, 'start of year')",
        # Moments are text here, so the time of day keeps its spelling, and a bare date stays one.
        "add days": f"(date({_SQLITE_DAY}, '{{1}} days') || substr({{0}}, 11))",
        "add months": (
            f"(min(date({_SQLITE_DAY}, '{{1}} months'), "
            f"date({_SQLITE_DAY}, 'start of month', '{{1}} months', '1 months', '-1 days')) || substr({{0}}, 11))"
        ),
        "add seconds": "datetime({0}, '{1} seconds')",
    },
    "mysql": {
        "divide": "(CAST({0} AS DOUBLE) / {1})",
        "days_between": "datediff({1}, {0})",
        "seconds_between": "timestampdiff(SECOND, {0}, {1})",
        "filter": "CASE WHEN {1} THEN {0} END",
        "round": "round(CAST({0} AS DECIMAL(65, 10)), {1})",
        "extract dow": "(dayofweek({0}) - 1)",
        "extract doy": "dayofyear({0})",
        "start of day": "CAST({0} AS DATE)",
        "start of week": "(CAST({0} AS DATE) - INTERVAL weekday({0}) DAY)",
        "start of month": "(CAST({0} AS DATE) - INTERVAL (dayofmonth({0}) - 1) DAY)",
        "start of quarter": "(makedate(year({0}), 1) + INTERVAL (quarter({0}) - 1) QUARTER)",
        "start of year": "makedate(year({0}), 1)",
    },
    "duckdb": {"divide": "({0} / {1})"},
    "trino": {
        "divide": "(CAST({0} AS DOUBLE) / {1})",
        "days_between": "date_diff('day', CAST({0} AS DATE), CAST({1} AS DATE))",
        "seconds_between": "date_diff('second', {0}, {1})",
        "extract dow": "(day_of_week({0}) % 7)",
    },
}


def parse(sql: str) -> exp.Expr:
    try:
        trees = [tree for tree in sqlglot.parse(sql, read="postgres") if tree and not isinstance(tree, exp.Semicolon)]
    except (SqlglotError, RecursionError) as error:
        place = error.errors[0] if isinstance(error, ParseError) and error.errors else None
        near = f" near {place['highlight']!r}, on its line {place['line']}" if place else ""
        hint = "Write it in PostgreSQL's spelling, or put it under the name of its engine."
        raise Refusal(SYNTAX_ERROR, f"The statement cannot be parsed{near}.", hint) from None
    if len(trees) != 1:
        raise Refusal(MULTIPLE_STATEMENTS, "There must be just one statement.", "Give several as `parts`.")
    return trees[0]


def translate(tree: exp.Expr, dialect: str, schema_of: Callable[[str], str | None] = lambda name: None) -> str:
    """`schema_of` gives the schema of a table that its bare name would not find."""
    root = exp.Paren(this=tree.copy())
    writer = _Writer(dialect)
    ctes = {cte.alias.lower() for cte in root.find_all(exp.CTE)}
    for table in root.find_all(exp.Table):
        if not table.db and table.name.lower() not in ctes and (schema := schema_of(table.name)):
            table.set("db", exp.to_identifier(schema, quoted=True))
    for node in reversed(list(root.walk())):  # the innermost first
        if (text := writer.respell(node)) is not None:
            node.replace(exp.Var(this=text))
    return writer.write(root.this)


class _Writer:
    def __init__(self, dialect: str) -> None:
        self._dialect = dialect
        self._forms = _STANDARD | _FORMS.get(dialect, {})

    def write(self, node: exp.Expr) -> str:
        return node.sql(self._dialect, comments=False, unsupported_level=ErrorLevel.IGNORE)

    def respell(self, node: exp.Expr) -> str | None:
        match node:
            case exp.Placeholder() if node.name:
                return f":{node.name}"
            case exp.Is(this=exp.Var() as bind, expression=exp.Null()) if bind.name[1:].isidentifier():
                return f"(NOT {bind.name}{IS_NULL})" if node.args.get("negate") else f"{bind.name}{IS_NULL}"
            case exp.Div():
                return self._form("divide", node.left, node.right)
            case exp.Round() if decimals := node.args.get("decimals"):
                return self._form("round", node.this, decimals)
            case exp.Left():
                return self._form("left", node.this, node.expression)
            case exp.Concat() if "concat" in self._forms:
                return f"({' || '.join(str(self._form('concat', item)) for item in node.expressions)})"
            case exp.Cast() if node.to.is_type("decimal") and not node.to.expressions:
                return self._form("numeric", node.this)
            case exp.Anonymous() if node.name.lower().endswith("_between") and len(node.expressions) == 2:
                return self._form(node.name.lower(), *node.expressions)
            case exp.Extract():
                return self._form(f"extract {node.name.lower().replace('dayofweek', 'dow')}", node.expression)
            case exp.TimestampTrunc() | exp.DateTrunc():
                return self._form(f"start of {node.text('unit').lower()}", node.this)
            case exp.Add(expression=exp.Interval() as interval) | exp.Sub(expression=exp.Interval() as interval):
                return self._shifted(node.this, interval, -1 if isinstance(node, exp.Sub) else 1)
            case exp.Filter() if "filter" in self._forms:
                return self._filtered(node.this, node.expression.this)
        return None

    def _form(self, name: str, *operands: exp.Expr | int) -> str | None:
        form = self._forms.get(name)
        texts: Iterable[object] = (part if isinstance(part, int) else self.write(part) for part in operands)
        return form and form.format(*texts)

    def _shifted(self, moment: exp.Expr, interval: exp.Interval, sign: int) -> str | None:
        count, unit = interval.name, interval.text("unit").lower().removesuffix("s")
        for name, sizes in ("days", _IN_DAYS), ("months", _IN_MONTHS), ("seconds", _IN_SECONDS):
            if unit in sizes and count.removeprefix("-").isdigit():
                return self._form(f"add {name}", moment, sign * int(count) * sizes[unit])
        return None

    def _filtered(self, aggregate: exp.Expr, condition: exp.Expr) -> str:
        operand = aggregate.this
        while isinstance(operand, exp.Distinct | exp.Order):
            operand = operand.expressions[0] if isinstance(operand, exp.Distinct) else operand.this
        operand.replace(exp.Var(this=self._form("filter", 1 if operand.is_star else operand, condition)))
        return self.write(aggregate)
