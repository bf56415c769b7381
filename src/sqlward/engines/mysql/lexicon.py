"""How the server splits SQL, and where sqlglot would read the pieces otherwise."""

import re
from collections.abc import Sequence

from sqlward.engines.mysql.flavor import Flavor
from sqlward.sql.dialect import Lexicon
from sqlward.sql.lexer import Lexeme, at

_PLAIN_VARIABLES = (
    r"version(?:_comment|_compile_os)? | (?:system_)?time_zone | sql_mode | (?:character_set|collation)_\w+ | hostname"
    r"| \w+_(?:timeout|size|isolation|only) | max_\w+ | lower_case_table_names | default_\w+ | lc_time_names | port"
    r"| autocommit | group_concat_max_len | div_precision_increment | optimizer_switch | binlog_format | log_bin"
)
_REFUSED = r"""
    /\*(?:[!+]|[mM]!)  # the server runs what such a comment holds
  | [{}]  # ODBC escapes
  | [0-9]+_ | 0[XBoO] | 0x[0-9a-fA-F]*_ | 0b[01]*[2-9a-fA-F_] | (?<=[\w`"$])\.[0-9]  # names that look like numbers
"""
_SELECT_OPTIONS = re.compile(r"high_priority|straight_join|sql_((small|big|buffer)_result|(no_)?cache|calc_found_rows)")
_ESCAPED = re.compile(r"\\(.)|''", re.DOTALL)
_ESCAPES = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a", "%": "\\%", "_": "\\_"}


def lexicon_for(flavor: Flavor) -> Lexicon:
    def quoted(mark: str, escapes: bool) -> str:
        inside = rf"[^{mark}\\]++|\\." if escapes else f"[^{mark}]++"
        return f"{mark}(?:{inside}|{mark}{mark})*+{mark}"

    # A system variable is a constant to every rule, so it counts as a string.
    variable = rf"(?i:@@(?:(?:session|global|local)\.)?(?:{_PLAIN_VARIABLES}))(?![\w$.\x80-\U0010ffff])"
    strings = [r"[xXbB]'[0-9a-fA-F]*+'", "[nN]?" + quoted("'", flavor.backslash_escapes), variable]
    names = [quoted("`", escapes=False)]
    if "ANSI_QUOTES" in flavor.modes:
        names.append(quoted('"', escapes=False))
    else:
        strings.append(quoted('"', flavor.backslash_escapes))
    return Lexicon(
        string="|".join(strings),
        quoted_name="|".join(names),
        parameter=r"\?[0-9]*",
        line_comment=r"(?:\#|--(?=[\x00-\x20\x7f]|\Z))[^\n]*",
        refused=_REFUSED,
    )


def for_parser(flavor: Flavor, lexemes: Sequence[Lexeme], index: int) -> str | None:
    lexeme = lexemes[index]
    text, word = lexeme.text, lexeme.word
    if lexeme.kind == "symbol":
        return _symbol(flavor, lexeme, at(lexemes, index - 1), at(lexemes, index + 1))
    if lexeme.kind == "string":
        if "\\" in text or (text[0] == '"' and "'" in text):
            return "'".ljust(len(text) - 1, "?") + "'"
        return f"'{text[1:-1]}'".replace("\n", " ").replace("\r", " ") if text[0] == '"' else None
    if text[0] == '"':
        return f"`{text[1:-1].replace('`', '?')}`"
    if word == "xor":
        return "OR "  # the parser would bind it as tightly as AND
    if word == "values" and index == 0 and at(lexemes, 1).word == "(":
        return "SELECT"  # to the parser, it would be the function of that name
    if word == "distinctrow":
        return "DISTINCT".ljust(len(text))
    if _SELECT_OPTIONS.fullmatch(word):
        before = at(lexemes, index - 1).word
        if before in ("select", "all", "distinct", "distinctrow") or _SELECT_OPTIONS.fullmatch(before):
            return " " * len(text)
    return None


def _symbol(flavor: Flavor, lexeme: Lexeme, before: Lexeme, after: Lexeme) -> str | None:
    """To the parser, `+` is any operator that computes a value and can fail."""
    word = lexeme.word
    if word in ("->", "->>") or (word == "-" and after.text[:1] == "-"):
        return "+".ljust(len(word))
    if word == "|" and "PIPES_AS_CONCAT" in flavor.modes:
        return " " if before.word == "|" else "+"
    return None


def string_value(literal: str) -> str:
    """What a string in single quotes holds, where a backslash escapes."""
    return _ESCAPED.sub(lambda found: _ESCAPES.get(found[1], found[1] or "'"), literal[1:-1])
