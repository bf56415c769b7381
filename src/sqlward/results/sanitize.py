"""The last net: card numbers, national ids and keys inside cells that no mask covers."""

import json
import re
from functools import lru_cache
from operator import itemgetter

from sqlward.catalog.model import Kind
from sqlward.policy.secrets import is_secret_name
from sqlward.results.model import Note, ResultColumn, Rows
from sqlward.results.patterns import REDACTED, may_hold_secret, redact_plain
from sqlward.results.text import clip
from sqlward.results.values import array_as_json

_SCANNED_KINDS = frozenset({Kind.TEXT, Kind.JSON, Kind.ARRAY, Kind.OTHER})
_LOOKS_LIKE_JSON = re.compile(r'\s*+(?:\{\s*+"|\[\s*+["{\[\d-])')
_JSON_KEY = re.compile(r'"([^"\\]{1,64}+)\\*+"\s*+:')
_JSON_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+"?)(\s*+:)?|[\[\]{}]|-?\d[\d.eE+-]*+', re.DOTALL)
_UNFINISHED_TAIL = 64

_is_secret_key = lru_cache(maxsize=4096)(is_secret_name)


def redact_text(rows: Rows, skip: frozenset[int]) -> None:
    """Redact in place, in every column but those at `skip`, and add the `redacted` note if anything changed."""
    touched = []
    for position, column in enumerate(rows.columns):
        if column.kind in _SCANNED_KINDS and position not in skip:
            try:
                joined = "\n".join(map(itemgetter(position), rows.rows))
            except TypeError:
                joined = "\n".join([cell for row in rows.rows if type(cell := row[position]) is str])
            if _is_suspect(joined) and _redact_column(rows, position, column):
                touched.append(column.name)
    if touched:
        message = f"Card numbers, national ids or keys were replaced by {REDACTED} in: {clip(', '.join(touched), 200)}."
        rows.notes.append(Note("redacted", message))


def redact_string(text: str) -> str:
    """The same for one text, such as a database's error message."""
    if _LOOKS_LIKE_JSON.match(text):
        text = _redact_json(text)
    return redact_plain(text)


def _is_suspect(text: str) -> bool:
    if may_hold_secret(text):
        return True
    if '"' not in text:
        return False
    return ("\\" in text and "\\u" in text) or any(map(_is_secret_key, set(_JSON_KEY.findall(text))))


def _redact_column(rows: Rows, position: int, column: ResultColumn) -> bool:
    if column.element is not None and column.element not in _SCANNED_KINDS:
        return False
    redact = _redact_json if column.kind == "json" else redact_string
    cut_length = rows.window.characters + 1 if rows.window else None
    result, changed = list(rows.rows), False
    for at, row in enumerate(result):
        cell = row[position]
        if not isinstance(cell, str) or not _is_suspect(cell):
            continue
        before = array_as_json(cell, column.element) if column.kind == "array" else cell
        after = redact(before)
        if after != before:
            if len(cell) == cut_length:
                # The engine cut this cell, perhaps within a secret. Its length is what tells the renderer so.
                after = after[:-_UNFINISHED_TAIL].ljust(len(cell))
            result[at], changed = (*row[:position], after, *row[position + 1 :]), True
    rows.rows = result
    return changed


def _redact_json(text: str) -> str:
    """Token by token, so that all else keeps its spelling and a document that was cut short is still covered."""
    depth = 0
    secret_depth: int | None = None  # that of the secret's key, while within its value
    key_end = 0

    def replace(match: re.Match[str]) -> str:
        nonlocal depth, secret_depth, key_end
        token, literal, colon = match[0], match[1], match[2]
        if secret_depth == depth and text[key_end : match.start()].strip():
            secret_depth = None  # the value has ended, or was null or a boolean
        if token in ("{", "[", "}", "]"):
            depth += 1 if token in "{[" else -1
            if secret_depth is not None and depth <= secret_depth:
                secret_depth = None
            return token
        if secret_depth is not None and not colon:
            secret_depth = None if secret_depth == depth else secret_depth
            return f'"{REDACTED}"'
        value = _unquote(literal) if literal else token
        if colon and secret_depth is None and len(value) <= 64 and _is_secret_key(value):
            secret_depth, key_end = depth, match.end()
        redacted = redact_string(value)
        return token if redacted == value else _quote(redacted) + (colon or "")

    return _JSON_TOKEN.sub(replace, text)


def _unquote(literal: str) -> str:
    if "\\" in literal:
        for candidate in (literal, literal + '"', literal.rpartition("\\")[0] + '"'):  # whole, or cut short
            try:
                return str(json.loads(candidate, strict=False))
            except ValueError:
                continue
    return literal[1:].removesuffix('"')


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).encode(errors="backslashreplace").decode()
