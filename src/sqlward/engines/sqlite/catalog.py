"""Builds a catalog from a file's schema table and pragmas."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import groupby
from operator import itemgetter
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from sqlward.catalog.model import Catalog, Column, ForeignKey, Index, Kind, Routine, Table, TableKey, TableKind
from sqlward.engines.sqlite import definitions
from sqlward.engines.sqlite.connection import Connection

SCHEMA = "main"
_ROWID_NAMES = ("rowid", "oid", "_rowid_")
_HIDDEN = 1
_DETERMINISTIC = 0x800
_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)  # SQLite folds no other letters
_SHADOW_SUFFIXES = re.compile("content|segments|segdir|docsize|stat|data|idx|config|node|rowid|parent")
# The first word that a declared type holds decides.
_KINDS = {
    "INTERVAL": Kind.OTHER,
    "POINT": Kind.OTHER,
    "INT": Kind.INTEGER,
    **dict.fromkeys(("CHAR", "CLOB", "TEXT", "STRING"), Kind.TEXT),
    "BLOB": Kind.BINARY,
    **dict.fromkeys(("REAL", "FLOA", "DOUB"), Kind.FLOAT),
    **dict.fromkeys(("DEC", "NUM", "MONEY"), Kind.DECIMAL),
    "BOOL": Kind.BOOLEAN,
    **dict.fromkeys(("DATETIME", "TIMESTAMP"), Kind.TIMESTAMP),
    "DATE": Kind.DATE,
    "TIME": Kind.TIME,
    "JSON": Kind.JSON,
    "UUID": Kind.UUID,
}


def fold(name: str) -> str:
    return name.translate(_LOWER)


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def read_catalog(connection: Connection) -> Catalog:
    # The version is read first: a change during the reading makes this catalog stale, never wrongly current.
    version = connection.version()
    objects = connection.rows("SELECT type, name, coalesce(sql, ''), rootpage FROM sqlite_master ORDER BY name")
    index_sql = {name: sql for kind, name, sql, _ in objects if kind == "index"}
    analysed = _analysed_rows(connection)
    tables = {}
    for kind, name, sql, root_page in [*objects, ("table", "sqlite_master", "", 1), ("table", "sqlite_schema", "", 1)]:
        if kind in ("table", "view"):
            table_kind: TableKind = "view" if kind == "view" else "table" if root_page else "virtual table"
            tables[fold(name)] = _table(connection, table_kind, name, sql, index_sql, analysed.get(name))
    linked = [_linked(connection, table, tables) for table in tables.values()]
    return Catalog({table.key: table for table in linked}, (SCHEMA,), _routines(connection), version=version)


def _tolerant(connection: Connection, sql: str) -> list[Any]:
    """No rows for a broken view or a table whose module is missing."""
    try:
        return connection.rows(sql)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_ERROR:
            raise
        return []


@cache
def _kind(declared: str) -> Kind:
    return next((kind for word, kind in _KINDS.items() if word in declared.upper()), Kind.OTHER)


def _table(
    connection: Connection, kind: TableKind, name: str, sql: str, index_sql: Mapping[str, str], estimate: int | None
) -> Table:
    rows = _tolerant(connection, f"PRAGMA table_xinfo({quote(name)})")
    key = tuple(row[1] for row in sorted(rows, key=itemgetter(5)) if row[5])
    indexes = tuple(_indexes(connection, name, index_sql)) if kind == "table" else ()
    key_is_rowid = kind == "table" and len(key) == 1 and not any(index.primary for index in indexes)
    generated = dict(definitions.table_expressions(sql, "AS")) if any(row[6] > _HIDDEN for row in rows) else {}
    columns = tuple(
        Column(
            column,
            declared,
            _kind(declared),
            nullable=not (required or (in_key and key_is_rowid)),
            default=default,
            generated=generated.get(position),
        )
        for position, column, declared, required, default, in_key, hidden in rows
        if hidden != _HIDDEN
    )
    taken = {fold(row[1]) for row in rows}
    rowids = tuple(alias for alias in _ROWID_NAMES if alias not in taken) if kind != "view" else ()
    if kind == "table" and rowids:
        # Each end of the tree is one descent. A table WITHOUT ROWID has no such column.
        ends = ", ".join(f"(SELECT {end}({rowids[0]}) FROM {quote(name)})" for end in ("min", "max"))
        if not (span := _tolerant(connection, f"SELECT {ends}")):
            rowids = ()
        if estimate is None:
            estimate = _estimate(connection, name, *(span[0] if span else (None, None)))
    has_checks = kind == "table" and "CHECK" in sql.upper()
    define = {"view": definitions.view_query, "virtual table": definitions.module_call}.get(kind)
    return Table(
        SCHEMA,
        name,
        kind,
        columns,
        primary_key=key,
        indexes=indexes,
        checks=tuple(check for _, check in definitions.table_expressions(sql, "CHECK")) if has_checks else (),
        definition=define(sql) if define else None,
        pseudo_columns=(*(row[1] for row in rows if row[6] == _HIDDEN), *rowids),
        row_estimate=estimate,
        system=fold(name).startswith("sqlite_"),
    )


def _estimate(connection: Connection, name: str, low: int | None, high: int | None, sample: int = 1000) -> int | None:
    """Exact for a small table. Otherwise the span of its rowids, unless the first of them are too sparse to say."""
    ((count,),) = connection.rows(f"SELECT count(*) FROM (SELECT 1 FROM {quote(name)} LIMIT {sample})")
    if count < sample:
        return int(count)
    ((pages, page_size),) = connection.rows("SELECT * FROM pragma_page_count, pragma_page_size")
    most_that_fit = pages * page_size // 8
    return high - low + 1 if low is not None and high is not None and high - low < most_that_fit else None


def _analysed_rows(connection: Connection) -> dict[str, int]:
    counts: dict[str, int] = {}
    for name, count in _tolerant(connection, "SELECT tbl, max(CAST(stat AS INTEGER)) FROM sqlite_stat1 GROUP BY 1"):
        with suppress(TypeError):
            counts[name] = int(count)
    return counts


def _indexes(connection: Connection, table: str, index_sql: Mapping[str, str]) -> Iterator[Index]:
    listed = connection.rows(f"PRAGMA index_list({quote(table)})")
    for _, name, unique, origin, partial in sorted(listed, key=itemgetter(1)):
        sql = index_sql.get(name, "")
        columns = [row[2] for row in connection.rows(f"PRAGMA index_info({quote(name)})")]
        if None in columns:
            columns = [column or term for column, term in zip(columns, definitions.index_terms(sql), strict=False)]
        predicate = definitions.index_predicate(sql) if partial else None
        yield Index(name, tuple(columns), bool(unique), origin == "pk", predicate=predicate)


def _linked(connection: Connection, table: Table, tables: Mapping[str, Table]) -> Table:
    """The table with its foreign keys, or with the virtual table that it stores."""
    if table.kind != "table":
        return table
    stem, _, suffix = fold(table.name).rpartition("_")
    if _SHADOW_SUFFIXES.fullmatch(suffix) and (owner := tables.get(stem)) and owner.kind == "virtual table":
        return replace(table, parents=(owner.key,), is_part=True)
    keys = []
    for _, group in groupby(connection.rows(f"PRAGMA foreign_key_list({quote(table.name)})"), itemgetter(0)):
        _, _, targets, own, theirs, *_ = zip(*group, strict=True)
        if target := tables.get(fold(targets[0])):
            theirs = target.primary_key if None in theirs else _as_declared(target, theirs)
            if len(theirs) == len(own):
                keys.append(ForeignKey(_as_declared(table, own), TableKey(SCHEMA, target.name), theirs))
    return replace(table, foreign_keys=tuple(reversed(keys))) if keys else table


def _as_declared(table: Table, names: tuple[str, ...]) -> tuple[str, ...]:
    declared = {fold(column.name): column.name for column in table.columns}
    return tuple(declared[fold(name)] for name in names if fold(name) in declared)


def _routines(connection: Connection) -> dict[str, tuple[Routine, ...]]:
    routines = defaultdict(set)
    for name, _, kind, _, _, flags in connection.rows("PRAGMA function_list"):
        steady = kind != "s" or flags & _DETERMINISTIC
        routines[name].add(Routine(SCHEMA, name, "builtin", "immutable" if steady else "volatile"))
    return {name: tuple(overloads) for name, overloads in routines.items()}
