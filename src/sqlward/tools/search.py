"""`search_data`. Its schema is short and flat; what it accepts is wider."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlward.changes.tools import may_write
from sqlward.intent.filters import FILTERS
from sqlward.intent.reading import Lenient, checked_text, decoded, invalid, read_name
from sqlward.policy.callers import as_list
from sqlward.results.answer import Answer
from sqlward.results.model import Rows
from sqlward.tools.model import Call, Tool
from sqlward.tools.params import Param

ACTIONS = ("query", "refine", "explain", "suggest", "visualize", "rollback")
VERSIONS = ("1.0", "1.1", "1.2")
TIMEOUT_MS = Param("timeout_ms", "integer", default=2_000, minimum=100, maximum=10_000, listed=False)
_OTHER_SPELLINGS = "table columns select filter where aggregation measures metrics having groupBy orderBy sort"
_MOST_SCOPE_VALUES = 1_000
_ACTION = Param("action", choices=ACTIONS)
_FUNCTIONS = ("count", "count_distinct", "sum", "avg", "min", "max", "group_concat")
_AGGREGATION = Param(
    "", "object", fields=(Param("func", description=" ".join(_FUNCTIONS) + ", or a measure"), Param("field"))
)


async def search_data(call: Call, version: str | None, **arguments: Any) -> Rows | Answer:
    from sqlward.intent.actions import run_action

    return await run_action(call, **arguments)


def _read_scope(given: Any) -> Mapping[str, Any]:
    scope = decoded(given) or {}
    values = [value for held in scope.values() for value in as_list(held)] if isinstance(scope, Mapping) else [None]
    if len(values) > _MOST_SCOPE_VALUES or not all(isinstance(value, str | int | float) for value in values):
        raise invalid("scope must give one or several values for each attribute.", 'Write it as {"region": "north"}.')
    for text in (*scope, *values):
        checked_text(str(text), "A scope's name or value")
    return {name: held for name, held in scope.items() if held is not None}


def _read_id(given: Any) -> str | None:
    return None if given == "" else read_name(given, "An id")


def _read_version(given: Any) -> str:
    return str(given) if isinstance(given, str | int | float) else "?"


SESSION_ID = Param("session_id", read=_read_id)

SEARCH_DATA = Tool(
    "search_data",
    "Query without SQL. Fields can follow keys (customer.region). "
    "refine adds to or drops from a session; suggest lists targets, fields and values.",
    "query",
    search_data,
    (
        Lenient("action", choices=ACTIONS[:4], read=lambda given: _ACTION.check(given, "action") if given else None),
        Lenient("target"),
        Lenient("fields", "array"),
        replace(FILTERS, read=None),
        Lenient("aggregations", "array", items=_AGGREGATION),
        Lenient("group_by", "array", "region, date:month"),
        Lenient("order_by", "array", "sum_amount desc"),
        Lenient("limit", "integer", maximum=200),
        SESSION_ID,
        Lenient("drop", "array"),
        Param("cursor", read=_read_id),
        Param("version", choices=VERSIONS, read=_read_version, listed=False),
        TIMEOUT_MS,
        Lenient("scope", read=_read_scope, listed=False),
        Param("transaction_id", read=_read_id, listed=False),
        *(Lenient(name, listed=False) for name in ("new_intent", "visualization_hint", *_OTHER_SPELLINGS.split())),
    ),
    writes_if=may_write,
)
