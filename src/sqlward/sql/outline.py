"""A second reading of a statement, from its lexemes alone: where it names tables, and where its output columns lie."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from sqlward.sql.lexer import Lexeme, at

CLAUSES = frozenset(
    {"where", "group", "having", "window", "order", "limit", "offset", "fetch", "for", "union", "intersect", "except"}
)
_PREFIXES = frozenset({"not", "-", "+", "~", "!"})


@dataclass(slots=True)
class Outline:
    tables: set[int] = field(default_factory=set)  # where the last part of each table's name starts
    outputs: list[tuple[int, int]] = field(default_factory=list)  # first and last lexeme of each select item
    depth: int = 0


def outline(lexemes: Sequence[Lexeme], prefixes: Collection[str] = ()) -> Outline:
    found = Outline()
    outer: list[tuple[str, int]] = []
    clause, item = "", 0
    wants_table = False
    signs = 0
    for index, lexeme in enumerate(lexemes):
        word = lexeme.word
        if word in _PREFIXES:  # each nests what follows, as a parenthesis does
            signs += 1
            found.depth = max(found.depth, signs)
        else:
            signs = 0
        if word in ("group", "order") and at(lexemes, index + 1).word != "by":
            continue
        starts_from = word == "from" and clause in ("select", "other") and not _compares(lexemes, index)
        if clause == "select" and (starts_from or word in (",", ")") or word in CLAUSES):
            found.outputs.append((item, index - 1))
            item = index + 1
        if word in ("(", "[", "{", "case"):
            outer.append((clause, item))
            found.depth = max(found.depth, len(outer))
            clause = "from" if wants_table else ""
        elif word in (")", "]", "}") or (word == "end" and not clause):
            clause, item = outer.pop() if outer else ("", 0)
            wants_table = False
        elif word == "select":
            clause, wants_table = "select", False
            item = index + 1 + (at(lexemes, index + 1).word in ("distinct", "all"))
        elif starts_from or (clause == "from" and word in ("join", "straight_join", ",")):
            clause, wants_table = "from", True
        elif word in CLAUSES or (wants_table and word in ("with", "values")):
            clause, wants_table = "other" if clause else "", False
        elif wants_table and word in prefixes and at(lexemes, index + 1).word in ("(", "select", "with", "values"):
            clause, wants_table = "", False
        elif wants_table and word not in ("only", "lateral", "."):
            following = at(lexemes, index + 1).word
            wants_table = following == "."
            if following not in (".", "(") and (word, following) != ("rows", "from"):
                found.tables.add(lexeme.start)
    if clause == "select":
        found.outputs.append((item, len(lexemes) - 1))
    return found


def _compares(lexemes: Sequence[Lexeme], index: int) -> bool:
    """Whether this FROM is the one in IS DISTINCT FROM."""
    return at(lexemes, index - 1).word == "distinct" and at(lexemes, index - 2).word in ("is", "not")
