"""Spells DuckDB's short statements out, so that every query starts with SELECT and every table follows a FROM."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlward.sql.lexer import Lexeme, at
from sqlward.sql.outline import CLAUSES

PREFIXES = frozenset({"describe", "summarize", "pivot", "unpivot"})
_SYNONYMS = {"desc": "describe", "show": "describe", "pivot_wider": "pivot", "pivot_longer": "unpivot"}
_SHORT = frozenset({"from", "table", *PREFIXES, *_SYNONYMS})
_QUERY_STARTS = frozenset({"select", "with", "values", "(", *_SHORT})
_SET_OPERATORS = ("union", "intersect", "except")
_BEFORE_A_QUERY = frozenset({"all", "distinct", "by", "name", "explain", "analyze"})
_TABLES = "SELECT {} FROM information_schema.tables {}ORDER BY ALL"
_SHOWN = {
    "show tables": _TABLES.format("table_name AS name", "WHERE table_schema = 'main' "),
    "show all tables": _TABLES.format('table_schema AS "schema", table_name AS name', ""),
}


class _Query(NamedTuple):
    """The lexemes of one query that stand outside any brackets of its own, by index."""

    indexes: list[int]
    last: int


def spell_out(sql: str, lexemes: Sequence[Lexeme]) -> str:
    """Rewrites one query at a time; it is called until nothing changes."""
    if len(lexemes) <= 3 and (shown := _SHOWN.get(" ".join(lexeme.word for lexeme in lexemes))):
        return shown
    for query in _queries(lexemes):
        head = _head(lexemes, query.indexes)
        if head is not None and (spelled := _spelled(sql, lexemes, query, head)):
            return sql[: lexemes[head].start] + spelled + sql[lexemes[query.last].end :]
    return sql


def _queries(lexemes: Sequence[Lexeme]) -> Iterator[_Query]:
    levels: list[list[int]] = [[]]
    for index, lexeme in enumerate(lexemes):
        if lexeme.word in (")", "]", "}") and len(levels) > 1:
            yield _Query(levels.pop(), index - 1)
        elif lexeme.word in _SET_OPERATORS:
            yield _Query(levels[-1], index - 1)
            levels[-1] = []
        else:
            levels[-1].append(index)
            if lexeme.word in ("(", "[", "{"):
                levels.append([])
    yield _Query(levels[0], len(lexemes) - 1)


def _head(lexemes: Sequence[Lexeme], indexes: list[int]) -> int | None:
    """The word that says what kind of query it is, if that is a short one."""
    after_with = False
    for index in indexes:
        word = lexemes[index].word
        if word in _SHORT:
            is_trim = (at(lexemes, index - 2).word, at(lexemes, index - 1).word) == ("trim", "(")
            return None if is_trim else index
        after_with |= word == "with"
        if word in ("select", "values") or not (after_with or word in _BEFORE_A_QUERY):
            break
    return None


def _spelled(sql: str, lexemes: Sequence[Lexeme], query: _Query, head: int) -> str | None:
    def text(first: int, last: int) -> str:
        return sql[lexemes[first].start : lexemes[last].end] if first <= last else ""

    def first_of(*words: str, after: int = head) -> int:
        return next((i for i in query.indexes if i > after and lexemes[i].word in words), query.last + 1)

    word = _SYNONYMS.get(lexemes[head].word, lexemes[head].word)
    if head == query.last:
        return None
    if word in ("from", "table"):
        select = first_of("select")
        if select > query.last:
            return f"SELECT * FROM {text(head + 1, query.last)}"
        end = first_of(*CLAUSES, "qualify", "using", after=select)
        while end <= query.last and at(lexemes, end - 1).word == "within":
            end = first_of(*CLAUSES, "qualify", "using", after=end)
        return f"{text(select, end - 1)} {text(head, select - 1)} {text(end, query.last)}"

    is_pivot = word.endswith("pivot")
    tail = first_of("order", "limit", "offset") if is_pivot else query.last + 1
    body = min(first_of("on", "using", "group"), tail) if is_pivot else tail
    source = text(head + 1, body - 1)
    if lexemes[head + 1].word not in _QUERY_STARTS:
        source = f"(SELECT * FROM {source})"
    elif lexemes[head + 1].word != "(":
        source = f"({source})"
    elif word == lexemes[head].word and tail > query.last and _is_only_table(lexemes, head):
        return None
    return f"SELECT * FROM ({word.upper()} {source} {text(body, tail - 1)}) {text(tail, query.last)}"


def _is_only_table(lexemes: Sequence[Lexeme], head: int) -> bool:
    return (at(lexemes, head - 2).word, at(lexemes, head - 1).word) == ("from", "(")
