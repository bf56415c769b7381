"""What one role can ask of one catalog: the targets, and the fields and measures of each."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from sqlward.catalog.model import Catalog, Table, TableKey
from sqlward.config.targets import TargetConfig
from sqlward.errors import UNKNOWN_TABLE, Refusal
from sqlward.intent.fields import Field, Path, Relation, foreign_keys_of, matching, relations_of, unknown_field
from sqlward.intent.measures import Measure, read_measure
from sqlward.intent.reading import invalid, plain
from sqlward.policy.access import Access
from sqlward.tools.params import choices_hint, shown

_LONGEST_PATH = 4
_MOST_REMEMBERED = 1_024
_UNDECLARED = TargetConfig()


class Target:
    def __init__(self, name: str, table: Table, config: TargetConfig, targets: Targets) -> None:
        self.name = name
        self.table = table
        self.config = config
        self.targets = targets
        self._found: dict[str, Field | None] = {}

    @property
    def description(self) -> str | None:
        return self.config.description or self.table.comment

    @cached_property
    def fields(self) -> dict[str, Field]:
        """Those that it lists: the declared ones that the role sees, or else the table's own columns."""
        if self.config.fields is None:
            return {column.name: Field(column.name, column) for column in self.table.columns}
        return {field.name: field for field in map(self._follow, self.config.fields) if field}

    @cached_property
    def relations(self) -> list[Relation]:
        return list(relations_of(self.table, self.targets.catalog, self.targets.foreign_keys))

    @cached_property
    def measures(self) -> dict[str, Measure]:
        """Without any that use a column which the role does not see."""
        dialect = self.targets.dialect
        read = (read_measure(name, config, self.table, dialect) for name, config in self.config.measures.items())
        return {measure.name: measure for measure in read if measure}

    def describe(self, field: Field) -> str | None:
        declared = self.config.fields or {}
        return declared.get(matching(field.name, declared) or "") or field.column.comment

    def find(self, name: str) -> Field | None:
        if name not in self._found:
            if len(self._found) >= _MOST_REMEMBERED:
                self._found.clear()
            self._found[name] = self._find(name)
        return self._found[name]

    def field(self, name: str) -> Field:
        if found := self.find(name):
            return found
        raise self.unknown(name)

    def related_rows(self, name: str) -> Field | None:
        """For a relation's own name: a field that has a value wherever there is a related row."""
        if self.config.fields is None and (relation := self._relation(name)):
            column = relation.table.column(relation.their_columns[0])
            return Field(relation.name, column, (relation,)) if column else None
        return None

    def unknown(self, name: str) -> Refusal:
        """Names the fields of the table that the name leads to, and the ways on from there."""
        if self.config.fields is not None:
            return unknown_field(self.name, name, [*self.fields, *self.measures])
        reached, prefix = self, ""
        for step in name.split(".")[:_LONGEST_PATH]:
            if (relation := reached._relation(step)) is None:
                break
            reached, prefix = self.targets.of(relation.table), f"{prefix}{relation.name}."
        choices = [prefix + each for each in (*reached.fields, *reached._related_like(name.rpartition(".")[2]))]
        return unknown_field(self.name, name, choices if prefix else [*self.measures, *choices])

    def _related_like(self, name: str) -> Iterator[str]:
        for relation in self.relations if self.config.fields is None else ():
            yield f"{relation.name}.{matching(name, self.targets.of(relation.table).fields) or '*'}"

    def _find(self, name: str) -> Field | None:
        field = self._follow(name)
        prefix, _, rest = name.partition(".")
        if field is None and rest and plain(prefix) in (plain(self.name), plain(self.table.name)):
            field = self._follow(rest)
        if field is None or self.config.fields is not None:
            return self.fields.get(field.name if field else matching(name, self.fields) or "")
        return field if not field.path or field.column.name in self.targets.of(field.path[-1].table).fields else None

    def _follow(self, name: str, path: Path = ()) -> Field | None:
        if column := self.table.column(matching(name, [column.name for column in self.table.columns]) or ""):
            return Field(".".join([*(relation.name for relation in path), column.name]), column, path)
        step, _, rest = name.partition(".")
        if not rest or len(path) == _LONGEST_PATH or (relation := self._relation(step)) is None:
            return None
        return self.targets.of(relation.table)._follow(rest, (*path, relation))

    def _relation(self, name: str) -> Relation | None:
        wanted = plain(name)
        found = [relation for relation in self.relations if plain(relation.name) == wanted]
        found = found or [relation for relation in self.relations if wanted in map(plain, relation.other_names)]
        return found[0] if len(found) == 1 else None


class Targets:
    def __init__(self, access: Access, declared: Mapping[str, TargetConfig]) -> None:
        self.access = access
        self.catalog: Catalog = access.visible
        self.foreign_keys = foreign_keys_of(self.catalog)
        self.dialect = access.book.dialect
        self._declared: dict[str, Target] = {}
        self._by_table: dict[TableKey, Target] = {}
        self._found: dict[str, Target] = {}
        for name, config in declared.items():
            if table := self._table(config.table or name):
                target = self._declared[name] = Target(name, table, config, self)
                if self._table(name) is table:  # it stands in for the table under every name that the table has
                    self._by_table[table.key] = target

    def of(self, table: Table) -> Target:
        if table.key not in self._by_table:
            self._by_table[table.key] = Target(self.catalog.label(table.key), table, _UNDECLARED, self)
        return self._by_table[table.key]

    def all(self) -> list[Target]:
        """The declared ones first."""
        tables = [self.of(table) for table in self.catalog.tables.values() if not table.is_part]
        return [*self._declared.values(), *(target for target in tables if target.name not in self._declared)]

    def get(self, name: str | None) -> Target:
        if name is None:
            raise invalid("target is required.", choices_hint("", [target.name for target in self.all()]))
        if name not in self._found:
            if len(self._found) >= _MOST_REMEMBERED:
                self._found.clear()
            self._found[name] = self._find(name)
        return self._found[name]

    def _find(self, name: str) -> Target:
        if name not in self._declared and (table := self._table(name)):
            return self.of(table)
        named = {target.name: target for target in self.all()}
        if found := matching(name, named):
            return named[found]
        raise Refusal(UNKNOWN_TABLE, f"There is no target {shown(name)}.", choices_hint(name, named))

    def _table(self, name: str) -> Table | None:
        try:
            return self.access.find(name)
        except Refusal:
            return None
