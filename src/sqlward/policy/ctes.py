"""Where an engine can take a CTE's name for a table's, each CTE gets a name that no table has."""

from collections.abc import Iterator

from sqlglot import exp

from sqlward.sql.lexer import at
from sqlward.sql.lineage import Lineage
from sqlward.sql.parse import unreadable
from sqlward.sql.template import Copy, Edit


def rename_ctes(lineage: Lineage, trusted: bool) -> Iterator[Edit]:
    """`trusted` text goes into another statement, so its names differ from that one's."""
    text = lineage.text
    if not text.dialect.loses_ctes or "with" not in text.names:
        return
    renamed: dict[str, str] = {}
    named = [cte.args["alias"].this for cte in lineage.tree.find_all(exp.CTE)]
    named += [node.this for node in lineage.tree.find_all(exp.Table) if isinstance(node.this, exp.Identifier)]
    if not all(text.lexemes[text.span_of(name)[0]].name for name in named):
        raise unreadable()  # a string that stands for a name
    for cte in lineage.tree.find_all(exp.CTE):
        index = text.span_of(cte.args["alias"].this)[0]
        name = f"sqlward_{'inner' if trusted else 'with'}_{len(renamed) + 1}"
        yield Edit(index, index, [f" {renamed.setdefault(text.lexemes[index].name, name)} "])
    tables = {id(source.node) for source in lineage.references}
    for node in lineage.tree.find_all(exp.Table):
        if id(node) not in tables and isinstance(node.this, exp.Identifier) and not node.db:
            index = text.span_of(node)[0]
            if new_name := renamed.get(at(text.lexemes, index).name):
                alias: list[str | Copy] = [] if node.alias else ["AS ", Copy(index, index)]
                yield Edit(index, index, [f" {new_name} ", *alias])
