"""Which columns of a table a statement could touch.

The answer decides whether a masked table may be left as it is, so it goes by names alone and errs towards more: a
mistake about scopes cannot make it too small.
"""

from collections import defaultdict

from sqlglot import exp

from sqlward.catalog.model import Table
from sqlward.sql.lexer import at, closing, unquoted
from sqlward.sql.lineage import Lineage, Source
from sqlward.sql.parse import Text

_NEVER_ALIASES = frozenset(
    {"join", "inner", "left", "right", "full", "cross", "on", "using", "where", "group", "having", "order", "limit"}
    | {"union", "intersect", "except"}
)


class Reach:
    def __init__(self, lineage: Lineage) -> None:
        self._text = text = lineage.text
        self.names = names_in(text)
        self._foreign_names = [name.rstrip() for name in self.names if not name.isascii() or name[-1] == " "]
        self._takes_all = has_star(text) or "natural" in text.names
        aliases = [alias.this for source in lineage.references if (alias := source.node.args.get("alias"))]
        defined = text.outline.tables | {alias.meta.get("start") for alias in aliases if alias}
        self._after: dict[str, set[str]] = defaultdict(set)  # for each name, what follows its dot; "" for no dot
        for index, lexeme in enumerate(text.lexemes):
            if lexeme.name and lexeme.start not in defined:
                dotted = at(text.lexemes, index + 1).word == "."
                self._after[lexeme.name].add(at(text.lexemes, index + 2).name if dotted else "")

    def columns(self, source: Source, table: Table) -> list[str]:
        """Those of the table's columns and pseudo-columns that must be there for this reference."""
        whole = self._takes_all or self._is_value(source)
        named = [column.name for column in table.columns if whole or self._is_named(column.name)]
        return named + [name for name in table.pseudo_columns if self._is_named(name) and name not in named]

    def _is_named(self, column: str) -> bool:
        dialect = self._text.dialect
        if dialect.fold(column) in self.names:
            return True
        # Letter for letter, whatever stands outside ASCII may be another case or accent. Trailing spaces are ignored.
        return dialect.names_match_loosely and any(
            len(name) == len(column)
            and all(a == b or max(a, b) > "\x7f" for a, b in zip(name, dialect.fold(column), strict=True))
            for name in (self._foreign_names if column.isascii() else map(str.rstrip, self.names))
        )

    def _may_hide_alias(self, source: Source) -> bool:
        """Whether the word after a table, which the parser took for a keyword, could be an alias to the engine."""
        if not isinstance(source.node.this, exp.Identifier):
            return True
        lexemes = self._text.lexemes
        index = self._text.span_of(source.node)[1] + 1
        while at(lexemes, index).word in ("*", "as"):
            index += 1
        following = at(lexemes, index)
        if not following.name or following.word in _NEVER_ALIASES:
            return False
        return following.name != source.name or at(lexemes, index + 1).word == "("

    def _is_value(self, source: Source) -> bool:
        alias = source.node.args.get("alias")
        if (alias and alias.columns) or self._may_hide_alias(source):
            return True
        if not self._text.dialect.rows_are_values:
            return False
        join = source.node.find_ancestor(exp.Subquery, exp.Select)  # a join in parentheses can have an alias too
        columns = {field.name for field in source.fields}
        return isinstance(join, exp.Subquery) or not self._after.get(source.name or "", set()) <= columns


def has_star(text: Text) -> bool:
    """Whether any `*` could stand for columns, rather than a product or a count of rows."""
    if text.dialect.unnamed_columns:  # which need no star
        return True
    lexemes = text.lexemes
    openers = {"select", "distinct", "all", ",", ".", *([")"] if "distinct" in text.names else [])}
    return any(
        lexeme.word == "*" and (at(lexemes, index - 1).word in openers or at(lexemes, index + 1).word in ("from", ","))
        for index, lexeme in enumerate(lexemes)
    )


def names_in(text: Text) -> frozenset[str]:
    """Every name in the text, and every string that stands where the engine would take it for a column's."""
    if not text.dialect.strings_can_be_names:
        return text.names
    lexemes = text.lexemes
    found = []
    for index, lexeme in enumerate(lexemes):
        if lexeme.word in (".", "using"):
            last = index + 1 if lexeme.word == "." else closing(lexemes, index + 1)
            found += [other.text for other in lexemes[index + 1 : last + 1] if other.kind == "string"]
    return text.names.union([text.dialect.fold(unquoted(string)) for string in found])
