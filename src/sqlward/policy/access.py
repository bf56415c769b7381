"""One role's way into one catalog: what it sees, and the approval of its statements."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from sqlward.catalog.model import Catalog, Table, TableKey
from sqlward.config.models import RoleConfig
from sqlward.errors import INVALID_CONFIG, Refusal
from sqlward.guard.statements import check_read
from sqlward.policy.callers import Caller
from sqlward.policy.names import Names
from sqlward.policy.plan import Plan, make_plan, plan_shown
from sqlward.policy.rulebook import Rulebook
from sqlward.policy.system import closed_to_role
from sqlward.policy.visible import visible_catalog
from sqlward.sql.dialect import Picture
from sqlward.sql.lineage import Lineage
from sqlward.sql.parse import read
from sqlward.sql.shape import ShapeCache, split
from sqlward.sql.template import Owners, attribute_values, render
from sqlward.stages import Approved, Session, Statement

_REFERENCE_NUMBER = re.compile(
    r"(order|tracking|invoice|receipt|ticket|serial|shipment|parcel|transaction)_?(no|num|number|id|code)$"
    r"|(^|_)(sku|ean|gtin|upc|isbn|imei|barcode)$",
    re.IGNORECASE,
)


@lru_cache(4096)
def _is_reference_number(column: str) -> bool:
    return bool(_REFERENCE_NUMBER.search(column))


@dataclass(slots=True)
class Prepared:
    """One call's statement, approved, with the verdict that it shares with others of its shape."""

    access: Access
    plan: Plan
    literals: list[str]  # as SQL, by slot
    statement: Statement
    approved: Approved  # without any EXPLAIN

    @property
    def own_limit(self) -> int | None:
        limit = self.plan.own_limit
        value = self.statement.values.get(limit) if isinstance(limit, str) else limit
        return value if isinstance(value, int) and value > 0 else None


class Access:
    def __init__(self, book: Rulebook, role: RoleConfig, hash_key: Callable[[], str]) -> None:
        self.book = book
        self._role = role
        self._hash_key = hash_key
        self._plans: ShapeCache[Plan] = ShapeCache()

    @cached_property
    def visible(self) -> Catalog:
        return visible_catalog(self.book)

    @cached_property
    def _visible_names(self) -> Names:
        return Names(self.visible, self.book.dialect)

    def limits_rows(self, key: TableKey) -> bool:
        return self.book.ward(self.book.catalog.tables[key]).limits_rows

    def find(self, name: str) -> Table:
        """A visible table, by its name as a person would type it."""
        bare = name.strip().strip("[]")
        found = [] if "*" in bare or "?" in bare else self._visible_names.matching(bare)
        spelled = bare.replace('"', "")
        exact = [table for table in found if spelled in (self.visible.label(table.key), ".".join(table.key))]
        nearest = exact or [table for table in found if self.visible.label(table.key) == table.name] or found
        if len(nearest) != 1:
            raise self._unknown_table(name)
        return nearest[0]

    def table_in_sql(self, parts: tuple[str, ...], called: bool) -> Table | None:
        book = self.book
        table = book.names.in_sql(parts)
        if table and not book.allows(table):
            table = None
        if table is None and book.dialect.implicit_tables.fullmatch(parts[-1]):
            if book.confined:
                raise closed_to_role(parts[-1])
            return None
        if called and (table is None or table.kind != "virtual table"):
            is_users = any(routine.origin == "user" for routine in book.catalog.routines.get(parts[-1], ()))
            if is_users or book.dialect.table_functions.fullmatch(parts[-1]):
                return None
            table = None
        if table is None:
            raise self._unknown_table(".".join(parts))
        ward = book.ward(table)
        if refusal := ward.refusal:
            raise Refusal(refusal.code, refusal.message, refusal.hint, risk=refusal.risk)
        return ward.seen()

    def _table_to_show(self, parts: tuple[str, ...]) -> Table:
        table = self.table_in_sql(parts, called=False)
        if table is None or (table.system and self.book.confined):
            raise closed_to_role(parts[-1])
        return table

    def _unknown_table(self, name: str) -> Refusal:
        from sqlward.catalog.nearest import unknown_table

        return unknown_table(name, self.visible, self.book.dialect)

    def unscanned(self, lineage: Lineage) -> Iterator[int]:
        """The outputs that are keys, reference numbers, masks, or columns that the config keeps as they are."""
        for position, output in enumerate(lineage.outputs if lineage.complete else ()):
            if output.plain and all(
                self._is_kept(o.source.table, o.column.name) or o.column.mask for o in output.carried
            ):
                yield position

    def _is_kept(self, table: Table | None, column: str) -> bool:
        assert table
        is_key = column in table.primary_key or any(column in key.columns for key in table.foreign_keys)
        return is_key or (table.key, column) in self._kept_text or _is_reference_number(column)

    @cached_property
    def _kept_text(self) -> set[tuple[TableKey, str]]:
        return {column for pattern in self.book.database.keep_text for column in self.book.names.columns(pattern)}

    def approve(self, statement: Statement, caller: Caller) -> Prepared:
        parts = split(statement.sql)
        variant = tuple(statement.values)
        plan = self._plans.get(parts, variant)
        if plan is None:
            text, recurs = read(statement.sql, self.book.dialect), self._plans.recurs(parts)
            if text.lexemes[0].word == "show" and text.dialect.show and not text.explain:
                picture = Picture(self.visible, self.book.confined, self._table_to_show)
                plan = plan_shown(text, text.dialect.show(text.sql, text.lexemes, picture), self)
            else:
                free = parts if recurs and text.sql == statement.sql else None
                plan = make_plan(check_read(text, variant), statement.values, free, self)
            if recurs and plan.reusable:
                self._plans.put(parts, variant, frozenset(plan.slots.values()), plan)
        literals = parts[1::2]
        owners = Owners(statement.values, caller.attributes, self._hash_key)
        sql, values = render(plan.template, literals, owners, self.book.dialect)
        session = self._session(caller, plan) if self.book.uses_row_security or caller.extra_settings else None
        return Prepared(self, plan, literals, statement, Approved(sql, values, self.book.catalog, plan.names, session))

    def _session(self, caller: Caller, plan: Plan) -> Session:
        dialect = self.book.dialect
        if self.book.uses_row_security and not dialect.has_row_security:
            message = f"Your role has `settings` or `db_role`, and {dialect.title} has no row security to apply them."
            raise Refusal(INVALID_CONFIG, message, "Ask an administrator to give the role `rows` rules instead.")

        def filled(value: str) -> str:
            name = value[1:]
            return str(attribute_values(name, caller.attributes.get(name), False)[0]) if value[:1] == ":" else value

        settings = tuple((name, filled(value)) for name, value in self._role.settings.items())
        db_role = filled(self._role.db_role) if self._role.db_role else None
        return Session((*caller.extra_settings, *settings), db_role, plan.secured, self.book.uses_row_security)
