"""Text to a syntax tree whose positions are those of the text."""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from threading import get_ident

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect as Grammar
from sqlglot.errors import ParseError
from sqlglot.tokens import Tokenizer

from sqlward.errors import MULTIPLE_STATEMENTS, STATEMENT_TOO_LARGE, SYNTAX_ERROR, Refusal
from sqlward.sql.dialect import Dialect
from sqlward.sql.lexer import Lexeme, at, lex, syntax_error
from sqlward.sql.outline import Outline, outline

MAX_NESTING = 50
_RARE_OPERATOR = re.compile(r"[-+*/<>=~!@#%^&|?]{2,}|[@#?]")
_PLAIN_OPERATORS = frozenset({"<>", "!=", "<=", ">=", "||", "=>"})

# Its warnings quote the statement, and no query value may reach a log.
logging.getLogger("sqlglot").disabled = True


@dataclass(eq=False)
class Text:
    """One statement, split into lexemes."""

    sql: str
    dialect: Dialect
    lexemes: Sequence[Lexeme]  # without `explain` or a closing semicolon
    explain: str = ""

    @cached_property
    def outline(self) -> Outline:
        return outline(self.lexemes, self.dialect.query_prefixes)

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset([lexeme.name for lexeme in self.lexemes if lexeme.name])

    @cached_property
    def _indexes(self) -> dict[int, int]:
        return {lexeme.start: index for index, lexeme in enumerate(self.lexemes)}

    def index_of(self, node: exp.Expr) -> int | None:
        """Which lexeme a name, literal or star was made from."""
        return self._indexes.get(node.meta.get("start", -1))

    def span_of(self, node: exp.Expr) -> tuple[int, int]:
        """The first and last lexeme of a possibly qualified name, or of a literal."""
        parts = node.parts if isinstance(node, exp.Column | exp.Table) else [node]
        first, last = self.index_of(parts[0]), self.index_of(parts[-1])
        if first is None or last is None:
            raise unreadable()
        return first, last


def read(sql: str, dialect: Dialect) -> Text:
    """Split one statement, with any shorthand spelled out."""
    if "\0" in sql or not (sql.isascii() or sql.encode(errors="ignore").decode() == sql):
        raise Refusal(SYNTAX_ERROR, "The statement holds a character that is not text.", "Remove it.", risk="low")
    lexemes = _single(lex(sql, dialect))
    for _ in range(MAX_NESTING):
        if (spelled := dialect.spell_out(sql, lexemes)) == sql:
            break
        sql, lexemes = spelled, _single(lex(spelled, dialect))
    else:
        raise too_deep()
    if lexemes[0].word == "explain":
        words = " ".join(lexeme.text for lexeme in lexemes[:60]) + " "
        if prefix := dialect.explain.match(words):
            return Text(sql, dialect, _single(lexemes[prefix[0].count(" ") :]), prefix[0])
    return Text(sql, dialect, lexemes)


def _single(lexemes: list[Lexeme]) -> list[Lexeme]:
    while lexemes and lexemes[-1].word == ";":
        lexemes.pop()
    if not lexemes:
        raise Refusal(SYNTAX_ERROR, "The statement is empty.", "Send a SELECT.", risk="low")
    if any(lexeme.word == ";" for lexeme in lexemes):
        raise Refusal(MULTIPLE_STATEMENTS, "There is more than one statement.", "Send one in each call.", risk="high")
    return lexemes


def parse(text: Text, binds: Collection[str] = ()) -> exp.Expr:
    if text.outline.depth > MAX_NESTING:
        raise too_deep()
    try:
        try:
            return _parse(text, binds, plain_operators=False)
        except ParseError:
            # An engine has more operators than the parser knows, and which one it is matters to no rule.
            return _parse(text, binds, plain_operators=True)
    except ParseError as error:
        if not error.errors:
            raise unreadable() from None
        end = min(error.errors[0]["col"] or 1, len(text.sql))
        near = next((lexeme for lexeme in text.lexemes if lexeme.end >= end), text.lexemes[-1])
        raise syntax_error(f"The statement cannot be parsed near {near.text[:40]!r}", text.sql, near.start) from None
    except Refusal:
        raise
    except Exception:  # the parser's builders raise all sorts on odd arguments
        raise unreadable() from None


