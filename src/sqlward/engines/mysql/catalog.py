"""Builds a catalog from the rows of information_schema."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import groupby

from sqlward.catalog.model import Catalog, Column, ForeignKey, Index, Kind, Routine, Table, TableKey, TableKind
from sqlward.engines.mysql.catalog_queries import SystemRows
from sqlward.engines.mysql.dialect import dialect_for
from sqlward.engines.mysql.flavor import Flavor
from sqlward.engines.mysql.functions import VOLATILE, builtin_names
from sqlward.engines.mysql.lexicon import string_value
from sqlward.engines.mysql.version import Version
from sqlward.engines.mysql.wire import Row

_KINDS = {
    **dict.fromkeys(("tinyint", "smallint", "mediumint", "int", "bigint", "year", "bit"), Kind.INTEGER),
    **dict.fromkeys(("char", "varchar", "tinytext", "text", "mediumtext", "longtext", "enum", "set"), Kind.TEXT),
    **dict.fromkeys(("binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob"), Kind.BINARY),
    **dict.fromkeys(("float", "double"), Kind.FLOAT),
    **dict.fromkeys(("datetime", "timestamp"), Kind.TIMESTAMP),
    "decimal": Kind.DECIMAL,
    "date": Kind.DATE,
    "time": Kind.TIME,
    "json": Kind.JSON,
    "uuid": Kind.UUID,
}
_FOREIGN_ENGINES = {"FEDERATED", "CONNECT", "SPIDER"}
_STRING = r"'(?:[^'\\]|\\.|'')*+'"
_NAME_OR_STRING = re.compile(rf"""`[^`]*` | "[^"]*" | {_STRING}""", re.VERBOSE | re.DOTALL)
_VIEW_QUERY = re.compile(r"""(?:`[^`]*`|"[^"]*"|[^`"])*? VIEW (?:`[^`]*`|"[^"]*"|[^`"])*? AS (.*)""", re.DOTALL)
_CHECK_OPTION = re.compile(r" WITH (CASCADED|LOCAL) CHECK OPTION$")
_DISPLAY_WIDTH = re.compile(r"(?<=int)\((?!1\))\d+\)")


def build_catalog(
    rows: SystemRows, system: SystemRows, exact: Mapping[Row, str | None], flavor: Flavor, version: Version
) -> Catalog:
    builder = _Builder(flavor, exact)
    tables = {table.key: table for table in (*map(_as_system, builder.tables(system)), *builder.tables(rows))}
    routines: dict[str, tuple[Routine, ...]] = {
        name: (Routine("", name, "builtin", "volatile" if name in VOLATILE else "stable"),)
        for name in builtin_names(flavor.is_mariadb)
    }
    for row in rows["functions"]:
        routine = builder.function(row, version.search_path)
        routines[routine.name] = (*routines.get(routine.name, ()), routine)
    version.know(tables.values(), builtin_names(flavor.is_mariadb))
    return Catalog(tables, version.search_path, routines, version=version)


def _as_system(table: Table) -> Table:
    columns = tuple(replace(column, name=column.name.lower()) for column in table.columns)
    return Table(table.schema, table.name.lower(), table.kind, columns, system=True)


def _by_table(rows: list[Row]) -> defaultdict[Row, list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row[:2]].append(row[2:])
    return grouped


def _in_order(rows: list[Row]) -> Iterator[tuple[str, list[Row]]]:
    """The parts of each index or key, from rows that start with its name and their place in it."""
    for name, parts in groupby(sorted(rows, key=lambda row: (row[0], int(row[1]))), lambda row: row[0]):
        yield name, [part[2:] for part in parts]


