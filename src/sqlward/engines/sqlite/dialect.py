"""SQLite's SQL, as the guard and the policy need to know it."""

import hashlib
import re
from collections.abc import Sequence

from sqlward.sql.dialect import ANYTHING, RARE_KEYWORDS, Dialect, FunctionRules, Lexicon, Listing, text_literal
from sqlward.sql.lexer import Lexeme, at, closing, unquoted

HASH_FUNCTION = "sqlward_hash"
_DESCRIBING_PRAGMAS = "table_x?info|table_list|index_(list|x?info)|foreign_key_list"
_REPORTING_PRAGMAS = (
    "(collation|function|module|pragma)_list|compile_options|encoding|foreign_keys|page_(count|size)|freelist_count"
    "|(user|schema)_version|application_id|journal_mode|table_list"
)


def keyed_hash(key: str, value: str | None) -> str | None:
    """The `hash` mask, which each connection registers, since SQLite has no digest of its own."""
    return None if value is None else "h_" + hashlib.sha256((key + value).encode()).hexdigest()[:24]


def _spell_out(sql: str, lexemes: Sequence[Lexeme]) -> str:
    if lexemes[0].word == "pragma":
        rest = lexemes[3:] if at(lexemes, 2).word == "." else lexemes[1:]
        name, argument = at(rest, 0).name, at(rest, 2)
        if len(rest) == 1 and re.fullmatch(_REPORTING_PRAGMAS, name):
            return f"SELECT * FROM pragma_{name}"
        if re.fullmatch(_DESCRIBING_PRAGMAS, name) and argument.kind in ("word", "quoted", "string"):
            target = argument.text if argument.kind == "word" else unquoted(argument.text)
            return f"SELECT * FROM pragma_{name}({text_literal(target)})"
        return sql
    for first in range(len(lexemes) - 1, 0, -1):
        if lexemes[first - 1].word == "in" and lexemes[first].kind in ("word", "quoted", "string"):
            # `x IN name` reads a table.
            last = first + 2 if at(lexemes, first + 1).word == "." else first
            last = closing(lexemes, last + 1) if at(lexemes, last + 1).word == "(" else min(last, len(lexemes) - 1)
            start, end = lexemes[first].start, lexemes[last].end
            return f"{sql[:start]}(SELECT * FROM {sql[start:end]}){sql[end:]}"
    return sql


_SCHEMA_TABLE = Listing((("'main'", "name"),), hidden=frozenset({"sql", "rootpage"}))

SQLITE = Dialect(
    title="SQLite",
    sqlglot="sqlite",
    lexicon=Lexicon(
        string=r"[xX]'[^']*+' | '(?:[^']|'')*+'",
        quoted_name=r'"(?:[^"]|"")*+" | `(?:[^`]|``)*+` | \[[^\]]*+\]',
        parameter=r"\?[0-9]* | [@$\#:]",
        line_comment=r"--[^\n]*",
        refused=r"\ufeff",
    ),
    placeholder="?{}",
    explain=re.compile(r"explain (query plan )?", re.IGNORECASE),
    spell_out=_spell_out,
    plain_words=RARE_KEYWORDS,
    strings_can_be_names=True,
    ctes_see_later_ones=True,
    aliases_reach_where=True,
    columns_named_by_text=True,
    functions=FunctionRules(
        refused=re.compile(
            f"load_extension|readfile|writefile|edit|eval|fsdir|zipfile|fts3_tokenizer|fts5|optimize|sqlite_log"
            f"|sqlite_db(page|data|ptr)|sqlite_stmt|bytecode|tables_used|{HASH_FUNCTION}"
            f"|pragma_(?!({_DESCRIBING_PRAGMAS}|{_REPORTING_PRAGMAS})$)\\w+"
        ),
        harmless=ANYTHING,
        inspecting=re.compile(r"pragma_\w+|dbstat|rtreecheck|sqlite_offset"),
    ),
    closed_tables=re.compile("sqlite_stat[234]"),
    implicit_tables=re.compile(f"pragma_({_DESCRIBING_PRAGMAS}|{_REPORTING_PRAGMAS})|dbstat"),
    table_functions=re.compile("jsonb?_(each|tree)|generate_series"),
    listings={"sqlite_master": _SCHEMA_TABLE, "sqlite_schema": _SCHEMA_TABLE},
    masks={
        "redact": "'[REDACTED]'",
        "partial": (
            "CASE WHEN {value} GLOB '?*@?*' AND {value} NOT GLOB '*@*@*' "
            "THEN substr({value}, 1, 1) || '***' || substr({value}, instr({value}, '@')) "
            "WHEN length({value}) >= 8 THEN '****' || substr({value}, -4) WHEN {value} IS NOT NULL THEN '****' END"
        ),
        "hash": HASH_FUNCTION + "({key}, CASE typeof({value}) WHEN 'blob' THEN hex({value}) ELSE {value} || '' END)",
    },
    fence="LIMIT -1 OFFSET 0",
    comparisons_can_fail=False,
    attributes_as_text=False,
)
