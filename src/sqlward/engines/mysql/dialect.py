"""The SQL of MySQL and MariaDB, as the guard and the policy need to know it."""

import re
from collections.abc import Sequence
from functools import cache, partial

from sqlward.engines.mysql import functions
from sqlward.engines.mysql.flavor import Flavor
from sqlward.engines.mysql.lexicon import for_parser, lexicon_for
from sqlward.engines.mysql.show import show
from sqlward.errors import STATEMENT_NOT_ALLOWED, Refusal
from sqlward.sql.dialect import RARE_KEYWORDS, Dialect, Listing
from sqlward.sql.lexer import Lexeme, at

NO_LIMIT = 2**64 - 1
SYSTEM_SCHEMAS = ("information_schema", "mysql", "performance_schema", "sys")
# Many of the others hold password hashes, or values from rows and statements.
OPEN_SYSTEM_TABLES = r"""
    character_sets | check_constraints | collations | collation_character_set_applicability | columns | engines | events
  | key_column_usage | keywords | parameters | partitions | plugins | processlist | referential_constraints | routines
  | schemata | statistics | table_constraints | tables | triggers | views | view_(table|routine)_usage | \w+_privileges
  | innodb_(metrics|buffer_pool_stats|table_stats|index_stats) | (table|index)_statistics | (global|session)_status
  | table_(io|lock)_waits_summary_\w+ | metadata_locks | time_zone\w* | schema_(redundant|unused)_indexes
  | schema_(table|index)_statistics | schema_tables_with_full_table_scans | statement_analysis
"""
_QUERY_OPENERS = ("select", "with", "values", "table", "(")
_EXPLAINED = (*_QUERY_OPENERS, "analyze", "extended", "insert", "update", "delete", "replace", "for")


def _spell_out(sql: str, lexemes: Sequence[Lexeme]) -> str:
    first, second = lexemes[0], at(lexemes, 1)
    if first.word in ("desc", "describe", "explain") and second.word not in _EXPLAINED and at(lexemes, 2).word != "=":
        table = lexemes[1:4] if at(lexemes, 2).word == "." else lexemes[1:2]
        rest = [f"'{part.name}'" if part.name.isidentifier() else part.text for part in lexemes[len(table) + 1 :]]
        return " ".join(["SHOW COLUMNS FROM", *[part.text for part in table], *(["LIKE", *rest] if rest else [])])
    if first.word in ("desc", "describe"):
        return f"EXPLAIN{sql[first.end :]}"
    if first.word not in (*_QUERY_OPENERS, "explain", "show"):
        return sql
    for index in range(len(lexemes) - 1, -1, -1):
        lexeme, after = lexemes[index], at(lexemes, index + 1)
        if lexeme.word == "table" and first.word != "show":
            sql = f"{sql[: lexeme.start]}SELECT * FROM{sql[lexeme.end :]}"
        elif lexeme.word == "from" and after.word == "dual":
            sql = sql[: lexeme.start] + sql[after.end :]
        elif lexeme.word == "@" and not any(other.word == "into" for other in lexemes):
            message = "Variables outlast a call, and only some of the server's own can be read."
            raise Refusal(STATEMENT_NOT_ALLOWED, message, "Use a WITH clause or a window function.", risk="medium")
        elif lexeme.word in ("next", "previous") and (after.word, at(lexemes, index + 2).word) == ("value", "for"):
            raise Refusal(STATEMENT_NOT_ALLOWED, "The statement uses a sequence.", "Only read tables.", risk="high")
    return sql


_TABLE = (("CAST(table_schema AS BINARY)", "CAST(table_name AS BINARY)"),)
_BY_TABLE = ", ".join(_TABLE[0])
_PLACE = "`columns`.ordinal_position"
_FIGURES = "table_rows avg_row_length data_length max_data_length index_length data_free auto_increment checksum"
_TEXT = "CONVERT({value} USING utf8mb4)"
_BYTES = f"IF(CHARSET({{value}}) = 'binary', CAST({{value}} AS BINARY), CAST({_TEXT} AS BINARY))"


@cache
def dialect_for(flavor: Flavor) -> Dialect:
    dialect: Dialect = Dialect(
        title="MariaDB" if flavor.is_mariadb else "MySQL",
        sqlglot="mysql",
        lexicon=lexicon_for(flavor),
        placeholder="?{}",
        explain=re.compile(r"explain (analyze )?(extended |format = \w+ )?", re.IGNORECASE | re.ASCII),
        spell_out=_spell_out,
        show=lambda sql, lexemes, picture: show(sql, lexemes, picture, dialect),
        for_parser=partial(for_parser, flavor),
        backslash_escapes=flavor.backslash_escapes,
        quote="`",
        table_names_keep_case=flavor.names_keep_case,
        names_match_loosely=True,
        loses_ctes=True,
        plain_words=RARE_KEYWORDS - {"straight_join", "lock", "revoke", "rlike", "xor", "describe"},
        aliases_reach_where=True,  # in truth only HAVING
        joined_columns_lead=True,
        columns_named_by_text=True,
        functions=functions.RULES,
        closed_tables=re.compile(f"(?!(?:{OPEN_SYSTEM_TABLES})$).*", re.VERBOSE | re.DOTALL),
        table_functions=re.compile("json_table"),
        listings={
            "tables": Listing(_TABLE, hidden=frozenset([*_FIGURES.split(), "update_time", "table_comment"])),
            "views": Listing(_TABLE, hidden=frozenset({"view_definition"})),
            "columns": Listing(
                _TABLE,
                "column_name",
                frozenset({"column_default", "column_comment", "column_key", "generation_expression"}),
                {
                    # A gap would show where a hidden column stands.
                    "ordinal_position": f"row_number() OVER (PARTITION BY {_BY_TABLE} ORDER BY {_PLACE})",
                    "column_type": "IF(data_type IN ('enum', 'set'), data_type, column_type)",
                },
            ),
        },
        masks={
            "redact": "'[REDACTED]'",
            "partial": (
                f"CASE WHEN {_TEXT} REGEXP '^[^@]+@[^@]+$' "
                f"THEN CONCAT(LEFT({_TEXT}, 1), '***@', SUBSTRING_INDEX({_TEXT}, '@', -1)) "
                f"WHEN CHAR_LENGTH({_TEXT}) >= 8 THEN CONCAT('****', RIGHT({_TEXT}, 4)) "
                "WHEN {value} IS NOT NULL THEN '****' END"
            ),
            "hash": f"CONCAT('h_', LEFT(SHA2(CONCAT(CAST({{key}} AS BINARY), {_BYTES}), 256), 24))",
        },
        indexes_expressions=False,
        indexed_by_prefix=re.compile(r"(tiny|medium|long)?(text|blob).*", re.IGNORECASE),
        fence=f"LIMIT {NO_LIMIT}",
        plans_read_rows=True,
        row_list="{}",
    )
    return dialect
