"""A cache of what was worked out for a statement, shared by all that differ from it only in compared literals.

It is a security boundary. The quick pattern here proves nothing by itself: a literal may vary only where the lexer
found that same literal and the tree shows it to be a mere operand. Every other character must be equal.
"""

import re
from collections.abc import Hashable, Sequence

from sqlglot import exp

from sqlward.sql.parse import Text

LONGEST_LITERAL = 1_000
_LITERAL = re.compile(
    r"('[^'\\\x00\ud800-\udfff]*+(?:''[^'\\\x00\ud800-\udfff]*+)*+'|[0-9](?<![\w$.][0-9])[0-9]*+(?:\.[0-9]++)?)"
)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between, exp.In, exp.Like, exp.ILike)
_ARITHMETIC = (exp.Neg, exp.Add, exp.Sub, exp.Paren)
_PLAIN_TYPES = {*exp.DataType.TEMPORAL_TYPES, *exp.DataType.NUMERIC_TYPES, *exp.DataType.TEXT_TYPES, exp.DType.UUID}
_CAPACITY = 4_000_000  # characters of SQL; a tree takes some hundred bytes for each
_ENTRY_COST = 2_000
_MOST_SEEN = 10_000


def split(sql: str) -> list[str]:
    """Text and likely literals, in turn."""
    return _LITERAL.split(sql)


def is_plain_cast(node: exp.Expr | None) -> bool:
    return isinstance(node, exp.Cast) and isinstance(node.to, exp.DataType) and node.to.this in _PLAIN_TYPES


def free_literals(text: Text, tree: exp.Expr, parts: Sequence[str]) -> dict[int, int]:
    """For each literal that may vary: where it starts, and its number among the likely literals."""
    operands = set()
    for literal in tree.find_all(exp.Literal):
        node: exp.Expr = literal
        while isinstance(node.parent, _ARITHMETIC) or is_plain_cast(node.parent):
            node = node.parent or node
        if isinstance(node.parent, _COMPARISONS) and (index := text.index_of(literal)) is not None:
            operands.add((text.lexemes[index].start, text.lexemes[index].end))
    free, position = {}, 0
    for number, part in enumerate(parts):
        if number % 2 and (position, position + len(part)) in operands:
            free[position] = number // 2
        position += len(part)
    return free


class ShapeCache[T]:
    def __init__(self) -> None:
        self._shapes: dict[Hashable, tuple[frozenset[int], dict[Hashable, T]]] = {}
        self._size = 0
        self._seen: set[int] = set()

    def recurs(self, parts: list[str]) -> bool:
        """Most shapes come only once, and to keep their trees would cost every call memory and time."""
        if (mark := hash(tuple(parts[::2]))) in self._seen:
            return True
        if len(self._seen) >= _MOST_SEEN:
            self._seen.clear()
        self._seen.add(mark)
        return False

    def get(self, parts: list[str], variant: Hashable) -> T | None:
        found = self._shapes.get((variant, *parts[::2]))
        return found[1].get(_pinned(parts, found[0])) if found else None

    def put(self, parts: list[str], variant: Hashable, free: frozenset[int], value: T) -> None:
        self._size += _ENTRY_COST + 20 * sum(map(len, parts))
        if self._size > _CAPACITY:
            self._shapes, self._size = {}, 0
        key = (variant, *parts[::2])
        if key not in self._shapes or self._shapes[key][0] != free:
            self._shapes[key] = (free, {})
        self._shapes[key][1][_pinned(parts, free)] = value


def _pinned(parts: list[str], free: frozenset[int]) -> Hashable:
    """Each literal itself or, where it may vary, only whether it is text, a whole number or a fraction."""
    return tuple(
        [
            (0 if part[0] == "'" else 1 + ("." in part)) if number in free and len(part) <= LONGEST_LITERAL else part
            for number, part in enumerate(parts[1::2])
        ]
    )
