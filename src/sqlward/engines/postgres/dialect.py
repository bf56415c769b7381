"""PostgreSQL's SQL, as the guard and the policy need to know it."""

import re
from collections.abc import Sequence

from sqlward.sql.dialect import RARE_KEYWORDS, Dialect, FunctionRules, Lexicon, Listing, text_literal
from sqlward.sql.lexer import Lexeme, at

_SECRET_SETTINGS = "conninfo|command|passphrase|secret|token|password$|key$"
_PLAIN_SETTINGS = (
    "time_?zone|datestyle|intervalstyle|search_path|application_name|(server|client)_(version|version_num|encoding)"
    r"|\w+_timeout|(default_)?transaction_\w+|max_\w+|\w+_(mem|buffers|size|cost|level)|enable_\w+|lc_\w+"
    r"|autovacuum\w*|jit|row_security|standard_conforming_strings|extra_float_digits|default_text_search_config"
)
_RARE_TYPES = frozenset(
    {"box", "circle", "line", "lseg", "path", "polygon", "cidr", "macaddr", "tsvector", "tsquery", "jsonpath", "xml"}
)
_SETTING_PHRASES = {"time zone": "timezone", "transaction isolation level": "transaction_isolation"}

# Volatile builtins are refused already. These are the stable ones, and those of extensions, that do as much harm.
_REFUSED = r"""
    (query|table|cursor|schema|database)_to_xml\w* | ts_stat | ts_rewrite | crosstab\d? | connectby | xpath_table
  | txid_current | pg_current_xact_id | pg_sleep\w* | pg_(read|ls|stat_file|logdir|file)\w* | lo_\w+ | dblink\w*
  | pg_show_all_(file_)?settings | pg_(hba_file_rules|ident_file_mappings|mcv_list_items|config) | set_config
  | get_raw_page | heap_page_items | bt_page_items | pg_get_wal_\w+
"""
_HARMLESS = r"""
    random(_normal)? | gen_random_(uuid|bytes) | uuidv[47] | uuid_generate_v[14]\w* | gen_salt | array_(sample|shuffle)
  | clock_timestamp | timeofday | system | bernoulli | current_query | pg_jit_available | pg_xact_status | txid_status
  | pg_(total_relation|relation|table|indexes|database|tablespace)_size | pg_lock_status | pg_blocking_pids
  | pg_is_in_recovery | pg_is_wal_replay_paused | pg_current_wal_(flush_|insert_)?lsn | pg_last_wal_(receive|replay)_lsn
  | pg_last_xact_replay_timestamp | pg_partition_(tree|ancestors) | pg_stat_get_\w+ | pg_collation_actual_version
  | pg_stat_statements(_info)? | pg_buffercache_pages | pg_sequence_last_value
"""
_INSPECTING = r"""
    _?pg_(?!typeof$|size_pretty$|size_bytes$|column_size$|backend_pid$)\w+ | has_\w+_privilege | to_reg\w+
  | reg(class|type|proc|procedure|oper|operator|namespace|role|collation)(in|out|send)?
  | (obj|col|shobj)_description | format_type | oidvectortypes | row_security_active | current_query | acl\w+
  | (record|array|domain|enum|range|multirange)_in | satisfies_hash_partition | txid_\w+ | _\w+ | st_estimatedextent
"""
_EXTENSIONS = (
    "btree_gin btree_gist citext cube earthdistance fuzzystrmatch hstore intarray isn ltree pg_trgm pgcrypto postgis "
    "seg unaccent uuid-ossp vector"
)
_CLOSED = r"""
    pg_(authid|shadow|user_mappings?|statistic|statistic_ext_data|stats|stats_ext(_exprs)?|largeobject|subscription)
  | pg_(hba_file_rules|ident_file_mappings|file_settings|db_role_setting) | _pg_user_mappings | user_mapping_options
  | sqlward_(indexes|vectors)
"""


