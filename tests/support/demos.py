"""A demo's tables and rows on any engine, as a user's own database would have them."""

import re
from datetime import date, datetime

import orjson

from tests.support.servers import server_class

_PLAIN_TYPES = {
    "UUID": "VARCHAR(36)",
    "TIMESTAMPTZ": "TIMESTAMP",
    r"TEXT\[\]|JSONB": "VARCHAR(500)",
    "TEXT": "VARCHAR(500)",
    r" DEFAULT [^,\n]+| REFERENCES [^,\n]+| CHECK [^,\n]+|,\s+UNIQUE \(.*| UNIQUE| NOT NULL": "",
}


def literal(value):
    if isinstance(value, datetime):
        return f"TIMESTAMP '{value:%Y-%m-%d %H:%M:%S}'"
    if isinstance(value, date):
        return f"DATE '{value}'"
    if isinstance(value, list | dict):
        value = orjson.dumps(value).decode()
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else str(value)


def fill(database, schema, tables):
    """`tables` gives each table's rows as dicts."""
    for pattern, plain in _PLAIN_TYPES.items():
        schema = re.sub(pattern, plain, schema)
    script = [schema if "keys" in server_class(database.engine).features else schema.replace(" PRIMARY KEY", "")]
    for table, rows in tables.items():
        for start in range(0, len(rows), 400):
            values = ", ".join(f"({', '.join(literal(row[k]) for k in rows[0])})" for row in rows[start : start + 400])
            script.append(f"INSERT INTO {table} ({', '.join(rows[0])}) VALUES {values};")
    if database.engine == "sqlite":
        database.execute(re.sub("(TIMESTAMP|DATE) '", "'", "BEGIN; " + "\n".join(script) + "COMMIT;"))
        return database
    return database.define("\n".join(script))


def tables_of(batches):
    tables = {}
    for table, rows in batches:
        tables.setdefault(table, []).extend(rows)
    return tables
