"""Picks out of a CREATE statement what SQLite's pragmas do not tell."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(--[^\n]*|/\*.*?(?:\*/|\Z))|(?:'[^']*')+|(?:"[^"]*")+|(?:`[^`]*`)+|\[[^\]]*\]|[\w$\x80-\U0010ffff]+|\S""",
    re.DOTALL | re.ASCII,
)


class Piece(NamedTuple):
    """A token, or a whole group in brackets."""

    text: str
    start: int
    end: int

    @property
    def inside(self) -> str:
        return self.text[1:-1].strip()


def _pieces(sql: str) -> Iterator[Piece]:
    depth = start = 0
    for token in _TOKEN.finditer(sql):
        if token[1]:
            continue
        if depth == 0:
            start = token.start()
        depth += (token[0] == "(") - (token[0] == ")")
        if depth == 0:
            yield Piece(sql[start : token.end()], start, token.end())


def _after(sql: str, keyword: str) -> str | None:
    pieces = list(_pieces(sql))
    for piece, following in itertools.pairwise(pieces):
        if piece.text.upper() == keyword:
            return sql[following.start : pieces[-1].end]
    return None


def _list(sql: str) -> tuple[str, list[list[Piece]]]:
    """The text inside the first brackets, and its parts between commas."""
    inside = next((piece.inside for piece in _pieces(sql) if piece.text[0] == "("), "")
    parts: list[list[Piece]] = [[]]
    for piece in _pieces(inside):
        if piece.text == ",":
            parts.append([])
        else:
            parts[-1].append(piece)
    return inside, parts


def view_query(sql: str) -> str | None:
    return _after(sql, "AS")


def module_call(sql: str) -> str | None:
    """Such as `fts5(body, content=notes)`."""
    return _after(sql, "USING")


def index_predicate(sql: str) -> str | None:
    return _after(sql, "WHERE")


def index_terms(sql: str) -> list[str]:
    inside, parts = _list(sql)
    ends = (part[-2] if part[-1].text.upper() in ("ASC", "DESC") and part[1:] else part[-1] for part in parts)
    return [inside[part[0].start : end.end] for part, end in zip(parts, ends, strict=True)]


def table_expressions(sql: str, keyword: str) -> list[tuple[int, str]]:
    """The expression after each CHECK, or each AS, with the position of the column or constraint that holds it."""
    return [
        (position, following.inside)
        for position, part in enumerate(_list(sql)[1])
        for piece, following in itertools.pairwise(part)
        if piece.text.upper() == keyword and following.text[0] == "("
    ]


def trigger_event(sql: str) -> tuple[str, list[str]]:
    """INSERT, UPDATE or DELETE, and the columns of an UPDATE OF."""
    head = [piece.text for piece in itertools.takewhile(lambda piece: piece.text.upper() != "ON", _pieces(sql))]
    at = next(at for at, word in enumerate(head) if word.upper() in ("INSERT", "UPDATE", "DELETE"))
    return head[at].upper(), [_bare(name) for name in head[at + 2 :: 2]]


def _bare(name: str) -> str:
    return name[1:-1].replace(name[0] * 2, name[0]) if name[0] in "\"'`" else name.removeprefix("[").removesuffix("]")
