"""A tool's reply on standard output: a table for a person, the tool's own text for a program."""

import json
import sys
from typing import TYPE_CHECKING, Any

from sqlward.cli.terminal import printable, write

if TYPE_CHECKING:
    from sqlward.results.reply import Reply

_NARROWEST_COLUMN = 12


def show(reply: Reply) -> None:
    if sys.stdout.isatty() and not reply.wants_json and reply.success and reply.envelope.get("columns"):
        _show_table(reply.envelope)
    else:
        write(reply.text)


def _show_table(envelope: dict[str, Any]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def cell(value: Any) -> Text:
        if value is None:
            return Text("NULL", "dim italic")
        return Text(printable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)))

    console = Console()
    names = [column["name"] for column in envelope["columns"]]
    records = envelope["data"]
    rows = [[cell(record[name]) for name in names] for record in records]
    headers = [Text(printable(name), "bold") for name in names]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    needed = sum(min(max(map(len, column)), _NARROWEST_COLUMN) + 3 for column in zip(headers, *rows, strict=True))
    if needed <= console.width or not rows:
        for name, header in zip(names, headers, strict=True):
            is_number = all(type(record[name]) in (int, float, type(None)) for record in records)
            table.add_column(header, justify="right" if is_number else "left", overflow="fold")
        for row in rows:
            table.add_row(*row)
    else:  # too wide to read across, so each row goes down the page
        table.show_header = False
        table.add_column(overflow="fold")
        table.add_column(overflow="fold")
        for row in rows:
            for header, value in zip(headers, row, strict=True):
                table.add_row(header, value)
            table.add_section()
    console.print(table)
    count = f"{len(rows):,} row{'s' * (len(rows) != 1)}{', cut' * envelope['truncated']}"
    console.print(Text(f"{count} in {envelope['execution_time_ms']:.1f} ms", "dim"))
    for note in envelope["notes"]:
        console.print(Text(printable(note["message"]), "yellow"))
