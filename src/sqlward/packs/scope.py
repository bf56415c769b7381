"""Narrowing a tool's statements to one value of a parameter, such as one store."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from sqlglot import exp

from sqlward.catalog.model import Catalog, Table
from sqlward.errors import FORBIDDEN, INVALID_CONFIG, Refusal
from sqlward.packs.model import Scope
from sqlward.packs.statements import Spelling
from sqlward.policy.callers import Caller
from sqlward.policy.names import Names
from sqlward.road import Database
from sqlward.sql.dialect import Dialect

_VALUE = "tool__scope"


class ToolScope:
    def __init__(self, scope: Scope) -> None:
        self.parameter = scope.parameter
        self._scope = scope
        self._rules: WeakKeyDictionary[Catalog, _Rules] = WeakKeyDictionary()

    def narrowed(self, caller: Caller, database: Database, value: Any) -> Caller:
        """The caller with this one value, if their own attribute or their role's setting allows it."""
        attributes = {self.parameter} & caller.attributes.keys()
        role = database.role(caller)
        for name, held in role.settings.items() if role else ():
            if name.lower() != (self._scope.setting or "").lower():
                continue
            if held.startswith(":"):
                attributes.add(held[1:])
            elif held != str(value):
                raise Refusal(FORBIDDEN, f"That {self.parameter} is outside your scope.", f"Choose from: {held}.")
        return caller.narrowed(dict.fromkeys(attributes, value)) if attributes else caller

    def applied(
        self, caller: Caller, dialect: Dialect, catalog: Catalog, value: Any, statements: Sequence[Spelling] | None
    ) -> Caller:
        """The caller under the scope's rules, for these statements or (None) for any."""
        rules = self.rules(dialect, catalog)
        if self._scope.setting and rules.has_row_security:
            caller = replace(caller, extra_settings=((self._scope.setting, str(value)),))
        if statements is not None and all(map(rules.are_stated_by, statements)):
            return caller
        return caller.scoped(rules.conditions, {_VALUE: value})

    def rules(self, dialect: Dialect, catalog: Catalog) -> _Rules:
        if (rules := self._rules.get(catalog)) is None:
            rules = self._rules[catalog] = _Rules(self._scope, dialect, catalog)
        return rules


class _Rules:
    def __init__(self, scope: Scope, dialect: Dialect, catalog: Catalog) -> None:
        self._parameter = scope.parameter
        self._column = (scope.column or scope.parameter).lower()
        self.conditions: dict[str, str] = {}
        self._direct: set[str] = set()
        self._links: dict[str, tuple[str, str, str]] = {}  # a child's column, its parent, and the parent's column
        self._stated: dict[Spelling, bool] = {}
        self.has_row_security = False
        tables = [table for table in catalog.tables.values() if not table.system]
        for table in tables:
            if test := self._test(table, dialect):
                self.conditions[".".join(table.key)] = test
                self._direct.add(table.name.lower())
                self.has_row_security |= table.row_security
        if not self.conditions:
            raise Refusal(INVALID_CONFIG, f"No table has the scope's column {self._column}.", "Correct `scope`.")
        names = Names(catalog, dialect)
        for child, parent in scope.through.items():
            self._link(child, parent, names, dialect)
        # What these read is not to be seen in a statement.
        self._opaque = {table.name.lower() for table in tables if table.definition or table.parents} | {
            name.lower() for name, overloads in catalog.routines.items() if any(r.origin == "user" for r in overloads)
        }

    def _test(self, table: Table, dialect: Dialect) -> str | None:
        found = (column.name for column in table.columns if column.name.lower() == self._column)
        return next((f"{dialect.quoted(name)} = :{_VALUE}" for name in found), None)

    def _link(self, child: str, parent: str, names: Names, dialect: Dialect) -> None:
        parents = names.columns(parent)
        for key, column in names.columns(child) or _unlinked(child):
            beside = [found for found in parents if found[0].schema == key.schema]
            parent_key, parent_column = (beside or parents or _unlinked(parent))[0]
            if not (test := self._test(names.catalog.tables[parent_key], dialect)):
                message = f"{parent_key.name} lacks the scope's column {self._column}."
                raise Refusal(INVALID_CONFIG, message, "Correct `scope.through`.")
            parent_rows = f"SELECT {dialect.quoted(parent_column)} FROM {dialect.quoted(*parent_key)} WHERE {test}"
            self.conditions[".".join(key)] = f"{dialect.quoted(column)} IN ({parent_rows})"
            self._links[key.name.lower()] = column.lower(), parent_key.name.lower(), parent_column.lower()

    def are_stated_by(self, statement: Spelling) -> bool:
        """Whether the statement tests every scoped table itself. The rules would then only slow it."""
        if statement not in self._stated:
            tree, scoped = statement.tree, self._direct | self._links.keys()
            tables = list(tree.find_all(exp.Table))
            named = {node.name.lower() for node in (*tables, *tree.find_all(exp.Anonymous))}
            self._stated[statement] = (
                named.isdisjoint(self._opaque)
                and scoped.isdisjoint(cte.alias.lower() for cte in tree.find_all(exp.CTE))
                and all(self._is_tested(table) for table in tables if table.name.lower() in scoped)
            )
        return self._stated[statement]

    def _is_tested(self, table: exp.Table) -> bool:
        alias, name = table.alias_or_name.lower(), table.name.lower()
        equal = set(_equalities(table))
        if name not in self._links:
            return frozenset({(alias, self._column), (":", self._parameter)}) in equal
        column, parent, parent_column = self._links[name]
        return any(
            frozenset({(alias, column), (other.alias_or_name.lower(), parent_column)}) in equal
            for other in _sources(table)
            if isinstance(other, exp.Table) and other.name.lower() == parent  # which must pass its own test
        )


def _unlinked(column: str) -> Any:
    raise Refusal(INVALID_CONFIG, f"The database has no column {column}.", "Correct `scope.through`.")


def _sources(table: exp.Table) -> list[exp.Expr]:
    """The tables of this one's SELECT, where they stand in a plain row of inner and left joins."""
    select = table.parent.parent if table.parent else None
    if not isinstance(select, exp.Select) or table.alias_column_names:
        return []
    joins = select.args.get("joins") or []
    if any(join.side not in ("", "LEFT") or join.kind not in ("", "INNER", "OUTER", "CROSS") for join in joins):
        return []
    return [select.args["from_"].this, *(join.this for join in joins)]


def _equalities(table: exp.Table) -> Iterator[frozenset[tuple[str, str]]]:
    """The pairs of columns and placeholders that are equal in every row of the table that its SELECT keeps."""
    if not (sources := _sources(table)):
        return
    select = table.parent_select
    assert select
    joins = [join for join in select.args.get("joins") or [] if not join.side or join.this is table]
    pending = [select.args.get("where"), *(join.args.get("on") for join in joins)]
    alone = table.alias_or_name if len(sources) == 1 else ""
    while pending:
        node = pending.pop()
        if isinstance(node, exp.Where | exp.And | exp.Paren):
            pending += node.iter_expressions()
        elif isinstance(node, exp.EQ):
            yield frozenset(
                ((side.table or alone).lower(), side.name.lower()) if isinstance(side, exp.Column) else (":", side.name)
                for side in (node.left, node.right)
                if isinstance(side, exp.Placeholder | exp.Column)
            )
