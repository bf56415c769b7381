"""How an engine's SQL differs, as data. Shared code reads these traits and never an engine's name."""

import re
import string
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from sqlward.catalog.model import Catalog, Table
from sqlward.config.models import MaskKind

if TYPE_CHECKING:
    from sqlward.sql.lexer import Lexeme

NOTHING = re.compile(r"(?!)")
ANYTHING = re.compile(r".*", re.DOTALL)
# Keywords of the parser that few engines reserve.
RARE_KEYWORDS = frozenset(
    {
        "anti",
        "asof",
        "semi",
        "straight_join",
        "qualify",
        "pivot",
        "unpivot",
        "lock",
        "revoke",
        "uncache",
        "rlike",
        "xor",
    }
    | {"connect_by_root", "partitioned_by", "describe"}
)
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def ascii_lower(name: str) -> str:
    return name.lower() if name.isascii() else name.translate(_ASCII_LOWER)


class Lexicon(NamedTuple):
    """Patterns that must match exactly what the engine's own scanner does."""

    string: str
    quoted_name: str
    parameter: str
    line_comment: str
    nested_comments: bool = False
    refused: str = NOTHING.pattern  # forms that the engine reads and sqlward will not


class FunctionRules(NamedTuple):
    """Patterns of whole function names."""

    refused: re.Pattern[str]
    harmless: re.Pattern[str] = NOTHING  # volatile, yet they only compute
    inspecting: re.Pattern[str] = NOTHING  # they tell about the schema or the server, past any rule
    only_for: Mapping[str, re.Pattern[str]] = {}  # allowed when the first argument is a literal like this
    trusted_extensions: frozenset[str] = frozenset()  # their stable functions only compute
    all_listed: bool = False  # a function that the catalog lacks is refused: the server may have loaded one unseen
    dot_calls: bool = False  # `x.f` can mean `f(x)`


class Listing(NamedTuple):
    """A system table that lists the schema, and how to narrow it to what a caller sees."""

    table_columns: tuple[tuple[str, str], ...]  # each pair holds a table's schema and name, as SQL
    column_column: str | None = None
    hidden: frozenset[str] = frozenset()
    replaced: Mapping[str, str] = {}


class Picture(NamedTuple):
    """What one role may be told about the schema."""

    visible: Catalog
    confined: bool
    find: Callable[[tuple[str, ...]], Table]  # refuses a table that the role cannot read


class Shown(NamedTuple):
    """The answer to a statement that describes the database, which no SELECT spells out."""

    judged: str  # a SELECT that holds every expression of the caller's
    sent: str | None = None  # what the engine runs in its place, if the rules leave it as it is


def _unchanged(sql: str, lexemes: Sequence[Lexeme]) -> str:
    return sql


@dataclass(frozen=True, eq=False, kw_only=True)
class Dialect:
    title: str
    sqlglot: str
    lexicon: Lexicon
    placeholder: str  # formatted with the value's number, from 1
    explain: re.Pattern[str]  # the words before an explained statement
    spell_out: Callable[[str, Sequence[Lexeme]], str] = _unchanged  # SHOW and other shorthand, as a plain SELECT
    show: Callable[[str, Sequence[Lexeme], Picture], Shown] | None = None  # for a SHOW that is left after that
    # A lexeme as the parser must be given it, at the same length, where it would misread the lexeme itself.
    for_parser: Callable[[Sequence[Lexeme], int], str | None] | None = None
    backslash_escapes: bool = False

    # Names
    table_names_keep_case: bool = False  # quoted or not, unlike those of columns
    names_match_loosely: bool = False  # outside ASCII, other letters may spell the same column
    loses_ctes: bool = False  # in some scopes, the engine takes a CTE's name for a table's
    plain_words: frozenset[str] = frozenset()  # ordinary names here, though the parser takes them for keywords
    quote: str = '"'
    quoted_names_keep_case: bool = False
    name_bytes: int | None = None  # longer names are cut
    strings_can_be_names: bool = False
    ctes_see_later_ones: bool = False  # even without RECURSIVE
    aliases_reach_where: bool = False
    joined_columns_lead: bool = False  # `*` gives the columns of USING first
    columns_named_by_text: bool = False  # an expression with no alias is named by its own text
    rows_are_values: bool = False  # a table's name is also a value and a type
    dotted_schemas: bool = False  # another catalog's schema is called `catalog.schema`
    # Where a view's short table names point: to its own schema first, or to one that the catalog does not tell.
    view_schema: Literal["path", "own", "unknown"] = "path"
    has_structs: bool = False  # `a.b` can be a field of the column a
    aliases_reach_select: bool = False  # a select item can use the aliases before it
    always_lateral: bool = False  # a subquery in FROM sees the tables before it
    unnamed_columns: bool = False  # patterns, positions and pivots take in columns without naming them
    query_prefixes: frozenset[str] = frozenset()  # words that make a table of the query after them

    # Guard
    functions: FunctionRules
    closed_tables: re.Pattern[str]  # system tables of credentials and sample values
    implicit_tables: re.Pattern[str] = NOTHING  # readable, yet in no catalog
    table_functions: re.Pattern[str] = ANYTHING  # any other call in FROM reads a table
    system_rules: Mapping[str, str] = field(default_factory=dict)  # row rules for every caller
    listings: Mapping[str, Listing] = field(default_factory=dict)

    # Cost
    made_to_scan: bool = False  # whole tables are read as a matter of course, and no index is advised
    create_index: str = "CREATE INDEX {name} ON {table} ({columns})"  # `table` has its schema only where it needs it
    indexes_expressions: bool = True
    indexed_by_prefix: re.Pattern[str] = NOTHING  # column types of which an index holds only the start

    # Rules
    masks: Mapping[MaskKind, str]  # formatted with {value} and {key}
    fence: str  # ends a subquery so that no outer condition moves into it
    may_hold_vectors: bool = False  # through pgvector
    has_row_security: bool = False  # its own, which a role's `settings` and `db_role` put in force
    plans_read_rows: bool = False  # the planner looks keys up, so a plan tells whether a row exists
    row_list: str = "VALUES {}"  # what stands in `(a, b) IN (...)`
    comparisons_can_fail: bool = True
    always_fenced: bool = False  # any use of a column may convert its values, and fail on one
    samples_subqueries: bool = False  # TABLESAMPLE can follow a subquery
    attributes_as_text: bool = True  # the engine reads text by the type of what it is compared with
    groups_by_key: bool = False  # other columns may be selected only when a table's key is grouped by
    any_value: str = "any_value({})"
    outside_part: tuple[str, str] | None = None  # a column, and its test for a row not stored in the named child table

    def fold(self, name: str, quoted: bool = True) -> str:
        """The form in which two spellings of one name are equal. The catalog's names count as quoted."""
        if not (quoted and self.quoted_names_keep_case):
            name = ascii_lower(name)
        if self.name_bytes and len(name) * 4 > self.name_bytes:
            return name.encode()[: self.name_bytes].decode(errors="ignore")
        return name

    def literal(self, text: str) -> str:
        return text_literal(text.replace("\\", "\\\\") if self.backslash_escapes else text)

    def quoted(self, *parts: str) -> str:
        if self.dotted_schemas and len(parts) > 1:
            parts = (*parts[0].split("."), *parts[1:])
        return ".".join(self.quote + part.replace(self.quote, self.quote * 2) + self.quote for part in parts)


def text_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
