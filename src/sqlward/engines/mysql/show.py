"""SHOW and DESCRIBE. The server answers a caller who may see everything; others are answered from their catalog."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlward.catalog.model import Column, Table
from sqlward.errors import STATEMENT_NOT_ALLOWED, SYNTAX_ERROR, UNKNOWN_TABLE, Refusal
from sqlward.sql.dialect import Dialect, Picture, Shown
from sqlward.sql.lexer import Lexeme, at, closing, unquoted

_OF_A_TABLE = re.compile(r"(full )?(columns|fields)|index|indexes|keys|create (table|view)")
_OF_A_SCHEMA = re.compile(r"(full )?tables|table status|triggers|events")
_OF_THE_SERVER = re.compile(
    r"(global |session )?(variables|status)|(full )?processlist|(storage )?engines|character set|charset|collation"
    r"|plugins|(function|procedure) status|databases|schemas"
)
_PLAIN_VARIABLE = (
    "Variable_name NOT REGEXP 'password$|passwd|pwd|secret|token$|_auth$|_key$|init_(connect|slave|replica)'"
)
_FORMS = "Use SHOW TABLES, COLUMNS, INDEX, CREATE TABLE or DATABASES, or get_table_schema."

Cells = Sequence[str | int | None]


class _Request(NamedTuple):
    topic: str
    names: list[str]  # a schema, a table, or both
    like: str | None  # as SQL, like `where`
    where: str | None


def show(sql: str, lexemes: Sequence[Lexeme], picture: Picture, dialect: Dialect) -> Shown:
    request = _parse(sql, lexemes)
    topic, names = request.topic, request.names
    if _OF_A_TABLE.fullmatch(topic) and 1 <= len(names) <= 2:
        table = picture.find(tuple(name if dialect.table_names_keep_case else dialect.fold(name) for name in names))
        if picture.confined:
            return _from_rows(
                request, *_about_table(topic, picture.visible.tables.get(table.key, table), dialect), dialect
            )
        return _from_server(request, f"{'' if topic.startswith('create') else 'FROM '}{dialect.quoted(*table.key)}")
    if _OF_A_SCHEMA.fullmatch(topic) and len(names) <= 1:
        schema = _schema(names, picture, dialect)
        if topic.endswith("tables"):
            tables = sorted((t for t in picture.visible.tables.values() if t.schema == schema), key=lambda t: t.name)
            rows = [(table.name, "VIEW" if table.kind == "view" else "BASE TABLE") for table in tables]
            return _from_rows(request, [f"Tables_in_{schema}", "Table_type"][: len(topic.split())], rows, dialect)
        target = f"FROM {dialect.quoted(schema)}"
    elif _OF_THE_SERVER.fullmatch(topic) and not names:
        if topic in ("databases", "schemas"):
            return _from_rows(request, ["Database"], [(name,) for name in sorted(_schemas(picture))], dialect)
        target = ""
    else:
        raise Refusal(STATEMENT_NOT_ALLOWED, "This form of SHOW is not answered.", _FORMS, risk="medium")
    if picture.confined:
        raise Refusal(
            STATEMENT_NOT_ALLOWED, f"SHOW {topic.upper()} looks past your role's rules.", _FORMS, risk="medium"
        )
    if topic.endswith("variables"):
        wanted = f"Variable_name LIKE {request.like}" if request.like else request.where or "1"
        request = request._replace(like=None, where=f"IF({_PLAIN_VARIABLE}, ({wanted}), 0)")
    return _from_server(request, target)


def _parse(sql: str, lexemes: Sequence[Lexeme]) -> _Request:
    index, words, names = 1, list[str](), list[str]()
    while (word := at(lexemes, index).word).isalpha() and word not in ("from", "in", "like", "where"):
        if words[:1] == ["create"] and len(words) == 2:
            break
        words.append(word)
        index += 1
    bare = words[:1] == ["create"]
    while bare or at(lexemes, index).word in ("from", "in"):
        index += not bare
        parts = [at(lexemes, index + step) for step in ((0, 2) if at(lexemes, index + 1).word == "." else (0,))]
        if not all(part.name for part in parts):
            raise Refusal(SYNTAX_ERROR, "SHOW or DESCRIBE lacks a name.", _FORMS, risk="low")
        names[:0] = [unquoted(part.text) if part.kind == "quoted" else part.text for part in parts]
        index, bare = index + 2 * len(parts) - 1, False
    clause, rest = at(lexemes, index), lexemes[index + 1 :]
    request = _Request(" ".join(words), names, None, None)
    if clause.word == "like" and len(rest) == 1 and rest[0].kind == "string":
        return request._replace(like=rest[0].text)
    if clause.word == "where" and rest and _is_balanced(rest):
        return request._replace(where=sql[rest[0].start : rest[-1].end])
    if index < len(lexemes):
        raise Refusal(SYNTAX_ERROR, f"SHOW cannot be read from {clause.text[:40]!r} on.", _FORMS, risk="low")
    return request


def _is_balanced(lexemes: Sequence[Lexeme]) -> bool:
    opener, closer = (Lexeme("symbol", 0, 0, mark, "", mark) for mark in "()")
    return closing([opener, *lexemes, closer], 0) == len(lexemes) + 1


def _schemas(picture: Picture) -> set[str]:
    return {*picture.visible.search_path, *[key.schema for key in picture.visible.tables]}


def _schema(names: list[str], picture: Picture, dialect: Dialect) -> str:
    for name in names or picture.visible.search_path:
        for schema in _schemas(picture):
            if schema == name or (not dialect.table_names_keep_case and dialect.fold(schema) == dialect.fold(name)):
                return schema
    message = f"There is no database {names[0][:200]}." if names else "The connection has no default database."
    raise Refusal(UNKNOWN_TABLE, message, "SHOW DATABASES lists those that you can name after FROM.")


def _judged(request: _Request) -> str:
    return f"SELECT 1 WHERE ({request.where or 1})"


def _from_server(request: _Request, target: str) -> Shown:
    clause = f" LIKE {request.like}" if request.like else f" WHERE ({request.where})" if request.where else ""
    return Shown(_judged(request), f"SHOW {request.topic} {target}{clause}")


def _from_rows(request: _Request, names: Sequence[str], rows: Sequence[Cells], dialect: Dialect) -> Shown:
    def spelled(cell: str | int | None) -> str:
        return "NULL" if cell is None else dialect.literal(cell) if isinstance(cell, str) else str(cell)

    inner = [f"c{number}" for number in range(len(names))]  # a derived table's columns have short names
    selects = [f"SELECT {', '.join(f'NULL AS {name}' for name in inner)} FROM DUAL WHERE FALSE"]
    selects += [f"SELECT {', '.join(map(spelled, row[: len(names)]))}" for row in rows]
    shown = ", ".join(f"{column} AS {dialect.quoted(name)}" for column, name in zip(inner, names, strict=True))
    clause = f" WHERE c0 LIKE {request.like}" if request.like else f" HAVING ({request.where})" if request.where else ""
    return Shown(_judged(request), f"SELECT {shown} FROM ({' UNION ALL '.join(selects)}) shown{clause}")


def _about_table(topic: str, table: Table, dialect: Dialect) -> tuple[list[str], list[Cells]]:
    if topic.startswith("create"):
        word = "View" if table.kind == "view" else "Table"
        return [word, f"Create {word}"], [(table.name, _create(table, dialect))]
    if topic.endswith(("columns", "fields")):
        names = ["Field", "Type", "Null", "Key", "Default", "Extra", *(["Comment"] if "full" in topic else [])]
        return names, [_field(column, table) for column in table.columns]
    return ["Table", "Non_unique", "Key_name", "Seq_in_index", "Column_name", "Index_type"], [
        (table.name, int(not index.unique), index.name, place, column, (index.method or "btree").upper())
        for index in table.indexes
        for place, column in enumerate(index.columns, 1)
    ]


def _field(column: Column, table: Table) -> Cells:
    led = [index for index in table.indexes if index.columns[0] == column.name]
    key = "UNI" if any(index.unique and len(index.columns) == 1 for index in led) else "MUL" if led else ""
    counts = column.default == "auto_increment"
    return (
        column.name,
        _type(column),
        "YES" if column.nullable else "NO",
        "PRI" if column.name in table.primary_key else key,
        None if counts else column.default,
        "auto_increment" if counts else "GENERATED" if column.generated else "",
        column.comment or "",
    )


def _type(column: Column) -> str:
    labels = ",".join("'" + label.replace("'", "''") + "'" for label in column.enum_values)
    return f"{column.type}({labels})" if labels else column.type


def _create(table: Table, dialect: Dialect) -> str:
    name = dialect.quoted(table.name)
    if table.kind != "view":
        return f"CREATE TABLE {name} (\n  " + ",\n  ".join(_members(table, dialect)) + "\n)"
    columns = ", ".join(dialect.quoted(column.name) for column in table.columns)
    return f"CREATE VIEW {name} ({columns})" + (f" AS {table.definition}" if table.definition else "")


def _members(table: Table, dialect: Dialect) -> Iterator[str]:
    def listed(names: Sequence[str]) -> str:
        return f"({', '.join(name if '`' in name else dialect.quoted(name) for name in names)})"

    for column in table.columns:
        parts = [
            dialect.quoted(column.name),
            _type(column),
            column.generated and f"AS ({column.generated})",
            not column.nullable and "NOT NULL",
            "AUTO_INCREMENT" if column.default == "auto_increment" else column.default and f"DEFAULT {column.default}",
            column.comment and f"COMMENT {dialect.literal(column.comment)}",
        ]
        yield " ".join(part for part in parts if part)
    for index in table.indexes:
        kind = "UNIQUE " if index.unique else f"{index.method.upper()} " if index.method else ""
        yield ("PRIMARY KEY " if index.primary else f"{kind}KEY {dialect.quoted(index.name)} ") + listed(index.columns)
    for key in table.foreign_keys:
        target = dialect.quoted(*key.target[key.target.schema == table.schema :])
        yield f"FOREIGN KEY {listed(key.columns)} REFERENCES {target} {listed(key.target_columns)}"
    yield from (f"CHECK ({check})" for check in table.checks)
