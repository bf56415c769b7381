"""One table in full, as compact text and as JSON data, and smaller forms of it for when that is too long."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from sqlward.catalog.model import Column, Index, Table, TableKey
from sqlward.catalog.naming import Naming
from sqlward.results.budget import largest
from sqlward.results.text import clip, one_line
from sqlward.sql.dialect import text_literal

_SHORTEST_TEXT = 40
_PARTS_NAMED = 3


@dataclass(frozen=True, slots=True)
class Description:
    table: Table
    naming: Naming
    constraints: bool = True
    indexes: bool = True
    statistics: Mapping[str, int | str] | None = None
    parts: tuple[TableKey, ...] = ()
    columns_left_out: int = 0
    abridged: bool = False

    def text(self) -> str:
        table, naming = self.table, self.naming
        facts = [f"~{table.row_estimate} rows"] if table.row_estimate is not None else []
        if table.partition_key:
            facts.append(f"by {table.partition_key}")
        if table.parents:
            facts.append(f"{'part' if table.is_part else 'child'} of {', '.join(map(naming.table, table.parents))}")
        title = f"{table.kind} {naming.table(table.key)}" + (f" ({', '.join(facts)})" if facts else "")
        lines = [commented(title, table), *map(self._column_line, table.columns)]
        if self.columns_left_out:
            lines.append(f"… {self.columns_left_out} more columns")
        if self.constraints:
            lines += self._constraint_lines()
        lines += map(self._index_line, self._other_indexes())
        if self.parts:
            more = f", … ({len(self.parts)} in all)" if len(self.parts) > _PARTS_NAMED else ""
            lines.append(f"parts: {', '.join(map(naming.table, self.parts[:_PARTS_NAMED]))}{more}")
        if table.definition:
            lines.append(f"definition: {table.definition.strip()}")
        if self.statistics:
            lines.append("statistics: " + ", ".join(f"{name} {value}" for name, value in self.statistics.items()))
        return "\n".join(map(one_line, lines))

    def data(self) -> dict[str, Any]:
        table, label = self.table, self.naming.label
        data = {
            "table_name": label(table.key),
            "kind": table.kind,
            "comment": table.comment,
            "synonyms": table.synonyms or None,
            "row_estimate": table.row_estimate,
            "columns": [_column_data(column) for column in table.columns],
            "columns_left_out": self.columns_left_out or None,
            "constraints": self._constraint_data() if self.constraints else None,
            "indexes": [_index_data(index) for index in table.indexes] if self.indexes else None,
            "partition_key": table.partition_key,
            "part_count": len(self.parts) or None,
            "parents": [label(parent) for parent in table.parents] or None,
            "definition": table.definition,
            "statistics": self.statistics,
        }
        return present(data)

    def fitted(self, fits: Callable[[Self], bool], longest: int) -> Self:
        """The fullest form that fits. Long texts are clipped first, then details dropped, and last of all columns."""
        if fits(self):
            return self
        if fits(self._clipped(_SHORTEST_TEXT)):
            return self._clipped(largest(_SHORTEST_TEXT, longest, lambda length: fits(self._clipped(length))))
        most = min(len(self.table.columns), longest)
        return self._bare(max(0, largest(1, most, lambda count: fits(self._bare(count)))))

    def _clipped(self, length: int) -> Self:
        def short(text: str | None) -> str | None:
            return text and clip(text, length)

        def shorter(column: Column) -> Column:
            values, most = column.enum_values, length // 10
            return replace(
                column,
                comment=short(column.comment),
                default=short(column.default),
                generated=short(column.generated),
                enum_values=values if len(values) <= most else (*values[:most], "…"),
            )

        table = replace(
            self.table,
            columns=tuple(map(shorter, self.table.columns)),
            checks=tuple(clip(check, length) for check in self.table.checks),
            comment=short(self.table.comment),
            definition=short(self.table.definition),
        )
        return replace(self, table=table, abridged=True)

    def _bare(self, count: int) -> Self:
        """The first columns with their types, and the keys among them."""
        columns = tuple(Column(c.name, c.type, c.kind, c.nullable, mask=c.mask) for c in self.table.columns[:count])
        names = {column.name for column in columns}
        table = replace(
            self.table,
            columns=columns,
            foreign_keys=tuple(key for key in self.table.foreign_keys if names.issuperset(key.columns)),
            indexes=(),
            checks=(),
            comment=None,
            synonyms=(),
            definition=None,
        )
        left_out = len(self.table.columns) - len(columns)
        return replace(self, table=table, indexes=False, columns_left_out=left_out, abridged=True)

    def _column_line(self, column: Column) -> str:
        is_key = self.constraints and self.table.primary_key == (column.name,)
        words = [
            self.naming.name(column.name),
            column.type,
            column.enum_values and f"enum({','.join(map(text_literal, column.enum_values))})",
            "primary key" if is_key else not column.nullable and "not null",
            column.default and f"default {column.default}",
            column.generated and f"generated {column.generated}",
            column.mask and f"[masked: {column.mask}]",
        ]
        return commented(" ".join(word for word in words if word), column)

    def _constraint_lines(self) -> list[str]:
        table, naming = self.table, self.naming
        key_is_inline = len(table.primary_key) == 1 and table.column(table.primary_key[0])
        lines = [f"primary key ({naming.names(table.primary_key)})"] if table.primary_key and not key_is_inline else []
        lines += [
            f"({naming.names(key.columns)}) -> {naming.table(key.target)}({naming.names(key.target_columns)})"
            for key in table.foreign_keys
        ]
        if not self.indexes:  # otherwise each is there as a unique index
            lines += [f"unique ({self._indexed(index)})" for index in self._unique_keys()]
        return lines + [f"check {check}" for check in table.checks]

    def _constraint_data(self) -> list[dict[str, Any]]:
        table = self.table
        data: list[dict[str, Any]] = (
            [{"type": "primary_key", "columns": table.primary_key}] if table.primary_key else []
        )
        for key in table.foreign_keys:
            target = {"target": self.naming.label(key.target), "target_columns": key.target_columns}
            data.append({"type": "foreign_key", "columns": key.columns, **target})
        data += [{"type": "unique", "columns": index.columns} for index in self._unique_keys()]
        return data + [{"type": "check", "definition": check} for check in table.checks]

    def _unique_keys(self) -> list[Index]:
        return [index for index in self.table.indexes if index.unique and not index.primary and not index.predicate]

    def _other_indexes(self) -> list[Index]:
        """Those that the primary key's line does not already tell of."""
        return [index for index in self.table.indexes if self.indexes and not (index.primary and self.constraints)]

    def _index_line(self, index: Index) -> str:
        words = [
            "unique index" if index.unique else "index",
            index.name,
            f"({self._indexed(index)})",
            index.method and f"using {index.method}",
            index.predicate and f"where {index.predicate}",
        ]
        return " ".join(word for word in words if word)

    def _indexed(self, index: Index) -> str:
        return ", ".join(self.naming.name(part) if self.table.column(part) else part for part in index.columns)


def present(data: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if value is not None}


def commented(line: str, named: Table | Column, longest: int | None = None) -> str:
    comment = clip(named.comment, longest) if named.comment and longest else named.comment
    remarks = [comment, named.synonyms and f"also called {', '.join(named.synonyms)}"]
    return f"{line} -- {'; '.join(remark for remark in remarks if remark)}" if any(remarks) else line


def _column_data(column: Column) -> dict[str, Any]:
    return present(
        {
            "name": column.name,
            "type": column.type,
            "nullable": column.nullable,
            "default": column.default,
            "generated": column.generated,
            "enum_values": column.enum_values or None,
            "mask": column.mask,
            "comment": column.comment,
            "synonyms": column.synonyms or None,
        }
    )


def _index_data(index: Index) -> dict[str, Any]:
    details = {"unique": index.unique, "method": index.method, "predicate": index.predicate}
    return present({"name": index.name, "columns": index.columns, **details})
