"""A target's named aggregates, which an administrator wrote as SQL."""

from collections.abc import Callable
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from sqlward.catalog.model import Column, Kind, Table
from sqlward.config.targets import MeasureConfig
from sqlward.errors import INVALID_CONFIG, Refusal
from sqlward.intent.fields import matching
from sqlward.intent.idioms import idioms_of
from sqlward.intent.joins import ROOT
from sqlward.sql.dialect import Dialect

_FUNCTIONS: dict[type, str] = {exp.Sum: "sum", exp.Avg: "avg", exp.Min: "min", exp.Max: "max", exp.Count: "count"}


class Measure(NamedTuple):
    name: str
    description: str | None
    sql: str  # on the statement's own table
    simple: tuple[str, Column | None] | None  # where it is one function of one column


def read_measure(name: str, config: MeasureConfig, table: Table, dialect: Dialect) -> Measure | None:
    """None if it uses a column that the table does not have, or does not show."""
    try:
        tree = sqlglot.parse_one(config.sql, read=dialect.sqlglot)
    except SqlglotError:
        tree = exp.Null()
    if not tree.find(exp.AggFunc, exp.Anonymous) or tree.find(exp.Query, exp.Placeholder, exp.Alias):
        hint = "In the config, write it as one aggregate of the table's columns, such as sum(amount)."
        raise Refusal(INVALID_CONFIG, f"The measure {name} cannot be read.", hint)
    names = [column.name for column in table.columns]
    columns = {}
    for node in list(tree.find_all(exp.Column)):
        if (column := table.column(matching(node.name, names) or "")) is None:
            return None
        columns[column.name] = column
        node.replace(exp.column(exp.to_identifier(column.name, quoted=True), ROOT))
    simple = None
    if type(tree) in _FUNCTIONS and isinstance(tree.this, exp.Column | exp.Star) and not tree.expressions:
        simple = _FUNCTIONS[type(tree)], columns.get(tree.this.name)
    if idioms_of(dialect).loose:
        tree = tree.transform(_with_exact_sums(lambda name: columns[name].kind is Kind.DECIMAL, dialect))
    return Measure(name, config.description, f"({tree.sql(dialect.sqlglot, comments=False)})", simple)


def exact_sum(value: str, scale: int = 4) -> str:
    """For decimals that are stored as floats: whole units of the last digit add up exactly, then what is left over."""
    units = f"round({value} * 1e{scale})"
    return f"(sum({units}) / 1e{scale} + sum({value} - {units} / 1e{scale}))"


def _with_exact_sums(is_decimal: Callable[[str], bool], dialect: Dialect) -> Callable[[exp.Expr], exp.Expr]:
    def rewrite(node: exp.Expr) -> exp.Expr:
        if type(node) is not exp.Sum or isinstance(node.parent, exp.Filter | exp.Window) or node.find(exp.Distinct):
            return node
        if not any(is_decimal(column.name) for column in node.find_all(exp.Column)):
            return node
        # A product of two decimals carries float noise, far below its own last digit.
        value = f"round({node.this.sql(dialect.sqlglot)}, 9)"
        return sqlglot.parse_one(exact_sum(value), read=dialect.sqlglot)

    return rewrite
