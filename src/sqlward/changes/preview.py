"""The rows of a change as its caller sees them, for people and models to read."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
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
_CHANGED_CELL_CHARACTERS = 1_000

Cells = list[Any]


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
        count = len(old or new)
        if old and new:
            later = {spelled([row[at] for at in keys]): row for row in new}
            new = [later[spelled([row[at] for at in keys])] for row in old]
        kept: tuple[list[Cells], list[Cells]] = [], []
        room = min(_KEPT_CHARACTERS, most_characters // 3)
        for at in range(count):
            rows = [side[at] for side in (old, new) if side]
            changed = [operation == "insert" or first != last for first, last in zip(rows[0], rows[-1], strict=True)]
            rows = [list(map(_clipped, row, changed)) for row in rows]
            room -= len(dump(rows)) + len(dump(names)) * len(rows)
            if room < 0 and at:
                break
            for side, row in zip([k for k, side in zip(kept, (old, new), strict=True) if side], rows, strict=True):
                side.append(row if room >= 0 else [_clipped(cell, False, 20) for cell in row])
        whole = cls(operation, list(subject.table.key), subject.label, count, names, *kept)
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


def _clipped(cell: Any, is_changed: bool, length: int = _CELL_CHARACTERS) -> Any:
    text = dump(cell) if isinstance(cell, list | dict) else cell
    length = _CHANGED_CELL_CHARACTERS if is_changed else length
    if isinstance(text, str) and len(text) > length:
        return f"{text[:length]}…[cut] {len(text) - length:,} more characters"
    return cell


def _quoted(cell: Any) -> str:
    text = dump(cell)
    return text if text.isprintable() else "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)
