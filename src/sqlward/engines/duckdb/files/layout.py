"""Finds the table among a sheet's or a text file's rows: below any title, and above any totals."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import median_high

from sqlward.engines.duckdb.files.columns import is_missing, is_typed
from sqlward.engines.duckdb.files.discovery import unused
from sqlward.engines.duckdb.files.model import Unreadable, setting
from sqlward.engines.duckdb.files.numbers import looks_numeric

Row = Sequence[str]

HEAD_ROWS = 1_000
TOTAL = re.compile(
    r"((grand|sub)[- ]?)?(totals?|totale|totaal|sum|summe|suma|gesamt(summe)?"
    r"|итого|всего|[合总總小][计計]|합계)\s*[:：]?",
    re.IGNORECASE,
)
_TITLE_ROWS = 50


@dataclass(slots=True)
class Layout:
    names: list[str]
    unnamed: set[int]
    start: int  # the index of the first row of data
    caveats: list[str] = field(default_factory=list)


def filled(row: Row) -> int:
    return len(row) - row.count("")


def find_layout(head: Sequence[Row], header_row: int | None) -> Layout:
    """`head` holds the first rows, with their cells stripped."""
    rows = [index for index, row in enumerate(head) if any(row)]
    if not rows:
        raise Unreadable("It is empty.", "Save it again with its data.")
    if header_row is not None and header_row > rows[-1] + 1:
        raise Unreadable("It has fewer rows than `header_row` says.", "Correct that setting.")
    header = _find_header(head, rows) if header_row is None else header_row - 1
    cells = head[header] if header >= 0 else [""] * max(map(len, head))
    layout = Layout(_names(cells), {index for index, cell in enumerate(cells) if not cell}, header + 1)
    if header_row is None and header < 0:
        layout.caveats.append(f"Its first row is read as data; if it holds names, set {setting('header_row', '1')}.")
    elif header_row is None and header > rows[0]:
        layout.caveats.append(f"Row {header + 1} is read as the header, and those above it are left out.")
    below = [index for index in rows if index > header]
    if header >= 0 and len(below) > 1 and _holds_units(head[below[0]], [head[index] for index in below[1:20]]):
        layout.start = below[0] + 1
        layout.caveats.append(f"Row {layout.start} is read as the columns' units, and left out.")
    return layout


def _find_header(head: Sequence[Row], rows: list[int]) -> int:
    """The first row that is about as full as the data, or -1 if the file starts with data."""
    counts = [filled(head[index]) for index in rows]
    usual = max(
        median_high(counts), *[filled(head[i]) for i in rows[:_TITLE_ROWS] if not any(map(is_typed, head[i]))], 1
    )
    widths = [len(head[index]) for index in rows]
    full = [
        place
        for place, index in enumerate(rows)
        # The first column often has no name.
        if counts[place] + (head[index][0] == "" and counts[place] > 1) >= 0.75 * usual
        or 1 < counts[place] == widths[place] == max(widths)
    ]
    place = full[0] if full else 0
    candidate, below = head[rows[place]], [head[index] for index in rows[place + 1 : place + 20]]
    if place and counts[place - 1] > 1 and rows[place - 1] + 1 == rows[place] and not _stands_out(candidate, below):
        return rows[place - 1]  # a header with gaps
    if _is_data(candidate, below):
        return rows[place - 1] if place else -1
    return rows[place]


def _typed_columns(rows: Sequence[Row]) -> set[int]:
    typed: set[int] = set()
    other: set[int] = set()
    for row in rows:
        for index, cell in enumerate(row):
            if cell and not is_missing(cell):
                (typed if is_typed(cell) else other).add(index)
    return typed - other


def _stands_out(row: Row, below: Sequence[Row]) -> bool:
    """Whether it has a word over a column of numbers or dates."""
    return any(index < len(row) and row[index] and not is_typed(row[index]) for index in _typed_columns(below))


def _is_data(row: Row, below: Sequence[Row]) -> bool:
    typed = [(index, row[index]) for index in sorted(_typed_columns(below)) if index < len(row) and row[index]]
    if not typed or _stands_out(row, below):
        return False
    # Years, months and days often head the columns of a table.
    cells = [cell for _, cell in typed]
    if all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells) and len(set(cells)) == len(cells) > 1:
        return False
    if len(cells) > 2 and cells == [str(number) for number in range(len(cells) + 1)][cells[0] != "0" :][: len(cells)]:
        return False
    under = {index: other[index] for other in reversed(below) for index, _ in typed if any(other[index : index + 1])}
    return all(looks_numeric(cell) == looks_numeric(under.get(index, cell)) for index, cell in typed)


def _holds_units(row: Row, below: Sequence[Row]) -> bool:
    typed = _typed_columns(below)
    cells = [(index, cell) for index, cell in enumerate(row) if cell and not is_missing(cell)]
    are_units = all(index in typed and len(cell) <= 12 and not is_typed(cell) for index, cell in cells)
    return are_units and bool(cells) and (len(cells) > 1 or len(row) > 2)


def _names(cells: Row) -> list[str]:
    names: dict[str, str] = {}
    for number, cell in enumerate(cells, 1):
        plain = " ".join(unicodedata.normalize("NFC", cell).replace("\0", "").replace("\ufeff", "").split())
        name = unused(plain or f"column{number}", names)
        names[name.lower()] = name
    return list(names.values())


def is_total(row: Row) -> bool:
    label = next((cell for cell in row if cell), "")
    return len(label) < 16 and bool(TOTAL.fullmatch(label))


def is_footnote(row: Row, width: int) -> bool:
    return width > 2 and filled(row) == 1 and bool(row[0]) and not is_typed(row[0])


def adds_up(total: Row, rows: Iterable[Row]) -> bool:
    """Whether one of its numbers is the sum of its column, under either decimal mark."""
    sums = {(index, mark): 0.0 for index, cell in enumerate(total) if looks_numeric(cell) for mark in ".,"}
    for row in rows:
        for index, mark in sums:
            sums[index, mark] += _roughly(row[index], mark)
    return any(
        found and math.isclose(found, _roughly(total[index], mark), rel_tol=1e-6)
        for (index, mark), found in sums.items()
    )


def _roughly(cell: str, mark: str) -> float:
    try:
        value = float(re.sub(f"[^0-9{mark}]", "", cell).replace(",", "."))
    except ValueError:
        return 0.0
    return -value if re.search("[-−(]", cell) else value
