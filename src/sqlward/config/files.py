"""Settings for data files, and for the DuckDB that reads them."""

import codecs
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, ValidationInfo, field_validator

from sqlward.config.section import Section


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("is not an encoding. Examples: cp1252, gb18030, shift_jis, utf-16.") from None
    return codecs.lookup(name).name


class Reading(Section):
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    """The encoding of text files that have no byte-order mark. Default: UTF-8."""
    separator: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    """The character between a line's values. Default: a comma, semicolon, tab or bar, whichever the file has."""
    header_row: NonNegativeInt | None = None
    """The row that holds the columns' names, counted from 1, or 0 for none. Default: found below any title."""
    date_order: Literal["dmy", "mdy"] | None = None
    """Whether 01/02/2024 has its day or its month first. Default: as the column's other dates show."""
    decimal_mark: Literal["point", "comma"] | None = None
    """The mark before a number's fraction. Default: as the file's numbers show."""
    text_columns: list[str] = []
    """Names or patterns of the columns that stay text, whatever they look like."""


class FilesConfig(Reading):
    paths: list[Path] = []
    """More files and folders, whose tables join those of `url`."""
    tables: dict[str, Reading] = {}
    """For one table, the settings above where they differ."""
    memory_mb: Annotated[PositiveInt, Field(ge=64)] = 2_048
    """The memory that DuckDB may use. Larger sorts and joins go to a temporary folder."""

    @field_validator("paths")
    @classmethod
    def _anchor_paths(cls, paths: list[Path], info: ValidationInfo) -> list[Path]:
        return [info.context["folder"] / path.expanduser() for path in paths] if info.context else paths

    def reading(self, table: str) -> Reading:
        own = next((given for name, given in self.tables.items() if name.lower() == table.lower()), Reading())
        shared = {key: getattr(self, key) for key in Reading.model_fields}
        return Reading(**shared | own.model_dump(exclude_unset=True))
