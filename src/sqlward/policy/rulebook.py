"""One role's rules, held against one catalog."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property
from typing import NoReturn

from sqlward.catalog.model import Catalog, Column, Kind, Table, TableKey
from sqlward.config.models import DatabaseConfig, MaskKind, RoleConfig
from sqlward.config.writes import JOURNAL_TABLE
from sqlward.errors import UNKNOWN_TABLE, Refusal
from sqlward.guard.functions import FunctionGuard, unchecked
from sqlward.guard.statements import Read
from sqlward.policy.family import inherit_from_family
from sqlward.policy.names import Misfit, Names
from sqlward.policy.reach import Reach
from sqlward.policy.rules import compile_rule
from sqlward.policy.secrets import is_secret_name
from sqlward.policy.system import ward_system_table
from sqlward.policy.views import guard_opaque_view, inherit_through_view
from sqlward.policy.ward import Grounds, Ward
from sqlward.sql.dialect import Dialect
from sqlward.sql.lexer import lex
from sqlward.sql.lineage import Lineage
from sqlward.sql.parse import Text
from sqlward.sql.resolve import resolve

_NEVER_SECRET = (Kind.BOOLEAN, Kind.DATE, Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ)


class Rulebook:
    """Raises `Misfit` where a rule names something missing: that may be a ruled table under a new name."""

    def __init__(
        self,
        names: Names,
        dialect: Dialect,
        database: DatabaseConfig,
        role: RoleConfig,
        scope: Iterable[tuple[str, str]],
    ) -> None:
        self.names = names
        self.catalog: Catalog = names.catalog
        self.dialect = dialect
        self.database = database
        self.uses_row_security = bool(role.settings or role.db_role)
        self._allowed = None if role.tables is None else {t.key for name in role.tables for t in names.granted_by(name)}
        self._writable = {table.key for name in role.write for table in names.granted_by(name)}
        self._rules: dict[TableKey, list[str]] = defaultdict(list)
        self._marks: dict[TableKey, list[tuple[str, MaskKind | None]]] = defaultdict(list)
        self._unmasked = {column for pattern in database.unmask for column in names.columns(pattern)}
        self._wards: dict[TableKey, Ward] = {}
        self._in_cycles: dict[TableKey, Ward] = {}
        self._open: set[TableKey] = set()
        self._cycles = 0
        for pattern, rule in (*role.rows.items(), *scope):
            for table in names.matching(pattern) or _missing("rows", "table", pattern):
                self._rules[table.key].append(rule)
        marks: list[tuple[str, MaskKind | None]] = [*role.mask.items(), *[(pattern, None) for pattern in role.hide]]
        for pattern, kind in marks:
            for key, column in names.columns(pattern) or _missing("mask" if kind else "hide", "table.column", pattern):
                self._marks[key].append((column, kind))
        self.confined = self._allowed is not None or bool(self._rules or self._marks or self.uses_row_security)
        for key in self._rules:
            if self.allows(table := self.catalog.tables[key]) or len(names.called(key.name)) == 1:
                self.ward(table)

    def allows(self, table: Table) -> bool:
        return (self._allowed is None or table.system or table.key in self._allowed) and not is_journal(table)

    def writes(self, table: Table) -> bool:
        return table.key in self._writable and self.allows(table)

    def is_ruled(self, table: Table) -> bool:
        return table.key in self._rules or table.key in self._marks

    @property
    def limits_any_rows(self) -> bool:
        return bool(self._rules)

    @cached_property
    def marks_any_column(self) -> bool:
        tables = [table for table in self.catalog.tables.values() if not table.system and table.kind != "view"]
        return bool(self._marks) or any(self._is_secret(table, column) for table in tables for column in table.columns)

    def _is_secret(self, table: Table, column: Column) -> bool:
        looks_so = column.kind not in _NEVER_SECRET and is_secret_name(column.name)
        return looks_so and (table.key, column.name) not in self._unmasked

    def has_own_rule(self, table: Table, rows: bool) -> bool:
        """Whether the config speaks of this table's rows or, for a lesser need, of its columns."""
        if rows or self.confined:
            return table.key in self._rules or (not rows and table.key in self._marks)
        return all((table.key, column.name) in self._unmasked for column in table.columns)

    def ward(self, table: Table) -> Ward:
        key = table.key
        if found := self._wards.get(key) or (None if self._open else self._in_cycles.get(key)):
            return found
        if key in self._open:
            self._cycles += 1
            return Ward(self.catalog.tables[key], grounds=Grounds({table.name}))  # a rule reads its own table whole
        cycles = self._cycles
        self._open.add(key)
        try:
            ward = self._build(self.catalog.tables[key])
        finally:
            self._open.discard(key)
        # What was built inside a cycle depends on where the cycle was entered.
        if cycles == self._cycles:
            self._wards[key] = ward
        elif not self._open:
            self._in_cycles[key] = ward
        return ward

    def own_ward(self, table: Table) -> Ward:
        """What the config says of this very table."""
        ward = Ward(table, grounds=Grounds({table.name}))
        for column, kind in self._marks.get(table.key, ()):
            ward.by_role.add(column)
            ward.mask(column, kind) if kind else ward.hidden.add(column)
        if self._unmasked:
            ward.unmasked = {column.name for column in table.columns if (table.key, column.name) in self._unmasked}
        ward.conditions = [compile_rule(rule, ward, self) for rule in self._rules.get(table.key, ())]
        if self.uses_row_security and table.row_security:
            ward.grounds.secured.add(table.key)
        return ward

    def _build(self, table: Table) -> Ward:
        ward = self.own_ward(table)
        if table.system:
            ward_system_table(ward, self)
            return ward
        if is_journal(table):
            ward.refusal = Refusal(UNKNOWN_TABLE, f"There is no table {table.name}.", "Query the data itself instead.")
            return ward
        inherit_from_family(ward, self)
        if table.definition:
            inherit_through_view(ward, self)
        elif table.kind == "view":
            guard_opaque_view(ward, self)
        for column in table.columns:
            if self._is_secret(table, column) and column.name not in ward.unmasked:
                ward.masks.setdefault(column.name, "redact")
        # The lineage knows no mask on a column that `*` leaves out, so such a one is hidden instead.
        ward.hidden.update(name for name in table.pseudo_columns if name in ward.masks or is_secret_name(name))
        self._mark_generated(ward)
        if not ward.marked.isdisjoint(table.primary_key):  # a row's id may be its key under another name
            ward.hidden.update(table.pseudo_columns)
            ward.by_role.update(table.pseudo_columns)
        if table.kind == "virtual table" and ward.marked:
            # Its own search reads every column, so it is put behind a fence, without the columns that start one.
            ward.table, ward.can_fail = replace(table, pseudo_columns=()), True
            ward.conditions.append(["1 = 1"])
        return ward

    def _mark_generated(self, ward: Ward) -> None:
        generated = {column.name: column.generated for column in ward.table.columns if column.generated}
        ward.computed |= generated.keys()
        for _ in generated if ward.marked else ():  # one may be computed from another, in any order
            for name, expression in generated.items():
                read = {lexeme.name for lexeme in lex(expression, self.dialect)}
                sources = {column for column in ward.marked if self.dialect.fold(column) in read}
                if sources & ward.by_role:
                    ward.by_role.add(name)
                if sources & ward.hidden:
                    ward.hidden.add(name)
                elif sources & ward.by_role or (sources and name not in ward.unmasked):
                    ward.masks.setdefault(name, "redact")

    def functions(self, confined: bool) -> FunctionGuard:
        return FunctionGuard(self.catalog, self.dialect, self.database.allow_functions, confined)

    def resolve_whole(self, statement: Read, marked: bool = False, view: Table | None = None) -> Lineage:
        """Resolve an administrator's text, which may name any table."""

        def find(parts: tuple[str, ...], called: bool) -> Table | None:
            table = self.names.in_view(parts, view) if view else self.names.in_sql(parts)
            if called:
                return table if table and table.kind == "virtual table" else None
            if table is None:
                raise Refusal(UNKNOWN_TABLE, f"There is no table {'.'.join(parts)}.", "Correct the name.")
            return self.ward(table).seen(with_hidden=True) if marked else table

        return resolve(statement.text, statement.tree, find)

    def check_calls(self, text: Text, columns: Collection[int], grounds: Grounds, in_view: bool = False) -> bool:
        """Judge the functions, and what their bodies read: no rule reaches in there. Returns whether any has one."""
        calls = self.functions(self.confined).check(text, columns)
        grounds.add(Grounds(calls.names, beyond_builtins=calls.beyond_builtins))
        for name, body in calls.bodies:
            try:
                lineage = self.resolve_whole(body)
            except Refusal:
                raise unchecked(name) from None
            reach = Reach(lineage)
            for source in lineage.references:
                assert source.table
                ward = self.ward(source.table)
                grounds.add(ward.grounds)
                shows_marks = not ward.marked.isdisjoint(reach.columns(source, ward.table))
                if ward.refusal or ward.limits_rows or shows_marks or not (in_view or self.allows(ward.table)):
                    raise unchecked(name)
        return bool(calls.judged)


def is_journal(table: Table) -> bool:
    return table.name.lower() == JOURNAL_TABLE


def _missing(setting: str, form: str, pattern: str) -> NoReturn:
    raise Misfit(f"`{setting}` names {pattern}, and the database has no such {form}.")
