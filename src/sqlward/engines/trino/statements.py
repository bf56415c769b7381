"""An approved statement as the text to send.

Its first word must be a query's, since a read-only transaction still lets CALL end other users' queries. Trino's
grammar admits nothing but a query after those words.
"""

import math
from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from uuid import UUID

from sqlward import errors
from sqlward.engines.failures import bad_text, not_a_read, rejected
from sqlward.engines.trino.dialect import TRINO
from sqlward.sql.dialect import text_literal
from sqlward.sql.lexer import Lexeme, lex

_LONGEST_FRACTION = 18
_READS = ("select", "with", "values", "table", "(")
_WRITES = ("insert", "update", "delete", "merge")


def as_query(sql: str, values: Sequence[object], prefix: str = "") -> str:
    if any("\0" in text or not _is_text(text) for text in (sql, *values) if isinstance(text, str)):
        raise bad_text()
    lexemes = lex(sql, TRINO)
    while lexemes and lexemes[-1].word == ";":
        lexemes.pop()
    _check(lexemes)
    parts, bound, end = [], [], lexemes[0].start
    for lexeme in lexemes:
        if lexeme.kind == "parameter":
            parts.append(sql[end : lexeme.start] + "?")
            bound.append(_literal(values[int(lexeme.text[1:]) - 1]))
            end = lexeme.end
    query = "".join(parts) + sql[end : lexemes[-1].end]
    if not bound:
        return prefix + query
    if "analyze" in prefix.lower():  # only this kind of EXPLAIN takes parameters itself
        prefix, query = "", prefix + query
    # As parameters, values stay out of the expressions that Trino quotes in its errors.
    return f"{prefix}EXECUTE IMMEDIATE {text_literal(query)} USING {', '.join(bound)}"


def _is_text(text: str) -> bool:
    return text.isascii() or text.encode(errors="ignore").decode() == text


def _check(lexemes: Sequence[Lexeme]) -> None:
    depth = 0
    for index, lexeme in enumerate(lexemes):
        if lexeme.word == ";":
            raise rejected(errors.MULTIPLE_STATEMENTS, "There is more than one statement.")
        if (
            lexeme.word in _WRITES
            and not depth
            and (not index or (lexemes[0].word, lexemes[index - 1].word) == ("with", ")"))
        ):
            raise rejected(errors.WRITE_NOT_ALLOWED, "The database is open for reading only.")
        if lexeme.kind == "number":
            _check_fraction(lexeme.text)
        depth += (lexeme.word == "(") - (lexeme.word == ")")
    if not lexemes or lexemes[0].word not in _READS:
        raise not_a_read()


def _check_fraction(numeral: str) -> None:
    """Trino widens a column to such a number's scale. That overflows, and the error could quote a hidden row."""
    if len(numeral.partition(".")[2]) > _LONGEST_FRACTION and "e" not in numeral.lower():
        message = f"A number has over {_LONGEST_FRACTION} digits after its point. Write it as DECIMAL '...'."
        raise rejected(errors.QUERY_FAILED, message)


def _literal(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool() | int() if -(2**63) < value < 2**63:
            return str(value)
        case int() | Decimal() if Decimal(value).is_finite():
            _check_fraction(numeral := format(Decimal(value), "f"))
            return f"DECIMAL '{numeral}'"
        case float() | Decimal():
            return f"DOUBLE '{value!r}'" if math.isfinite(value) else f"DOUBLE '{Decimal(value)}'"
        case datetime():
            return f"TIMESTAMP '{value.isoformat(' ')}'"
        case date():
            return f"DATE '{value.isoformat()}'"
        case time():
            return f"TIME '{value.isoformat()}'"
        case UUID():
            return f"UUID '{value}'"
        case bytes():
            return f"X'{value.hex()}'"
        case list() | tuple():
            return f"ARRAY[{', '.join(map(_literal, value))}]"
    return text_literal(str(value))
