import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO, Literal

from cyclopts import Parameter, validators

from sqlward.cli.files import replacing
from sqlward.cli.options import (
    OR_STDIN,
    CallerOption,
    ConfigOption,
    DatabaseOption,
    OutputOption,
    ScanRowsOption,
    open_gateway,
)
from sqlward.cli.terminal import open_stdout, say
from sqlward.config.addresses import file_of
from sqlward.errors import INVALID_ARGUMENT, Refusal

if TYPE_CHECKING:
    from sqlward.config.models import Config

Format = Literal["csv", "jsonl"]
_SUFFIXES: dict[str, Format] = {"": "csv", ".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}


async def export(
    sql: Annotated[str, Parameter(help="The statement, or - to read it from stdin."), OR_STDIN],
    /,
    *,
    output: OutputOption = Path("-"),
    format: Annotated[Format | None, Parameter(help="Default: by the file's suffix, else csv.")] = None,
    limit: Annotated[int | None, Parameter(help="The most rows to write.", validator=validators.Number(gt=0))] = None,
    databases: DatabaseOption = (),
    database: Annotated[str | None, Parameter(metavar="NAME", help="Which database, if there are several.")] = None,
    config: ConfigOption = None,
    scan_rows: ScanRowsOption = None,
    caller: CallerOption = None,
) -> None:
    from sqlward.results.export import CsvWriter, JsonLinesWriter

    format = format or _SUFFIXES.get(output.suffix.lower())
    if format is None:
        message = f"An export is CSV or JSON Lines, and {output.name} is named as neither."
        raise Refusal(INVALID_ARGUMENT, message, "End its name in .csv or .jsonl, or give --format.")
    to_stdout = str(output) == "-"
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the draft is removed
    count, is_cut = 0, False
    notes: dict[str, str] = {}
    async with open_gateway(databases, config, scan_rows=scan_rows) as gateway:
        _check_not_a_database(output, gateway.config)
        batches = gateway.export(sql, gateway.caller(caller), database=database, limit=limit)
        with _open(output) as file, _progress(limit, hidden=to_stdout and sys.stdout.isatty()) as advance:
            writer = CsvWriter(file) if format == "csv" else JsonLinesWriter(file)
            async with aclosing(batches):
                async for rows in batches:
                    writer.write(rows)
                    count, is_cut = count + len(rows.rows), rows.truncated
                    notes.update(rows.notes)
                    advance(len(rows.rows))
    for note in notes.values():
        say(note)
    if not to_stdout:
        say(f"Wrote {count:,} row{'s' * (count != 1)} to {output}.")
    if is_cut:
        setting = "--limit" if count == limit else "`limits.export_rows` in the config"
        say(f"The export was cut at {count:,} rows, and the statement has more. Raise {setting} to get them.")


def _check_not_a_database(output: Path, config: Config) -> None:
    for database in config.databases.values():
        if (file := file_of(database.url.get_secret_value())) and file.resolve() == output.resolve():
            raise Refusal(INVALID_ARGUMENT, f"{output} is the database itself.", "Export to another file.")


@contextmanager
def _open(output: Path) -> Iterator[BinaryIO]:
    if str(output) in ("-", "/dev/stdout"):
        with open_stdout() as file:
            yield file
    elif output.exists() and not output.is_file():  # a pipe or a device cannot be replaced
        with output.open("wb") as file:
            yield file
    else:
        with replacing(output) as draft, draft.open("wb") as file:
            yield file


@contextmanager
def _progress(total: int | None, hidden: bool) -> Iterator[Callable[[int], None]]:
    if hidden or not sys.stderr.isatty():
        yield lambda rows: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = BarColumn(), "{task.completed:,.0f} rows", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("export", total=total)
        yield lambda rows: progress.advance(task, rows)