@cache
def _grammar(name: str, _thread: int) -> tuple[Grammar, Tokenizer]:
    """A tokenizer takes longer to make than to use, and serves one thread."""
    grammar = Grammar.get_or_raise(name)
    return grammar, grammar.tokenizer()


def _parse(text: Text, binds: Collection[str], plain_operators: bool) -> exp.Expr:
    grammar, tokenizer = _grammar(text.dialect.sqlglot, get_ident())
    source = _tamed(text, binds, tokenizer.KEYWORDS)
    if plain_operators:
        source = _RARE_OPERATOR.sub(
            lambda run: run[0] if run[0] in _PLAIN_OPERATORS else "+".ljust(len(run[0])), source
        )
    tokens = tokenizer.tokenize(source)
    spans = {(token.start, token.end + 1) for token in tokens}
    for lexeme in text.lexemes:
        if lexeme.kind in ("string", "quoted") and (lexeme.start, lexeme.end) not in spans:
            raise unreadable()
    if any(token.comments for token in tokens):
        raise unreadable()
    # The parser backtracks, so a short statement can be built to take for ever.
    try:
        [tree] = grammar.parser(max_nodes=50 * len(tokens) + 1000).parse(tokens, source)
    except ParseError as error:
        if isinstance(error.__cause__, RecursionError):
            raise too_deep() from None
        raise
    if tree is None:
        raise unreadable()
    return tree


def _tamed(text: Text, binds: Collection[str], keywords: Collection[str]) -> str:
    """The statement on one line and at the same positions, without what the parser would misread."""
    parts, end, for_parser = [], 0, text.dialect.for_parser
    lexemes = text.lexemes
    for index, lexeme in enumerate(lexemes):
        kind, piece = lexeme.kind, lexeme.text
        if kind == "word" and not piece.isascii() and len(piece.split()) + (piece != piece.strip()) != 1:
            raise syntax_error("There is a no-break or other unusual space", text.sql, lexeme.start)
        if kind == "number" and (after := at(lexemes, index + 1)).kind == "word" and after.start == lexeme.end:
            raise syntax_error("A number runs into a word", text.sql, lexeme.start)
        if for_parser and (respelled := for_parser(lexemes, index)) is not None:
            piece = respelled
        elif kind == "word" and lexeme.name in text.dialect.plain_words:
            piece = "_" * len(piece)
        elif kind == "number" and not piece.replace(".", "", 1).isdigit():
            piece = "1" * len(piece)
        elif piece == "->":
            piece = "||"  # or it would be read as a lambda
        elif kind == "bind" and piece[1:] in binds and piece[1:].upper() in keywords:
            piece = ":".ljust(len(piece), "_")
        elif kind == "string":
            piece = _tamed_string(text, index)
        parts.append(" " * (lexeme.start - end) + piece)
        end = lexeme.end
    return "".join(parts)


def _tamed_string(text: Text, index: int) -> str:
    piece = text.lexemes[index].text
    before, after = at(text.lexemes, index - 1), at(text.lexemes, index + 1)
    if piece[0] != "'":
        if after.kind == "string":  # an engine may carry the prefix's escapes over to the next string
            raise unreadable()
        return "'".ljust(len(piece) - 1, "?") + "'"
    if text.dialect.strings_can_be_names and "." in (before.word, after.word):
        return f"{text.dialect.quote}{piece[1:-1]}{text.dialect.quote}"
    return piece.replace("\n", " ").replace("\r", " ")


def unreadable() -> Refusal:
    return Refusal(
        SYNTAX_ERROR, "The statement uses a form that cannot be checked.", "Write it in plainer SQL.", risk="medium"
    )


def too_deep() -> Refusal:
    hint = f"Keep to {MAX_NESTING} levels; WITH clauses flatten nested queries."
    return Refusal(STATEMENT_TOO_LARGE, "The statement is nested too deeply.", hint, risk="medium")
