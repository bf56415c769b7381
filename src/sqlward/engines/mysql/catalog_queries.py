"""Reads information_schema. Every row starts with the schema and the name of a table or a function."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlward.catalog.model import TableKey
from sqlward.engines.mysql.connection import Connection
from sqlward.engines.mysql.dialect import OPEN_SYSTEM_TABLES, SYSTEM_SCHEMAS
from sqlward.engines.mysql.values import one_of
from sqlward.engines.mysql.wire import Row
from sqlward.sql.lexer import unquoted

SystemRows = dict[str, list[Row]]

_QUOTED = "`(?:[^`]|``)+`"
_QUALIFIED_TABLE = re.compile(rf"(?:\bfrom |join )\(*({_QUOTED})\.({_QUOTED})")
_IS_OPEN = re.compile(OPEN_SYSTEM_TABLES, re.VERBOSE | re.IGNORECASE).fullmatch


class _Part(NamedTuple):
    source: str
    columns: str
    schema: str = "table_schema"
    name: str = "table_name"
    condition: str = "TRUE"


_COLUMNS = "ordinal_position, column_name, data_type, column_type, is_nullable, column_default, extra"
_INDEXES = "index_name, seq_in_index, non_unique, index_type, column_name"
_PARTS = {
    "tables": _Part("tables", "table_type, engine, table_comment, create_options LIKE '%partitioned%'"),
    "columns": _Part("columns", f"{_COLUMNS}, generation_expression, column_comment, column_key, privileges"),
    "views": _Part("views", "view_definition"),
    "indexes": _Part("statistics", f"{_INDEXES}, expression"),
    "functions": _Part(
        "routines",
        "routine_definition, sql_mode, COALESCE(external_language, 'SQL')",
        "routine_schema",
        "routine_name",
        "routine_type = 'FUNCTION'",
    ),
    "sizes": _Part("tables", "table_rows, data_length + index_length"),
    "keys": _Part(
        "key_column_usage",
        "constraint_name, ordinal_position, column_name, referenced_table_schema, referenced_table_name, "
        "referenced_column_name",
        condition="referenced_table_name IS NOT NULL",
    ),
    "checks": _Part(
        "table_constraints JOIN information_schema.check_constraints USING (constraint_schema, constraint_name)",
        "constraint_name, check_clause",
        condition="constraint_type = 'CHECK'",
    ),
}
_MARIADB_PARTS = _PARTS | {
    "indexes": _Part("statistics", f"{_INDEXES}, NULL"),
    "checks": _Part("check_constraints", "constraint_name, check_clause", "constraint_schema"),
}
EVERY_PART = tuple(_PARTS)


class Scope(NamedTuple):
    schemas: tuple[str, ...]  # none for all but the system's
    others: frozenset[TableKey] = frozenset()  # what their views read in other schemas


async def read_rows(
    connection: Connection, scope: Scope, parts: Collection[str], names: Collection[str] | None, deadline: float
) -> SystemRows:
    """`names` are matched in any letter case."""
    server = connection.server
    schemas = sorted({*scope.schemas, *[key.schema for key in scope.others]})
    asked = []
    for part in parts:
        source, columns, schema, name, condition = (_MARIADB_PARTS if server.flavor.is_mariadb else _PARTS)[part]
        if names is not None:
            column = name if server.flavor.is_mariadb else f"LOWER({name})"
            condition += f" AND ({one_of(name, names, server.dialect)} OR {one_of(column, names, server.dialect)})"
        for within in [one_of(schema, [one], server.dialect) for one in schemas] or [
            f"{schema} NOT IN {SYSTEM_SCHEMAS}"
        ]:
            sql = f"SELECT {schema}, {name}, {columns} FROM information_schema.{source} WHERE {within} AND {condition}"
            asked.append((part, sql))
    found: dict[str, dict[Row, None]] = defaultdict(dict)  # MariaDB gives a row twice for schemas that differ in case
    served = {schema if server.flavor.names_keep_case else schema.lower() for schema in scope.schemas}
    for (part, _), rows in zip(asked, await connection.query([sql for _, sql in asked], deadline), strict=True):
        for row in rows:
            if not served or row[0] in served or row[:2] in scope.others or _is_among(row[0], served, connection):
                found[part][row] = None
    return {part: list(found[part]) for part in parts}


def _is_among(schema: str, lower_names: Collection[str], connection: Connection) -> bool:
    return not connection.server.flavor.names_keep_case and schema.lower() in lower_names


async def find_scope(connection: Connection, schemas: tuple[str, ...], deadline: float) -> Scope:
    """A view's tables belong to the catalog wherever they are, or their masks could not follow them."""
    scope = Scope(schemas)
    while schemas:
        views = (await read_rows(connection, scope, ["views"], None, deadline))["views"]
        read = {TableKey(*map(unquoted, pair)) for view in views for pair in _QUALIFIED_TABLE.findall(view[2] or "")}
        others = frozenset(key for key in read if key.schema not in (*schemas, *SYSTEM_SCHEMAS))
        if others <= scope.others:
            break
        scope = Scope(schemas, others | scope.others)
    return scope


async def read_system_tables(connection: Connection, deadline: float) -> SystemRows:
    """The server's own tables, with the columns of those that can be read."""
    rows = await read_rows(connection, Scope(SYSTEM_SCHEMAS), ["tables"], None, deadline)
    names = {row[1] for row in rows["tables"] if _IS_OPEN(row[1])}
    rows |= await read_rows(connection, Scope(SYSTEM_SCHEMAS), ["columns"], names, deadline)
    return rows


async def read_exact_texts(connection: Connection, rows: SystemRows, deadline: float) -> Mapping[Row, str | None]:
    """information_schema loses a view's rarer characters and a function's escapes, so these are read again."""
    quoted = connection.server.dialect.quoted
    asked = [(row, "VIEW", 1) for row in rows["views"] if "?" in (row[2] or "")]
    asked += [(row, "FUNCTION", 2) for row in rows["functions"] if re.search("['\"]", row[2] or "")]
    results = await connection.attempt([f"SHOW CREATE {kind} {quoted(*row[:2])}" for row, kind, _ in asked], deadline)
    return {
        row: result.rows[0][at] if result.rows else None for (row, _, at), result in zip(asked, results, strict=True)
    }
