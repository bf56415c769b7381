"""Reads the schema of an attached DuckDB database."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from sqlward.catalog.model import Catalog, Column, ForeignKey, Index, Routine, Table, TableKey
from sqlward.engines.duckdb.dialect import DUCKDB
from sqlward.engines.duckdb.instance import Cursor
from sqlward.engines.duckdb.values import enum_values, kind_of, shown_type
from sqlward.errors import Refusal
from sqlward.sql.lexer import Lexeme, at, closing, lex, unquoted

SCHEMA = "main"
SYSTEM_SCHEMA = "information_schema"

# A schema inside another is not served.
_SCHEMAS = "SELECT oid FROM duckdb_schemas() WHERE database_name = current_database() AND parent_schema IS NULL"
_RELATIONS = f"""
SELECT table_oid, schema_name, table_name, comment, estimated_size, sql FROM duckdb_tables()
WHERE schema_oid IN ({_SCHEMAS}) UNION ALL
SELECT view_oid, schema_name, view_name, comment, NULL, sql FROM duckdb_views() WHERE schema_oid IN ({_SCHEMAS})
UNION ALL SELECT view_oid, schema_name, view_name, NULL, NULL, NULL FROM duckdb_views()
WHERE database_name = 'system' AND schema_name = '{SYSTEM_SCHEMA}' ORDER BY 2, 3"""
_COLUMNS = """
SELECT table_oid, column_name, data_type, is_nullable, column_default, comment, generation_expression
FROM duckdb_columns() WHERE column_name IS NOT NULL ORDER BY table_oid, column_index"""
_CONSTRAINTS = """
SELECT table_oid, constraint_type, constraint_name, constraint_column_names, expression, referenced_table,
    referenced_column_names FROM duckdb_constraints() ORDER BY table_oid, constraint_index"""
_INDEXES = "SELECT table_oid, index_name, is_unique, sql FROM duckdb_indexes() ORDER BY index_name"
_BUILTINS = """
SELECT function_name, bool_or(stability = 'VOLATILE' OR has_side_effects) FROM duckdb_functions()
WHERE internal GROUP BY function_name"""
_MACROS = """
SELECT schema_name, function_name, function_type, macro_definition FROM duckdb_functions() WHERE NOT internal
ORDER BY ALL"""
_DEFINITIONS = f"""
SELECT schema_name, sql, comment FROM duckdb_tables() UNION ALL
SELECT schema_name, sql, comment FROM duckdb_views() WHERE NOT internal UNION ALL
SELECT schema_name, sql, comment FROM duckdb_indexes() UNION ALL
SELECT table_name, column_name, comment FROM duckdb_columns() WHERE comment IS NOT NULL UNION ALL
SELECT schema_name, function_name, macro_definition FROM ({_MACROS}) ORDER BY ALL"""


def schema_digest(cursor: Cursor) -> bytes:
    return hashlib.sha256(repr(cursor.execute(_DEFINITIONS).fetchall()).encode()).digest()


def column_of(name: str, type_name: str) -> Column:
    return Column(name, shown_type(type_name), kind_of(type_name), enum_values=enum_values(type_name))


def type_names(cursor: Cursor) -> frozenset[str]:
    return frozenset(name for (name,) in cursor.execute("SELECT lower(type_name) FROM duckdb_types()").fetchall())


def read_catalog(cursor: Cursor, name: str, version: object) -> Catalog:
    columns, constraints, indexes = (_by_table(cursor, sql) for sql in (_COLUMNS, _CONSTRAINTS, _INDEXES))
    tables = []
    for oid, schema, table_name, comment, rows, sql in cursor.execute(_RELATIONS).fetchall():
        table = Table(schema, table_name, "view", tuple(_column(*row) for row in columns[oid]), comment=comment or None)
        if sql is None:
            table = replace(table, system=True)
        elif rows is None:
            table = replace(table, definition=_query_of(sql))
        else:
            pseudo = () if any(column.name.lower() == "rowid" for column in table.columns) else ("rowid",)
            table = replace(table, kind="table", row_estimate=rows, pseudo_columns=pseudo)
            table = _constrained(table, constraints[oid], indexes[oid])
        tables.append(table)
    linked = {table.key: table for table in _linked(tables)}
    return Catalog(linked, (SCHEMA,), _routines(cursor), type_names(cursor), version, name)


def _by_table(cursor: Cursor, sql: str) -> dict[int, list[Sequence[Any]]]:
    found = defaultdict(list)
    for oid, *row in cursor.execute(sql).fetchall():
        found[oid].append(row)
    return defaultdict(list, found)


def _column(name: str, type_name: str, nullable: bool, default: str, comment: str, generated: str | None) -> Column:
    column = replace(column_of(name, type_name), nullable=nullable, comment=comment or None)
    if generated:
        cast = re.fullmatch(rf"CAST\((.*) AS {re.escape(type_name)}\)", generated, re.DOTALL)
        return replace(column, generated=cast[1] if cast else generated)
    return replace(column, default=default)


def _constrained(table: Table, constraints: list[Sequence[Any]], indexes: list[Sequence[Any]]) -> Table:
    found = [Index(name, _keys_of(sql), unique) for name, unique, sql in indexes]
    for kind, name, columns, expression, target, target_columns in constraints:
        if kind in ("PRIMARY KEY", "UNIQUE"):
            found.append(Index(name, tuple(columns), unique=True, primary=kind != "UNIQUE"))
        elif kind == "FOREIGN KEY":
            key = ForeignKey(tuple(columns), TableKey(table.schema, target), tuple(target_columns))
            table = replace(table, foreign_keys=(*table.foreign_keys, key))
        elif kind == "CHECK":
            table = replace(table, checks=(*table.checks, _bare(expression)))
    return replace(table, indexes=tuple(found), primary_key=next((i.columns for i in found if i.primary), ()))


def _linked(tables: list[Table]) -> Iterator[Table]:
    """A foreign key names its target in whatever letter case it was written."""
    by_name = {(table.schema, table.name.lower()): table for table in tables}

    def link(key: ForeignKey) -> ForeignKey:
        target = by_name.get((key.target.schema, key.target.name.lower()))
        if target is None:
            return key
        spelled = {column.name.lower(): column.name for column in target.columns}
        return ForeignKey(key.columns, target.key, tuple(spelled.get(c.lower(), c) for c in key.target_columns))

    return (replace(table, foreign_keys=tuple(map(link, table.foreign_keys))) for table in tables)


def _lexemes(sql: str) -> list[Lexeme]:
    try:
        return lex(sql, DUCKDB)
    except Refusal:
        return []


def _query_of(create_view: str) -> str:
    keyword = next((lexeme for lexeme in _lexemes(create_view) if lexeme.word == "as"), None)
    return create_view[keyword.end if keyword else 0 :].strip().removesuffix(";")


def _bare(expression: str) -> str:
    lexemes = _lexemes(expression)
    while at(lexemes, 0).word == "(" and closing(lexemes, 0) == len(lexemes) - 1:
        lexemes = lexemes[1:-1]
    if len(lexemes) == 1 and lexemes[0].kind == "quoted":
        return unquoted(lexemes[0].text)
    return expression[lexemes[0].start : lexemes[-1].end] if lexemes else expression


def _keys_of(create_index: str) -> tuple[str, ...]:
    keys, depth, start = [], 0, 0
    for lexeme in _lexemes(create_index):
        if depth == 1 and lexeme.word in (",", ")"):
            keys.append(_bare(create_index[start : lexeme.start]))
        if (depth, lexeme.word) in ((0, "("), (1, ",")):
            start = lexeme.end
        depth += (lexeme.word == "(") - (lexeme.word == ")")
    return tuple(keys)


def _routines(cursor: Cursor) -> dict[str, tuple[Routine, ...]]:
    routines: dict[str, tuple[Routine, ...]] = {
        name: (Routine(SCHEMA, name, "builtin", "volatile" if volatile else "immutable"),)
        for name, volatile in cursor.execute(_BUILTINS).fetchall()
    }
    for schema, name, kind, definition in cursor.execute(_MACROS).fetchall():
        body = definition if kind == "table_macro" else f"SELECT {definition}"
        # In another schema, a macro's bare names mean that schema's tables first.
        macro = Routine(schema, name, "user", "stable", "sql", body=body, own_search_path=schema != SCHEMA)
        routines[DUCKDB.fold(name)] = (*routines.get(DUCKDB.fold(name), ()), macro)
    return routines
