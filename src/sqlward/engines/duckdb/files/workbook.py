"""Excel and OpenDocument workbooks: each visible sheet that has cells is a table."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from sqlward.config.files import FilesConfig
from sqlward.engines.duckdb.files.converter import Converter
from sqlward.engines.duckdb.files.discovery import Dataset, table_name, unused
from sqlward.engines.duckdb.files.layout import Row
from sqlward.engines.duckdb.files.model import FileTable, Unreadable

_WHOLE_NUMBERS = 2**53


def read_workbook(dataset: Dataset, files: FilesConfig, converter: Converter) -> list[FileTable]:
    try:
        with CalamineWorkbook.from_path(dataset.paths[0]) as book:
            sheets = [
                book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                for sheet in book.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
            ]
    except CalamineError as error:
        if "Cell limit" in str(error):
            hint = "Clear any stray cells far from the table, or save it as CSV."
            raise Unreadable("One of its sheets spans too many cells.", hint) from None
        raise Unreadable("It is damaged, has a password, or is not a workbook.", "Save it again as .xlsx.") from None
    sheets = [sheet for sheet in sheets if sheet.height]
    if not sheets:
        raise Unreadable("It is empty.", "Save it again with its data.")
    tables: dict[str, FileTable] = {}
    for sheet in sheets:
        name = unused(f"{dataset.name}_{table_name(sheet.name)}" if len(sheets) > 1 else dataset.name, tables)
        try:
            table = converter.from_rows(name, _rows(sheet), files.reading(name), "point", native=True)
        except Unreadable as failure:
            table = FileTable.failed(name, failure)
        tables[name.lower()] = table
    return list(tables.values())


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    for row in sheet.iter_rows():
        yield [cell.strip() if type(cell) is str else _text(cell) for cell in row]


def _text(cell: object) -> str:
    match cell:
        case bool():
            return str(cell).lower()
        case float() if cell.is_integer() and abs(cell) <= _WHOLE_NUMBERS:
            return str(int(cell))
        case datetime() if cell.time() == time():
            return cell.date().isoformat()
        case timedelta():
            minutes, seconds = divmod(abs(cell).total_seconds(), 60)
            return f"{'-' * (cell < timedelta())}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:02g}"
    return str(cell)
