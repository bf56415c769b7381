"""`change_data` and `rollback_change`."""

from dataclasses import replace
from typing import Any

from sqlward.config.models import RoleConfig
from sqlward.engines.writing import Writable
from sqlward.intent.filters import FILTERS
from sqlward.results.answer import Answer
from sqlward.road import Database
from sqlward.tools.model import Call, Tool
from sqlward.tools.params import Param

_ROW, _ROWS = Param("", "object"), Param("", "array", minimum=1, items=Param("", "object"))


def may_write(database: Database, role: RoleConfig) -> bool:
    return bool(role.write) and isinstance(database.engine, Writable)


async def change_data(call: Call, **arguments: Any) -> Answer:
    from sqlward.changes.flow import propose
    from sqlward.changes.request import Request

    return await propose(call, Request(**arguments))


async def rollback_change(call: Call, transaction_id: str) -> Answer:
    """Also the action `rollback` of an intent, so it checks the role itself."""
    from sqlward.changes.rollback import roll_back_own

    return await roll_back_own(call, transaction_id.strip())


def _rows(given: Any) -> list[Any]:
    is_many = isinstance(given, list | tuple) or (isinstance(given, str) and given.lstrip().startswith("["))
    return _ROWS.check(given, "values") if is_many else [_ROW.check(given, "values")]


CHANGE_DATA = Tool(
    "change_data",
    "Insert a row, or update or delete the rows that match filters. A person may have to confirm it.",
    "query",
    change_data,
    (
        Param("operation", required=True, choices=("insert", "update", "delete")),
        Param("target", description="Table", required=True),
        replace(FILTERS, default=None),
        Param("values", "object", "Column to new value", read=_rows),
        Param("idempotency_key", description="Calls that differ in it are separate changes", maximum=200),
    ),
    listed=may_write,
    read_only=False,
    destructive=True,
    idempotent=False,
)

ROLLBACK_CHANGE = Tool(
    "rollback_change",
    "Undo one of your changes exactly. Refused if its rows have changed since.",
    "query",
    rollback_change,
    (Param("transaction_id", required=True, maximum=100),),
    listed=may_write,
    read_only=False,
    destructive=True,
)
