"""The rows of a change as its caller sees them, for people and models to read."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import zip_longest
from typing import Any, Self

from sqlward.changes.editor import UNDONE_BY
from sqlward.changes.images import spelled
from sqlward.changes.subject import Subject
from sqlward.engines.writing import Operation
from sqlward.policy.ward import Ward
from sqlward.results.model import Rows
from sqlward.results.patterns import REDACTED
from sqlward.results.sanitize import redact_text
from sqlward.results.values import dump, json_rows

_KEPT_CHARACTERS = 24_000
_CELL_CHARACTERS = 200
_NEW_CELL_CHARACTERS = 1_000
_SHORTEST_CELL = 20

Cells = list[Any]
Pair = tuple[Cells | None, Cells | None]  # a row before and after


@dataclass(frozen=True, slots=True)
class Preview:
    """Plain JSON values. Where rows are many or wide it holds only the first ones, and `row_count` counts them all."""

    operation: Operation
    table: Sequence[str]  # its schema and name
    target: str
    row_count: int
    columns: list[str]
    before: list[Cells]
    after: list[Cells]

    @classmethod
    def of(cls, subject: Subject, operation: Operation, before: Rows, after: Rows, most_characters: int) -> Self:
        names = [column.name for column in subject.seen.columns]
        keys = frozenset(names.index(name) for name in subject.key_names)
        old, new = _cells(before, keys), _cells(after, keys)
        if old and new:
            later = {spelled([row[at] for at in keys]): row for row in new}
            new = [later[spelled([row[at] for at in keys])] for row in old]
        pairs = _within(zip_longest(old, new), len(dump(names)), min(_KEPT_CHARACTERS, most_characters // 3))
        shown = [first for first, _ in pairs if first], [last for _, last in pairs if last]
        whole = cls(operation, list(subject.table.key), subject.label, len(old or new), names, *shown)
        return whole.only({column.name for column in subject.offered.columns})

    @property
    def rows(self) -> list[Cells]:
        return self.after or self.before

    @property
    def summary(self) -> str:
        joint = {"insert": "into", "update": "of", "delete": "from"}[self.operation]
        return f"{self.operation} {self.row_count:,} row{'s' * (self.row_count != 1)} {joint} {self.target}"

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def reversed(self) -> Self:
        return replace(self, operation=UNDONE_BY[self.operation], before=self.after, after=self.before)

    def only(self, names: Collection[str]) -> Self:
        places = [at for at, name in enumerate(self.columns) if name in names]
        before, after = ([[row[at] for at in places] for row in rows] for rows in (self.before, self.after))
        return replace(self, columns=[self.columns[at] for at in places], before=before, after=after)

    def under(self, ward: Ward) -> Self:
        """For another reader, whose own hidden and masked columns must hold too."""
        shown = self.only({column.name for column in ward.seen().columns})
        masked = [name in ward.masks for name in shown.columns]
        before, after = (
            [[REDACTED if is_masked else cell for cell, is_masked in zip(row, masked, strict=True)] for row in rows]
            for rows in (shown.before, shown.after)
        )
        return replace(shown, before=before, after=after)

    def objects(self, rows: list[Cells]) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in rows]

    def lines(self, most_characters: int = _KEPT_CHARACTERS) -> str:
        """A line for each row. Every text is quoted, so that no value can pass for a line of ours."""
        lines: list[str] = []
        for old, new in zip(self.before or self.after, self.rows, strict=True):
            cells = [
                f"{name}={_quoted(first)}" + (f" -> {_quoted(last)}" if spelled(first) != spelled(last) else "")
                for name, first, last in zip(self.columns, old, new, strict=True)
            ]
            most_characters -= len(line := ", ".join(cells))
            if most_characters < 0 and lines:
                break
            lines.append(line)
        more = self.row_count - len(lines)
        return "\n".join([*lines, f"and {more:,} more row{'s' * (more != 1)}"] if more else lines)


def _cells(rows: Rows, keys: frozenset[int]) -> list[Cells]:
    rows = Rows(rows.columns, rows.rows)
    redact_text(rows, keys)
    return [list(row.values()) for row in json_rows(rows.columns, rows.rows)]


def _within(pairs: Iterable[Pair], name_characters: int, room: int) -> list[Pair]:
    """The first rows that fit, with long cells cut. A new value is what a person must judge, so more of it is kept."""
    kept: list[Pair] = []
    for old, new in pairs:
        is_new = [new is not None and first != last for first, last in zip_longest(old or (), new or ())]
        pair = _cut((old, new), [_NEW_CELL_CHARACTERS if flag else _CELL_CHARACTERS for flag in is_new])
        room -= len(dump(pair)) + 2 * name_characters
        if room < 0:
            return kept or [_cut((old, new), [_SHORTEST_CELL] * len(is_new))]
        kept.append(pair)
    return kept


def _cut(pair: Pair, lengths: list[int]) -> Pair:
    old, new = (row and list(map(_clipped, row, lengths, strict=True)) for row in pair)
    return old, new


def _clipped(cell: Any, length: int) -> Any:
    text = dump(cell) if isinstance(cell, list | dict) else cell
    if isinstance(text, str) and len(text) > length:
        return f"{text[:length]}…[cut] {len(text) - length:,} more characters"
    return cell


def _quoted(cell: Any) -> str:
    text = dump(cell)
    return text if text.isprintable() else "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)
