"""DuckDB's SQL, as the guard and the policy need to know it."""

import re

from sqlward.engines.duckdb.shorthand import PREFIXES, spell_out
from sqlward.sql.dialect import Dialect, FunctionRules, Lexicon, Listing

# The only functions that may stand in FROM, besides the database's own macros.
_TABLE_FUNCTIONS = "range|generate_series|unnest|repeat|json_each|json_tree|pg_timezone_names|icu_calendar_names"
_SYSTEM_TABLES = r"""
    duckdb_(columns|constraints|dependencies|functions|indexes|keywords|schemas|sequences|tables|types|views)
  | pg_(attrdef|attribute|class|constraint|description|enum|index|indexes|namespace|proc|tables|type|views)
  | sqlite_(master|schema) | pragma_(table_info|version)
"""
_REFUSED = rf"""
    read_\w+ | sniff_csv | parquet_\w+ | \w+_scan(_dumb)? | query | query_table | histogram_values
  | json_(execute_serialized_sql|serialize_plan) | (force_)?checkpoint | (en|dis)able_\w+ | \w+_external_resource\w*
  | \w+_grammar_extension | which_secret | getenv | getvariable | stats | nextval | currval | setval | setseed
  | sleep_ms | pg_sleep | write_log | truncate_duckdb_logs | (?!({_SYSTEM_TABLES})$)(duckdb|pragma)_\w+
"""
_HARMLESS = "random|gen_random_uuid|uuid(v[47])?|error|vector_type|current_(query|(connection|query|transaction)_id)"
_INSPECTING = r"""
    pg_(?!typeof$|size_pretty$|timezone_names$)\w+ | (duckdb|pragma)_\w+ | (col|obj|shobj)_description
  | format_(pg_)?type | get_block_size | current_query | alias | vector_type | enum_(first|last|range\w*)
"""
# DuckDB takes these for spaces, where another engine sees a part of a name.
_SPACES = r"\xa0\u2000-\u200f\u202f\u205f\u2060\u3000\ufeff"
_TABLE = (("table_schema", "table_name"),)

DUCKDB = Dialect(
    title="DuckDB",
    sqlglot="duckdb",
    lexicon=Lexicon(
        string=r"""
            [eE]'(?:[^'\\]|\\.|'')*+' | [bBxX]'[0-9a-fA-F]*+' | [nN]?'(?:[^']|'')*+'
          | (?P<tag>\$(?:[A-Za-z_][A-Za-z0-9_]*)?\$).*?(?P=tag)""",
        quoted_name=r'"(?:[^"]|"")*+"',
        parameter=r"[$?][A-Za-z0-9_]*",
        line_comment=r"--[^\n\r]*",
        nested_comments=True,
        refused=rf"""
            (?:[A-Za-z0-9_]|[^\x00-\x7f{_SPACES}])*+[{_SPACES}] | [A-Za-z_][A-Za-z0-9_]*+\$
          | [eE]'(?=(?:[^'\\]|\\.|'')*+\\?\Z) | [bBxX]'(?![0-9a-fA-F]*+'(?!'))""",
    ),
    placeholder="${}",
    explain=re.compile(r"explain (analy[sz]e )?", re.IGNORECASE | re.ASCII),
    spell_out=spell_out,
    aliases_reach_where=True,
    aliases_reach_select=True,
    columns_named_by_text=True,
    rows_are_values=True,
    view_schema="own",
    loses_ctes=True,  # under RECURSIVE, a name means the table until the CTE is defined
    has_structs=True,
    always_lateral=True,
    unnamed_columns=True,
    query_prefixes=PREFIXES,
    functions=FunctionRules(
        refused=re.compile(_REFUSED, re.VERBOSE),
        harmless=re.compile(_HARMLESS),
        inspecting=re.compile(_INSPECTING, re.VERBOSE),
        only_for={"current_setting": re.compile("timezone|calendar|threads|search_path", re.IGNORECASE)},
    ),
    closed_tables=re.compile("duckdb_logs|pg_settings|pg_prepared_statements"),
    implicit_tables=re.compile(_SYSTEM_TABLES, re.VERBOSE),
    # Those that are refused pass here, to be refused under their own name.
    table_functions=re.compile(f"{_TABLE_FUNCTIONS} | {_REFUSED}", re.VERBOSE),
    listings={
        "tables": Listing(_TABLE, hidden=frozenset({"TABLE_COMMENT"})),
        "columns": Listing(
            _TABLE,
            "column_name",
            frozenset({"generation_expression", "column_default", "COLUMN_COMMENT"}),
            # A gap would show where a hidden column stands.
            {"ordinal_position": "row_number() OVER (PARTITION BY table_schema, table_name ORDER BY ordinal_position)"},
        ),
    },
    made_to_scan=True,
    masks={
        "redact": "'[REDACTED]'::VARCHAR",
        "partial": (
            "CASE WHEN regexp_full_match({value}::VARCHAR, '[^@]+@[^@]+') "
            "THEN left({value}::VARCHAR, 1) || '***@' || split_part({value}::VARCHAR, '@', 2) "
            "WHEN length({value}::VARCHAR) >= 8 THEN '****' || right({value}::VARCHAR, 4) "
            "WHEN {value} IS NOT NULL THEN '****' END"
        ),
        "hash": "'h_' || left(sha256({key}::VARCHAR || {value}::VARCHAR), 24)",
    },
    fence="OFFSET 0",
    always_fenced=True,
    samples_subqueries=True,
)
