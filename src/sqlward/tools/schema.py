"""`get_table_schema` and `get_multiple_table_schemas`. They show the caller's own picture of the catalog, no more."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sqlward.catalog import overview
from sqlward.catalog.describe import Description, present
from sqlward.catalog.model import Table, TableKey
from sqlward.catalog.naming import Naming
from sqlward.errors import NOT_FOUND, UNKNOWN_TABLE, Refusal
from sqlward.policy.access import Access
from sqlward.results.answer import Answer
from sqlward.results.budget import largest, too_large
from sqlward.results.model import Note
from sqlward.results.reply import render_answer
from sqlward.results.text import clip, one_line
from sqlward.results.values import dump
from sqlward.tools.model import Call, Tool
from sqlward.tools.params import Param, shown
from sqlward.tools.resources import Resource

_LONGEST_NAME = 500
_LONGEST_TIME = 9_999_999.99  # stands in for execution_time_ms while an answer is measured
_ABRIDGED = Note(
    "truncated",
    "Details or columns (marked …) were left out to fit. Ask for fewer tables, "
    "or pass table_name='TABLE.prefix*' for some of a table's columns.",
)


async def get_table_schema(
    call: Call, table_name: str | None, include_constraints: bool, include_indexes: bool, include_statistics: bool
) -> Answer:
    access = await call.database.access(call.caller)
    if not table_name or table_name.isspace():
        return _overview(call, access, overview.list_tables(access.visible))
    try:
        table = access.find(table_name)
    except Refusal:
        if "*" not in table_name and "%" not in table_name:
            raise
        if tables := overview.list_tables(access.visible, table_name):
            return _overview(call, access, tables)
        table = _some_columns(access, table_name)
    statistics = None
    if include_statistics and not access.limits_rows(table.key):
        statistics = (await call.database.engine.statistics([table])).get(table.key, {})
    description = _describe(call, access, table)
    description = replace(description, constraints=include_constraints, indexes=include_indexes, statistics=statistics)
    notes = []
    if include_statistics and statistics is None:
        notes.append(Note("no_statistics", "You see only some of this table's rows; count them with SQL."))

    def answer(description: Description) -> Answer:
        all_notes = [*notes, _ABRIDGED] if description.abridged else notes
        return Answer(description.data(), description.text(), description.abridged, all_notes)

    whole = answer(description)
    if _room(call, whole) >= 0:
        return whole
    return _checked(call, answer(description.fitted(lambda form: _room(call, answer(form)) >= 0, _budget(call))))


async def get_multiple_table_schemas(call: Call, table_names: list[str]) -> Answer:
    access = await call.database.access(call.caller)
    found: dict[str, Description] = {}
    missing: dict[str, Refusal] = {}
    for name in table_names:
        try:
            found[name] = _describe(call, access, access.find(name))
        except Refusal as refusal:
            missing[name] = refusal
    metadata = {"requested_tables": table_names, "found_tables": list(found), "missing_tables": list(missing)}
    notes = [Note(refusal.code, f"{refusal.message} {refusal.hint}") for refusal in missing.values()]

    def answer(abridged: bool, described: dict[str, Description]) -> Answer:
        data: list[dict[str, Any]] = [
            described[name].data() if name in described else {"table_name": name, "error": missing[name].message}
            for name in dict.fromkeys(table_names)
            if name in described or name in missing
        ]
        text = "\n\n".join(description.text() for description in described.values())
        return Answer(data, text, abridged, [*notes, _ABRIDGED] if abridged else notes, metadata)

    whole = answer(False, found)
    if _room(call, whole) >= 0:
        return whole
    notes = [Note(refusal.code, refusal.message) for refusal in missing.values() if not call.wants_json]
    size = partial(_size, call)
    # Smallest first, each with an equal share of what is left: a wide table takes nothing from a narrow one.
    room = _room(call, answer(True, {}))
    for done, name in enumerate(sorted(found, key=lambda name: size(found[name]))):
        found[name] = _within(call, found[name], room // (len(found) - done))
        room -= size(found[name])
    return _checked(call, answer(any(description.abridged for description in found.values()), found))


async def _read_table(call: Call, table: str) -> str:
    access = await call.database.access(call.caller)
    try:
        return _describe(call, access, access.find(table)).text()
    except Refusal as refusal:
        raise Refusal(NOT_FOUND, refusal.message, refusal.hint) from None


async def _table_names(call: Call, _variable: str) -> list[str]:
    catalog = (await call.database.access(call.caller)).visible
    return [catalog.label(table.key) for table in overview.list_tables(catalog)]


def _describe(call: Call, access: Access, table: Table) -> Description:
    catalog = access.visible
    call.trace.tables.add(catalog.label(table.key))
    parts: list[TableKey] = []
    if table.kind == "partitioned table":
        parts = sorted(part.key for part in catalog.tables.values() if table.key in part.parents)
    return Description(table, Naming(catalog, call.database.engine.dialect), parts=tuple(parts))


def _some_columns(access: Access, pattern: str) -> Table:
    """For `table.prefix*`: that table with only the matching columns."""
    name, _, column_pattern = pattern.rpartition(".")
    try:
        if name and ("*" in column_pattern or "%" in column_pattern):
            table, matches = access.find(name), overview.name_matcher(column_pattern).fullmatch
            if columns := tuple(column for column in table.columns if matches(column.name)):
                return replace(table, columns=columns)
    except Refusal:
        pass
    raise Refusal(UNKNOWN_TABLE, f"Nothing matches {shown(pattern)}.", "Leave table_name out for an overview.")


def _overview(call: Call, access: Access, tables: Sequence[Table]) -> Answer:
    """With columns if they fit, else names alone, else the first names and patterns for the rest."""
    naming = Naming(access.visible, call.database.engine.dialect, overview.repeated_names(tables))
    about = call.database.config.description
    head = present({"schema_name": overview.default_schema(access.visible) or "", "description": about})
    title = f"{len(tables)} table{'' if len(tables) == 1 else 's'}" + (
        f" -- {clip(one_line(about), 500)}" if about else ""
    )
    budget = _budget(call)

    def entries(tables: Sequence[Table], with_columns: bool) -> tuple[list[Any], list[str]]:
        data = [overview.summary_data(table, naming, with_columns) for table in tables]
        return data, [overview.summary_line(table, naming, with_columns) for table in tables]

    def answer(data: list[Any], lines: list[str], *notes: Note) -> Answer:
        text = "\n".join([title, *lines])
        return Answer({**head, "tables": data}, text, len(data) < len(tables), [*notes], {"table_count": len(tables)})

    most = min(len(tables), budget // 2)  # no line is shorter than two characters
    if len(tables) == most and sum(len(table.columns) for table in tables) * 3 <= budget:
        detailed = answer(*entries(tables, with_columns=True))
        if _room(call, detailed) >= 0:
            return detailed
    most = largest(1, most, lambda count: sum(len(table.name) + 1 for table in tables[:count]) <= budget)
    data, lines = entries(tables[:most], with_columns=False)
    names_only = answer(data, lines, Note("names_only", "For columns, pass a table_name or a pattern such as 'a*'."))
    if not names_only.truncated and _room(call, names_only) >= 0:
        return names_only
    narrow = f"Narrow with a pattern as table_name, such as *word* or: {overview.narrowing_patterns(tables)}."

    def first(count: int) -> Answer:
        return answer(data[:count], lines[:count], Note("truncated", f"{count} of {len(tables)} shown. {narrow}"))

    count = largest(0, min(most, len(tables) - 1), lambda count: _room(call, first(count)) >= 0)
    return _checked(call, first(max(count, 0)))


def _budget(call: Call) -> int:
    return call.database.config.limits.characters


def _room(call: Call, answer: Answer) -> int:
    return _budget(call) - len(render_answer(answer, call.wants_json, _LONGEST_TIME))


def _size(call: Call, description: Description) -> int:
    """With what separates it from the next."""
    return len(dump(description.data()) if call.wants_json else description.text()) + 2


def _within(call: Call, description: Description, room: int) -> Description:
    return description.fitted(lambda form: _size(call, form) <= room, room)


def _checked(call: Call, answer: Answer) -> Answer:
    if _room(call, answer) < 0:
        raise too_large(_budget(call))
    return answer


_NAME = Param("", maximum=_LONGEST_NAME)
_TABLE = Resource(
    "sqlward://{database}/tables/{table}",
    "table",
    "Columns, keys and indexes",
    _read_table,
    candidates=_table_names,
    enumerated=True,
)

GET_TABLE_SCHEMA = Tool(
    "get_table_schema",
    "Columns, keys and indexes of a table or view. With no table_name, or a pattern (sales_*, schema.*), lists tables.",
    "schema",
    get_table_schema,
    (
        replace(_NAME, name="table_name"),
        Param("include_constraints", "boolean", default=True),
        Param("include_indexes", "boolean", default=True),
        Param("include_statistics", "boolean", default=False),
    ),
    resources=(_TABLE,),
)
GET_MULTIPLE_TABLE_SCHEMAS = Tool(
    "get_multiple_table_schemas",
    "Columns, keys and indexes of several tables in one call.",
    "schema",
    get_multiple_table_schemas,
    (Param("table_names", "array", required=True, minimum=1, maximum=20, items=_NAME),),
)
