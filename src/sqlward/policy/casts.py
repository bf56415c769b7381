"""Where a table's name is also a type, a cast would tell whether a hidden table exists, and what columns it has."""

from collections.abc import Collection, Iterator

from sqlglot import exp

from sqlward.errors import FUNCTION_NOT_ALLOWED, Refusal
from sqlward.guard.statements import Read
from sqlward.sql.lexer import at, closing

_NAME_TYPES = frozenset({"regclass", "regtype", "regproc", "regprocedure", "regnamespace", "regrole"})
# The grammar's own spellings, which no catalog lists and no table can take over.
_STANDARD_TYPES = frozenset(
    {
        "int",
        "integer",
        "smallint",
        "bigint",
        "real",
        "float",
        "double",
        "dec",
        "decimal",
        "boolean",
        "character",
        "nchar",
    }
)


def check_casts(statement: Read, types: Collection[str]) -> None:
    lexemes = statement.text.lexemes
    suspects = [lexeme for lexeme in lexemes if lexeme.name.lstrip("_") in _NAME_TYPES]
    for index in _type_names(statement):
        lexeme = at(lexemes, index + 2 if at(lexemes, index + 1).word == "." else index)
        if lexeme.name not in types and lexeme.text.lower() not in _STANDARD_TYPES:
            suspects.append(lexeme)
    for lexeme in suspects:
        message = f"{lexeme.text[:80]} is not a type that your role can cast to."
        raise Refusal(FUNCTION_NOT_ALLOWED, message, "Cast to a plain type such as text or numeric.", risk="medium")


def _type_names(statement: Read) -> Iterator[int]:
    text, lexemes = statement.text, statement.text.lexemes
    for index, lexeme in enumerate(lexemes):
        if lexeme.word == "::":
            yield index + 1
        elif lexeme.word in ("cast", "treat") and at(lexemes, index + 1).word == "(":
            inside = range(index, closing(lexemes, index + 1))
            yield max((place + 1 for place in inside if lexemes[place].word == "as"), default=index)
    for node in statement.tree.find_all(exp.ColumnDef, exp.Alias):
        name = text.index_of(node.args.get("alias") or node.this)
        if name is not None and isinstance(node, exp.ColumnDef):
            yield name + 1
        elif name is not None and lexemes[name].kind == "string":  # the parser's reading of: type 'value'
            yield name - 1
