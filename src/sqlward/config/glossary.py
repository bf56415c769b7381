"""What the people who use a database call its tables and columns."""

from typing import Any

from pydantic import field_validator, model_validator

from sqlward.config.section import Section


class Term(Section):
    description: str | None = None
    """What it holds. It stands before the database's own comment. Text in place of this section is its description."""
    synonyms: list[str] = []
    """Other names for it, in any language."""

    @model_validator(mode="before")
    @classmethod
    def _read_shorthand(cls, given: Any) -> Any:
        return {"description": given} if isinstance(given, str) else given

    @field_validator("synonyms", mode="before")
    @classmethod
    def _split_text(cls, given: Any) -> Any:
        if isinstance(given, str):
            return [word.strip() for word in given.replace("，", ",").replace("、", ",").split(",") if word.strip()]
        return given
