"""Trino's SQL, as the guard and the policy need to know it."""

import re
from collections.abc import Sequence

from sqlward.sql.dialect import ANYTHING, Dialect, FunctionRules, Lexicon, Listing, text_literal
from sqlward.sql.lexer import Lexeme, at

_SHOWN = {
    "show tables": (
        "SELECT table_name FROM information_schema.tables WHERE table_schema = current_schema ORDER BY table_name"
    ),
    "show schemas": "SELECT DISTINCT table_schema FROM information_schema.tables ORDER BY table_schema",
}


def _spell_out(sql: str, lexemes: Sequence[Lexeme]) -> str:
    words = " ".join(lexeme.word for lexeme in lexemes[:3])
    if words in _SHOWN:
        return _SHOWN[words]
    name = (
        lexemes[3:] if words == "show columns from" else lexemes[1:] if lexemes[0].word in ("describe", "desc") else ()
    )
    if len(name) in (1, 3) and all(part.name for part in name[::2]) and at(name, 1).word in ("", "."):
        schema = text_literal(name[0].name) if len(name) == 3 else "current_schema"
        # Naming the table itself makes an unknown one an error, rather than an empty list.
        return (
            "SELECT column_name, data_type FROM information_schema.columns "
            f"WHERE table_schema = {schema} AND table_name = {text_literal(name[-1].name)} "
            f"AND NOT EXISTS (SELECT 1 FROM {sql[name[0].start : name[-1].end]} WHERE false) ORDER BY ordinal_position"
        )
    if lexemes[0].word in ("table", "select", "with", "explain", "values", "("):
        for index in reversed(range(len(lexemes))):
            if lexemes[index].word == "table" and at(lexemes, index + 1).word != "(":
                sql = f"{sql[: lexemes[index].start]}SELECT * FROM{sql[lexemes[index].end :]}"
    return sql


# On a row, map or array this fails, and so shows nothing.
_TEXT = "CAST({value} AS varchar)"
_TABLE = (("table_schema", "table_name"),)

TRINO = Dialect(
    title="Trino",
    sqlglot="trino",
    lexicon=Lexicon(
        string=r"[xX]'[^']*+' | (?:[uU]&)?'(?:[^']|'')*+'",
        quoted_name=r'"(?:[^"]|"")*+"',
        parameter=r"\?[0-9]*",
        line_comment=r"--[^\n\r]*",
    ),
    placeholder="?{}",
    explain=re.compile(
        r"explain (\( (?!select |values |with )([\w,]+ )+\) |(analyze )?(verbose )?)", re.IGNORECASE | re.ASCII
    ),
    spell_out=_spell_out,
    plain_words=frozenset({"semi", "anti", "asof", "qualify", "lock", "xor", "pivot", "unpivot"}),
    loses_ctes=True,  # under RECURSIVE, a name means the table until the CTE is defined
    dotted_schemas=True,
    view_schema="unknown",
    joined_columns_lead=True,
    has_structs=True,
    unnamed_columns=True,  # a name matches in any letter case, even as ſ for s
    functions=FunctionRules(
        # TABLE(...) runs a connector's own functions, which pass statements on to other databases.
        refused=re.compile(r"table|(raw_)?query|procedure|ai_\w+|http_\w+"),
        harmless=ANYTHING,
    ),
    closed_tables=re.compile("applicable_roles|enabled_roles|roles"),
    table_functions=re.compile("unnest|table"),
    listings={
        "tables": Listing(_TABLE),
        "columns": Listing(
            _TABLE,
            "column_name",
            frozenset({"column_default"}),
            # A gap would show where a hidden column stands.
            {"ordinal_position": "row_number() OVER (PARTITION BY table_schema, table_name ORDER BY ordinal_position)"},
        ),
    },
    made_to_scan=True,
    masks={
        "redact": "CAST('[REDACTED]' AS varchar)",
        "partial": (
            f"CASE WHEN regexp_like({_TEXT}, '\\A[^@]+@[^@]+\\z') "
            f"THEN substr({_TEXT}, 1, 1) || '***@' || split_part({_TEXT}, '@', 2) "
            f"WHEN length({_TEXT}) >= 8 THEN '****' || substr({_TEXT}, -4) WHEN {{value}} IS NOT NULL THEN '****' END"
        ),
        "hash": f"'h_' || substr(lower(to_hex(sha256(to_utf8({{key}} || {_TEXT})))), 1, 24)",
    },
    fence="LIMIT 9223372036854775807",
    samples_subqueries=True,
    attributes_as_text=False,
)
