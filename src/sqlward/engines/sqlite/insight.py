"""What SQLite can tell about a statement's plan and its tables' sizes."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sqlward.catalog.model import Table, TableKey
from sqlward.engines.base import PlanStep
from sqlward.engines.sqlite.catalog import fold, quote
from sqlward.engines.sqlite.connection import Connection
from sqlward.stages import Approved

_ACCESS = re.compile(r"(SCAN|SEARCH) (?:TABLE )?(.+?)(?: AS .+?)?(?: USING (.*)| VIRTUAL TABLE .*| LEFT-JOIN)?")
_INDEX = re.compile(r"(?:COVERING )?INDEX (.+?)(?: \(.*| LEFT-JOIN)?")
# These go on with a name; the other lines of a plan are fixed phrases, some with a number.
_NAMING = re.compile(r"MATERIALIZE|CO-ROUTINE|BLOOM FILTER|RIGHT-JOIN|USING (?:INDEX|ROWID SEARCH)")


def read_plan(statement: Approved, lines: Sequence[Sequence[Any]]) -> PlanStep:
    sources = _sources(statement)
    below = defaultdict(list)
    for number, parent, _, detail in lines:
        below[parent].append((number, detail))

    def step(number: int, detail: str) -> PlanStep:
        children = tuple(step(*line) for line in below[number])
        if not (access := _ACCESS.fullmatch(detail)) or re.fullmatch(r"SCAN (\d+ )?CONSTANT ROWS?", detail):
            phrase = _NAMING.match(detail)
            return PlanStep(phrase[0] if phrase else detail.rstrip("0123456789 "), children=children)
        operation, name, using = access.groups("")
        table = sources.get(fold(name.removeprefix("main.")))
        index = _INDEX.fullmatch(using)
        full_scan = table is not None and (operation == "SCAN" or using.startswith("AUTOMATIC"))
        rows = table.row_estimate if table and full_scan else None
        return PlanStep(operation, table.key if table else None, index[1] if index else None, full_scan, rows, children)

    return step(0, "QUERY PLAN")


def _sources(statement: Approved) -> dict[str, Table | None]:
    """A plan names a table by its alias. One that stands for several tables is given to none."""
    from sqlglot import exp, parse_one
    from sqlglot.errors import SqlglotError

    wanted = {fold(name) for name in statement.names}
    tables = {fold(key.name): table for key, table in statement.catalog.tables.items() if fold(key.name) in wanted}
    aliases: dict[str, Table | None] = {}
    for sql in [statement.sql, *(table.definition or "" for table in tables.values() if table.kind == "view")]:
        with suppress(SqlglotError):
            for node in parse_one(re.sub(r"\?\d+", "NULL", sql), read="sqlite").find_all(exp.Table):
                alias, table = fold(node.alias_or_name), tables.get(fold(node.name))
                aliases[alias] = table if aliases.get(alias, table) is table else None
    return {**tables, **aliases}


def statistics(tables: Sequence[Table], connection: Connection) -> dict[TableKey, dict[str, int | str]]:
    found = {}
    for table in tables:
        if table.kind != "table":
            continue
        ((rows,),) = connection.rows(f"SELECT count(*) FROM {quote(table.name)}")
        figures: dict[str, int | str] = {"rows": rows}
        with suppress(sqlite3.OperationalError):  # not every build has dbstat
            size = "SELECT coalesce(sum(pgsize), 0) FROM dbstat WHERE name = ? AND aggregate = 1"
            names = [table.name, *(index.name for index in table.indexes)]
            figures["size_bytes"] = sum(connection.rows(size, name)[0][0] for name in names)
        found[table.key] = figures
    return found
