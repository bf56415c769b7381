"""From a file of any kind to its tables. One that cannot be read becomes a table that says why."""

import zlib
from dataclasses import replace

import duckdb

from sqlward.config.files import FilesConfig
from sqlward.engines.duckdb.files.converter import Converter, path_literal
from sqlward.engines.duckdb.files.discovery import Dataset
from sqlward.engines.duckdb.files.documents import read_json
from sqlward.engines.duckdb.files.model import FileTable, Unreadable
from sqlward.engines.duckdb.files.text import read_text, unknown_encoding

DAMAGED = Unreadable("It is damaged, or is not what its name says.", "Save it again.")


def read_tables(dataset: Dataset, files: FilesConfig, converter: Converter, may_guess: bool) -> list[FileTable]:
    reading = files.reading(dataset.name)
    try:
        if None in dataset.states:
            raise FileNotFoundError
        if dataset.format == "parquet":
            return [_parquet(dataset)]
        if dataset.format == "json":
            return [read_json(dataset, reading, converter)]
        if dataset.format == "workbook":
            from sqlward.engines.duckdb.files.workbook import read_workbook

            return [_named(table, dataset) for table in read_workbook(dataset, files, converter)]
        return [read_text(dataset, reading, converter, may_guess)]
    except Unreadable as error:
        failure = error
    except UnicodeError:
        failure = unknown_encoding(reading)
    except FileNotFoundError, PermissionError:
        failure = Unreadable("It does not exist, or this user may not read it.", "Check its path.")
    except duckdb.InterruptException:
        raise
    except duckdb.OutOfMemoryException:
        failure = Unreadable("Reading it needs more memory than DuckDB may use.", "Raise `files.memory_mb`.")
    except (OSError, EOFError, zlib.error, duckdb.Error) as error:
        is_full = "No space left" in str(error)
        failure = Unreadable("There is no room for its copy.", "Free some space in TMPDIR.") if is_full else DAMAGED
    return [failed(dataset, failure)]


def failed(dataset: Dataset, failure: Unreadable) -> FileTable:
    return _named(FileTable.failed(dataset.name, failure), dataset)


def _named(table: FileTable, dataset: Dataset) -> FileTable:
    if table.failure is None:
        return table
    failure = Unreadable(f"{dataset.paths[0].name} cannot be read. {table.failure.problem}", table.failure.hint)
    return replace(FileTable.failed(table.name, failure), scratch=table.scratch)


def _parquet(dataset: Dataset) -> FileTable:
    is_parted = "=" in dataset.paths[0].parent.name and dataset.is_folder
    options = f"union_by_name = true, hive_partitioning = {is_parted}"
    if is_parted and any("=0" in part and not part.endswith("=0") for path in dataset.paths for part in path.parts):
        options += ", hive_types_autocast = false"  # leading zeros
    listed = ", ".join(map(path_literal, dataset.paths))
    return FileTable(dataset.name, f"FROM read_parquet([{listed}], {options})", dataset.paths)