def _spell_out(sql: str, lexemes: Sequence[Lexeme]) -> str:
    if lexemes[0].word == "show" and len(lexemes) > 1:
        name = " ".join(lexeme.name or lexeme.text for lexeme in lexemes[1:]).replace(" . ", ".")
        if name == "all":
            return "SELECT name, setting, short_desc AS description FROM pg_catalog.pg_settings"
        name = _SETTING_PHRASES.get(name, name)
        return f"SELECT current_setting({text_literal(name)}) AS {POSTGRES.quoted(name)}"
    if lexemes[0].word in ("table", "select", "with", "explain", "values", "("):
        for lexeme in reversed(lexemes):
            if lexeme.word == "table":
                sql = f"{sql[: lexeme.start]}SELECT * FROM{sql[lexeme.end :]}"
    return sql


def _for_parser(lexemes: Sequence[Lexeme], index: int) -> str | None:
    """The parser knows too few of the types that can stand before a string."""
    if lexemes[index].word in _RARE_TYPES and at(lexemes, index + 1).kind == "string":
        return "bit".ljust(len(lexemes[index].text))
    return None


_TABLE = (("table_schema", "table_name"),)

POSTGRES = Dialect(
    title="PostgreSQL",
    sqlglot="postgres",
    lexicon=Lexicon(
        string=r"""
            [eE]'(?:[^'\\]|\\.|'')*+' | (?:[bBxXnN]|[uU]&)?'(?:[^']|'')*+'
          | (?P<tag>\$(?:[A-Za-z_\x80-\U0010ffff][A-Za-z0-9_\x80-\U0010ffff]*)?\$).*?(?P=tag)""",
        quoted_name=r'"(?:[^"]|"")*+"',
        parameter=r"\$[0-9]+",
        line_comment=r"--[^\n\r]*",
        nested_comments=True,
        refused=r"""[uU]&" | [eE]'(?=(?:[^'\\]|\\.|'')*+\\?\Z)""",
    ),
    placeholder="${}",
    create_index="CREATE INDEX CONCURRENTLY {name} ON {table} ({columns})",
    explain=re.compile(
        r"explain (\( (?!select |values |with )([\w,]+ )+\) |(analy[sz]e )?(verbose )?)", re.IGNORECASE | re.ASCII
    ),
    spell_out=_spell_out,
    for_parser=_for_parser,
    plain_words=RARE_KEYWORDS | {"alter", "drop", "insert", "rollback", "glob", "regexp"},
    quoted_names_keep_case=True,
    name_bytes=63,
    joined_columns_lead=True,
    rows_are_values=True,
    functions=FunctionRules(
        refused=re.compile(_REFUSED, re.VERBOSE),
        harmless=re.compile(_HARMLESS, re.VERBOSE),
        inspecting=re.compile(_INSPECTING, re.VERBOSE),
        only_for={"current_setting": re.compile(_PLAIN_SETTINGS, re.IGNORECASE)},
        trusted_extensions=frozenset(_EXTENSIONS.split()),
        dot_calls=True,
    ),
    closed_tables=re.compile(_CLOSED, re.VERBOSE),
    system_rules={"pg_settings": f"name !~ '{_SECRET_SETTINGS}'"},
    listings={
        "tables": Listing(_TABLE),
        "pg_tables": Listing((("schemaname", "tablename"),)),
        "views": Listing(_TABLE, hidden=frozenset({"view_definition"})),
        "pg_views": Listing((("schemaname", "viewname"),), hidden=frozenset({"definition"})),
        "columns": Listing(
            _TABLE,
            "column_name",
            frozenset({"dtd_identifier", "generation_expression", "column_default"}),
            # A gap would show where a hidden column stands.
            {"ordinal_position": "row_number() OVER (PARTITION BY table_schema, table_name ORDER BY ordinal_position)"},
        ),
    },
    masks={
        "redact": "'[REDACTED]'::text",
        "partial": (
            "CASE WHEN {value}::text ~ '^[^@]+@[^@]+$' "
            "THEN left({value}::text, 1) || '***@' || split_part({value}::text, '@', 2) "
            "WHEN length({value}::text) >= 8 THEN '****' || right({value}::text, 4) "
            "WHEN {value} IS NOT NULL THEN '****' END"
        ),
        "hash": "'h_' || left(encode(sha256(convert_to({key}::text || {value}::text, 'UTF8')), 'hex'), 24)",
    },
    fence="OFFSET 0",
    groups_by_key=True,
    has_row_security=True,
    may_hold_vectors=True,
    any_value="(array_agg({}))[1]",
    outside_part=("tableoid", "<> {}::regclass"),
)
