"""Splits SQL exactly where the engine would.

sqlglot's tokenizer is lenient: it knows template comments and Unicode spaces, which no engine does. Whatever decides
safety therefore reads these lexemes, and the parser is held to them.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache

from sqlward.errors import SYNTAX_ERROR, Refusal
from sqlward.sql.dialect import Dialect, Lexicon

_LETTER = r"A-Za-z_\x80-\U0010ffff"
_COMMENT_EDGE = re.compile(r"/\*|\*/")


@dataclass(slots=True)
class Lexeme:
    kind: str  # word, quoted, string, number, bind, parameter or symbol
    start: int
    end: int
    text: str
    name: str  # folded, for a word or a quoted name
    word: str  # a symbol, or a word in lower case where it can be a keyword


EDGE = Lexeme("symbol", 0, 0, "", "", "")


@cache
def _scanner(lexicon: Lexicon) -> re.Pattern[str]:
    return re.compile(
        rf"""[ \t\n\r\f]*+(?:
            (?P<refused>{lexicon.refused})
          | (?P<string>{lexicon.string})
          | (?P<word>[{_LETTER}][{_LETTER}0-9$]*)
          | (?P<number>0[xXoObB][0-9a-fA-F_]+ | (?:[0-9][0-9_]*\.?[0-9_]* | \.[0-9]+)(?:[eE][+-]?[0-9]+)?)
          | (?P<quoted>{lexicon.quoted_name})
          | (?P<line>{lexicon.line_comment})
          | (?P<block>/\*)
          | (?P<bind>:[A-Za-z_][A-Za-z0-9_]*)
          | (?P<parameter>{lexicon.parameter})
          | (?P<symbol>:: | <> | != | <= | >= | == | ->>? | [(),;.\[\]:+*/<>=~!@\#%^&|?{{}}-])
          | (?P<stray>.))""",
        re.VERBOSE | re.DOTALL,
    )


def lex(sql: str, dialect: Dialect) -> list[Lexeme]:
    """Everything but spaces and comments."""
    scan = _scanner(dialect.lexicon).match
    lexemes: list[Lexeme] = []
    position, previous = 0, ""
    while found := scan(sql, position):
        kind = found.lastgroup or "stray"
        start, position = found.span(kind)
        text = sql[start:position]
        name = word = ""
        if kind == "word":
            name = dialect.fold(text, quoted=False)
            word = "" if previous in (".", "as") else name
        elif kind == "symbol":
            word = text
        elif kind == "quoted":
            name = dialect.fold(unquoted(text))
        elif kind == "line":
            continue
        elif kind == "block":
            position = _comment_end(sql, position, dialect.lexicon.nested_comments)
            continue
        elif kind in ("stray", "refused"):
            problem = "A quote is never closed" if text in "'\"`" else f"{text[:3]!r} cannot be read"
            raise syntax_error(problem, sql, start)
        lexemes.append(Lexeme(kind, start, position, text, name, word))
        previous = word
    return lexemes


def _comment_end(sql: str, position: int, nested: bool) -> int:
    if not nested:
        end = sql.find("*/", position)
        if end >= 0:
            return end + 2
    else:
        depth = 1
        for edge in _COMMENT_EDGE.finditer(sql, position):
            depth += 1 if edge[0] == "/*" else -1
            if not depth:
                return edge.end()
    raise syntax_error("A comment is never closed", sql, position - 2)


def unquoted(text: str) -> str:
    closer = text[-1]
    return text[1:-1].replace(closer * 2, closer)


def at(lexemes: Sequence[Lexeme], index: int) -> Lexeme:
    return lexemes[index] if 0 <= index < len(lexemes) else EDGE


def closing(lexemes: Sequence[Lexeme], index: int) -> int:
    """The index of the parenthesis that closes the one at `index`, or of the last lexeme."""
    depth = 0
    for position in range(index, len(lexemes)):
        word = lexemes[position].word
        depth += (word == "(") - (word == ")")
        if not depth:
            return position
    return len(lexemes) - 1


def without_literals(lexemes: Sequence[Lexeme], known: Collection[int] = ()) -> str:
    """The statement with no value or comment in it. A quoted name may be a value, unless its start is `known`."""
    parts: list[str] = []
    end = 0
    for lexeme in lexemes:
        is_value = lexeme.kind in ("string", "number") or (lexeme.kind == "quoted" and lexeme.start not in known)
        parts.append((" " if parts and lexeme.start > end else "") + ("?" if is_value else lexeme.text))
        end = lexeme.end
    return "".join(parts)


def syntax_error(problem: str, sql: str, position: int) -> Refusal:
    line, column = sql.count("\n", 0, position) + 1, position - sql.rfind("\n", 0, position)
    return Refusal(SYNTAX_ERROR, f"{problem} at line {line}, column {column}.", "Correct it and retry.", risk="low")
