"""The statements of index advice: the one that makes an index, and the one on which its gain is judged."""

import re
from collections.abc import Iterable, Mapping
from hashlib import blake2b
from typing import Any

from sqlward.catalog.model import Catalog
from sqlward.health.needs import Need, Term
from sqlward.results.text import clip
from sqlward.sql.dialect import Dialect

_NAME_BYTES = 60  # within every engine's limit
_PREFIX_CHARACTERS = 191


def create_index(need: Need, catalog: Catalog, dialect: Dialect) -> str | None:
    """None where the engine has no such index."""
    table = catalog.tables[need.table]
    if not dialect.indexes_expressions and any(term.function for term in need.terms):
        return None

    def item(term: Term) -> str:
        column = table.column(term.column)
        if column and dialect.indexed_by_prefix.fullmatch(column.type):
            return f"{_sql(term, dialect)}({_PREFIX_CHARACTERS})"
        return _sql(term, dialect)

    place = [table.name] if catalog.label(table.key) == table.name else table.key
    form = dialect.create_index
    if table.kind == "partitioned table":
        form = form.replace(" CONCURRENTLY", "")  # which only each of its parts can have
    columns = ", ".join(map(item, need.terms))
    return form.format(name=dialect.quoted(_name(need, catalog)), table=dialect.quoted(*place), columns=columns) + ";"


def trial_query(need: Need, dialect: Dialect) -> str:
    """The look-up that the index is for, with values that the planner cannot know, and so takes for typical."""
    table = dialect.quoted(*need.table)

    def unknown(term: Term) -> str:
        return f"(SELECT {_sql(term, dialect)} FROM {table} WHERE false)"

    tests = [f"{_sql(term, dialect)} = {unknown(term)}" for term in need.equal]
    if need.last and not need.sorts:
        tests.append(f"{_sql(need.last, dialect)} BETWEEN {unknown(need.last)} AND {unknown(need.last)}")
    order = f" ORDER BY {_sql(need.last, dialect)} LIMIT 100" if need.last and need.sorts else ""
    return f"SELECT * FROM {table} WHERE {' AND '.join(tests) or 'true'}{order}"


def _sql(term: Term, dialect: Dialect) -> str:
    return str(term._replace(column=dialect.quoted(term.column)))


def _name(need: Need, catalog: Catalog) -> str:
    words = [need.table.name, *(word for term in need.terms for word in (term.function, term.column) if word)]
    name = re.sub(r"\W+", "_", "_".join(words)).lower() + "_idx"
    taken = {index.name.lower() for table in catalog.tables.values() for index in table.indexes}
    taken |= {key.name.lower() for key in catalog.tables}
    if len(name.encode()) <= _NAME_BYTES and name not in taken:
        return name
    start = name.encode()[: _NAME_BYTES - 9].decode(errors="ignore")
    return f"{start}_{blake2b(repr(need).encode(), digest_size=4).hexdigest()}"


def as_script(advice: Iterable[Mapping[str, Any]]) -> str:
    """Advice as SQL that can be read and run as it is. Whatever came from a caller stays inside a comment's line."""
    blocks = []
    for entry in advice:
        figures = f"{entry['calls']:,} calls took {entry['total_ms']:,.0f} ms; {entry['refused']:,} were refused."
        gain = (
            f" About {entry['estimated_gain']:,.10g} times cheaper with the index." if entry["estimated_gain"] else ""
        )
        remarks = [entry["reason"], figures + gain, *(clip(example, 300) for example in entry["examples"])]
        blocks.append("".join(f"-- {' '.join(remark.split())}\n" for remark in remarks) + entry["statement"])
    return "\n\n".join(blocks) or "-- No index to advise: nothing slow or refused has been seen that one would serve."
