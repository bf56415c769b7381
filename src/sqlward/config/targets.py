"""The settings of structured search: declared targets, and sessions."""

from typing import Annotated, Any

from pydantic import BeforeValidator, PositiveFloat, PositiveInt

from sqlward.config.health import Safeguards
from sqlward.config.section import BLANK, Section


def _with_descriptions(given: Any) -> Any:
    if isinstance(given, list) and all(isinstance(name, str) for name in given):
        return dict.fromkeys(given, "")
    if isinstance(given, dict):
        return {name: "" if about is BLANK or about is None else about for name, about in given.items()}
    return given


def _as_measure(given: Any) -> Any:
    return {"sql": given} if isinstance(given, str) else given


class MeasureConfig(Section):
    sql: str
    """An aggregate over the table's own columns, such as `sum(quantity * unit_price)`."""
    description: str | None = None
    """What it means, for the assistant."""


class TargetConfig(Safeguards):
    table: str | None = None
    """The table or view behind it. Default: the target's own name."""
    description: str | None = None
    """What it holds, for the assistant."""
    fields: Annotated[dict[str, str], BeforeValidator(_with_descriptions)] | None = None
    """The fields that an intent may use, as a list or each with a description. Default: all, and related ones."""
    measures: dict[str, Annotated[MeasureConfig, BeforeValidator(_as_measure)]] = {}
    """Aggregates that an intent can ask for by name."""
    require_filter: bool | list[str] = False
    """Whether an intent needs a filter; as a list, the fields of which one must be filtered."""


class SessionsConfig(Section):
    lifetime_seconds: PositiveFloat = 86_400
    """How long a session or a cursor lasts after it was last written."""
    per_caller: PositiveInt = 200
    """The most sessions, and the most cursors, that a caller keeps. The oldest make room."""
