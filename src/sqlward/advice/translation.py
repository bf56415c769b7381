"""This engine's form of another dialect's function or syntax."""

import re
from collections.abc import Iterator, Sequence

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel

from sqlward.advice.forms import FOREIGN_SYNTAX, forms_of
from sqlward.catalog.model import Catalog
from sqlward.catalog.nearest import LONGEST_NAME, best, name_likeness, shortlist
from sqlward.sql.dialect import Dialect
from sqlward.sql.lexer import Lexeme, at, closing

_GRAMMARS = ("mysql", "postgres", "sqlite", "tsql", "snowflake", "duckdb", "bigquery", "oracle")
_LONGEST_CALL = 400
UNIT = re.compile(r"'?(year|quarter|month|week|day|hour|minute|second|dow|epoch)s?'?", re.IGNORECASE)
_CALL = re.compile(r"(\w+)\(")
# These are written like calls, and no catalog lists them.
_SYNTAX = frozenset({"cast", "coalesce", "nullif", "extract", "greatest", "least", "position", "substring", "trim"})


def syntax_hints(sql: str, dialect: Dialect) -> list[str]:
    code = re.sub(r"'[^']*'", "''", sql).lower()
    return [
        hint.replace("{quoted}", dialect.quoted("name"))
        for pattern, native, hint in FOREIGN_SYNTAX
        if dialect.sqlglot not in native.split() and re.search(pattern, code)
    ]


def calls(lexemes: Sequence[Lexeme]) -> Iterator[int]:
    return (
        index
        for index, lexeme in enumerate(lexemes)
        if lexeme.word and lexeme.name and at(lexemes, index + 1).word == "("
    )


def listed_names(dialect: Dialect) -> set[str]:
    return {key.partition("/")[0] for key in forms_of(dialect.sqlglot)}


def own_form(sql: str, lexemes: Sequence[Lexeme], index: int, dialect: Dialect, catalog: Catalog) -> str | None:
    """The call whose name is at `index`, as this engine writes it."""
    end = closing(lexemes, index + 1)
    call, name = sql[lexemes[index].start : lexemes[end].end], lexemes[index].name
    if len(call) > _LONGEST_CALL:
        return None
    return _listed(name, _arguments(sql, lexemes[index + 2 : end]), dialect) or _translated(
        call, name, dialect, catalog
    )


def _arguments(sql: str, lexemes: Sequence[Lexeme]) -> list[str]:
    arguments, depth, first = [], 0, 0
    for index, lexeme in enumerate(lexemes):
        depth += (lexeme.word == "(") - (lexeme.word == ")")
        if not depth and lexeme.word in (",", "from") and index > first:
            arguments.append(sql[lexemes[first].start : lexemes[index - 1].end])
            first = index + 1
    return [*arguments, sql[lexemes[first].start : lexemes[-1].end]] if first < len(lexemes) else arguments


def _listed(name: str, arguments: list[str], dialect: Dialect) -> str | None:
    forms = forms_of(dialect.sqlglot)
    if len(arguments) > 1 and (found := UNIT.fullmatch(arguments[0])):
        unit, key = found[1].lower(), f"{name}/{len(arguments) - 1}/"
        if form := forms.get(key + unit) or forms.get(key):
            return form.format(*arguments[1:], unit=unit.upper())
    form = forms.get(f"{name}/{len(arguments)}")
    return form and form.format(*arguments)


def _translated(call: str, name: str, dialect: Dialect, catalog: Catalog) -> str | None:
    """By the first grammar that knows the function, if the result calls only what this engine has."""
    for grammar in _GRAMMARS:
        try:
            tree = sqlglot.parse_one(call, read=grammar)
            form = tree.sql(dialect.sqlglot, unsupported_level=ErrorLevel.RAISE)
        except Exception:  # the parser's builders raise all sorts on odd arguments
            continue
        called = {found.lower() for found in _CALL.findall(form)}
        added = called - {found.lower() for found in _CALL.findall(call)} - _SYNTAX
        lists_builtins = "count" in catalog.routines
        if not (isinstance(tree, exp.Anonymous) or name in called or (lists_builtins and added - {*catalog.routines})):
            return form
    return None


def nearest_functions(name: str, catalog: Catalog, dialect: Dialect) -> list[str]:
    """Among the engine's own; a user's function may be named after what the caller cannot see."""
    name = name[:LONGEST_NAME]
    names = [known for known, routines in catalog.routines.items() if any(r.origin != "user" for r in routines)]
    if "count" not in catalog.routines:
        names += [known.lower() for known in sqlglot.Dialect.get_or_raise(dialect.sqlglot).parser_class.FUNCTIONS]
    names = sorted(known for known in {*names, *_SYNTAX} if not dialect.functions.refused.fullmatch(known))
    if name in names:
        return []
    scored = ((name_likeness(name, names[at]), names[at]) for at in shortlist(name, names))
    return best(pair for pair in scored if pair[0] > 0.7)