class _Builder:
    def __init__(self, flavor: Flavor, exact: Mapping[Row, str | None]) -> None:
        self._flavor = flavor
        self._dialect = dialect_for(flavor)
        self._exact = exact
        self._column = cache(self._make_column)  # large schemas repeat the same columns many times

    def tables(self, rows: SystemRows) -> Iterator[Table]:
        columns, indexes, keys, checks, sizes = (
            _by_table(rows.get(part, [])) for part in ("columns", "indexes", "keys", "checks", "sizes")
        )
        views = {row[:2]: row for row in rows.get("views", ())}
        for schema, name, table_type, engine, comment, is_split in rows["tables"]:
            key = TableKey(schema, name)
            own = sorted(columns[key], key=lambda row: int(row[0]))
            shown = [self._column(*row[1:-2]) for row in own if "INVISIBLE" not in (row[6] or "")]
            tests = [self._expression(clause) for _, clause in sorted(checks[key])]
            is_view = "VIEW" in table_type
            kind: TableKind = "foreign table" if engine in _FOREIGN_ENGINES else "table"
            all_indexes = tuple(self._indexes(indexes[key]))
            # With no primary key, the server takes the first unique one of columns that cannot be NULL.
            implied = () if is_view else tuple(row[1] for row in own if row[-2] == "PRI")
            primary = next((index.columns for index in all_indexes if index.primary), implied)
            has_rowid = len(primary) == 1 and any(row[1] in primary and _KINDS.get(row[2]) == "integer" for row in own)
            count, size = sizes[key][0] if sizes[key] and not is_view else (None, None)
            yield Table(
                schema,
                name,
                "view" if is_view else "partitioned table" if is_split == "1" else kind,
                tuple(_as_json(column) if _json_check(column) in tests else column for column in shown),
                primary_key=primary,
                foreign_keys=tuple(_foreign_keys(keys[key])),
                indexes=all_indexes,
                checks=tuple(test for test in tests if test not in map(_json_check, shown)),
                comment=None if is_view else comment or None,
                definition=self._definition(views[key]) if key in views else None,
                pseudo_columns=(*[row[1] for row in own if "INVISIBLE" in (row[6] or "")], *["_rowid"] * has_rowid),
                row_estimate=None if count is None else int(count),
                size_bytes=None if size is None else int(size),
                granted=all("select" in row[-1] for row in own),
            )

    def _make_column(
        self,
        name: str,
        base: str,
        spelled: str,
        nullable: str,
        default: str | None,
        extra: str | None,
        generated: str | None,
        comment: str,
    ) -> Column:
        kind = _KINDS.get(base, Kind.OTHER)
        labels = tuple(map(string_value, re.findall(_STRING, spelled))) if base == "enum" else ()
        return Column(
            name,
            base if base in ("enum", "set") else _DISPLAY_WIDTH.sub("", spelled),
            kind,
            nullable == "YES",
            self._default(default, extra or "", kind),
            comment or None,
            labels,
            self._expression(generated) if generated else None,
        )

    def _default(self, text: str | None, extra: str, kind: Kind) -> str | None:
        """As SQL. MariaDB gives it so; MySQL gives the value itself, unless it is computed."""
        if "auto_increment" in extra:
            return "auto_increment"
        if text is None or self._flavor.is_mariadb:
            return None if text == "NULL" else text
        if "DEFAULT_GENERATED" in extra:
            return self._expression(text)
        return text if kind in (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT, Kind.BINARY) else self._dialect.literal(text)

    def _indexes(self, rows: list[Row]) -> Iterator[Index]:
        for name, parts in _in_order(rows):
            repeats, method, *_ = parts[0]
            columns = tuple(column or self._expression(expression or "") for *_, column, expression in parts)
            yield Index(name, columns, repeats == "0", name == "PRIMARY", None if method == "BTREE" else method.lower())

    def _expression(self, text: str) -> str:
        if not self._flavor.is_mariadb:  # MySQL escapes it once more, and puts it in parentheses
            text = re.sub(r"\\(.)", r"\1", text).replace("_utf8mb4'", "'")
            text = text[1:-1] if _is_wrapped(text) else text
        return self._respelled(text)

    def _definition(self, row: Row) -> str | None:
        """There is none for a login without SHOW VIEW."""
        text = row[2]
        if row in self._exact:
            found = _VIEW_QUERY.match(self._exact[row] or "")
            text = _CHECK_OPTION.sub("", found[1]) if found else None
        return self._respelled(text) if text else None

    def _respelled(self, text: str) -> str:
        """The server prints strings with backslashes, even where its mode does not read them."""
        if self._flavor.backslash_escapes:
            return text
        literal = self._dialect.literal
        return _NAME_OR_STRING.sub(
            lambda found: literal(string_value(found[0])) if found[0][0] == "'" else found[0], text
        )

    def function(self, row: Row, search_path: tuple[str, ...]) -> Routine:
        schema, name, body, modes, language = row
        reads_alike = Flavor.lexical(modes) == self._flavor.modes and "ORACLE" not in modes
        is_exact = row not in self._exact or (self._exact[row] or "").endswith(body)
        return Routine(
            schema,
            self._dialect.fold(name),
            "user",
            "volatile",
            language.lower(),
            body=body if reads_alike and is_exact else None,
            own_search_path=(schema,) != search_path,
        )


def _is_wrapped(text: str) -> bool:
    depth, bare = 0, _NAME_OR_STRING.sub("''", text)
    for character in bare[:-1]:
        depth += (character == "(") - (character == ")")
        if not depth:
            return False
    return bool(depth)


def _foreign_keys(rows: list[Row]) -> Iterator[ForeignKey]:
    for _, parts in _in_order(rows):
        columns, schemas, names, targets = zip(*parts, strict=True)
        yield ForeignKey(columns, TableKey(schemas[0], names[0]), targets)


def _json_check(column: Column) -> str:
    """MariaDB's JSON is text with this check."""
    return f"json_valid(`{column.name}`)" if column.type == "longtext" else ""


def _as_json(column: Column) -> Column:
    return replace(column, type="json", kind=Kind.JSON)
