"""`search_schema`."""

from dataclasses import replace

from sqlward.catalog.naming import Naming
from sqlward.results.answer import Answer
from sqlward.results.budget import too_large
from sqlward.results.model import Note
from sqlward.results.reply import render_answer
from sqlward.tools.model import Call, Tool
from sqlward.tools.params import Param

_WIDTHS = (14, 8, 4)  # columns of a table, tried in turn until the answer fits
_LONGEST_TIME = 9_999_999.99
_CUT = Note("truncated", "Lower-ranked tables were left out to fit.")


async def search_schema(call: Call, question: str, limit: int) -> Answer:
    from sqlward.advice.search.answer import answer
    from sqlward.advice.search.finder import find

    database = call.database
    access = await database.access(call.caller)
    found = await find(database, call.caller, access, question, limit)
    call.trace.tables.update(access.visible.label(found.index.tables[match.number].key) for match in found.matches)
    naming, budget = Naming(access.visible, database.engine.dialect), database.config.limits.characters
    count = len(found.matches)
    for shown, width in [*((count, width) for width in _WIDTHS), *((n, _WIDTHS[-1]) for n in range(count - 1, 0, -1))]:
        result = answer(replace(found, matches=found.matches[:shown]), naming, width)
        if shown < count:
            result.truncated, result.notes = True, [*result.notes, _CUT]
        if len(render_answer(result, call.wants_json, _LONGEST_TIME)) <= budget:
            return result
    raise too_large(budget)


SEARCH_SCHEMA = Tool(
    "search_schema",
    "Find the tables, columns, joins and values that a question needs. Use it before writing SQL.",
    "schema",
    search_schema,
    (Param("question", required=True, maximum=2_000), Param("limit", "integer", default=5, minimum=1, maximum=50)),
)
