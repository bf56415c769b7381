"""What every part of sqlward.yaml has in common."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, SecretStr, ValidationInfo, field_validator, model_validator

Location = tuple[str | int, ...]

# Stands for a key with nothing after it. No type accepts it, so a forgotten value never turns into "no rule".
BLANK = object()
_MAY_BE_BLANK = {"allow_functions", "attributes", "audit", "description", "http", "keep_text", "limits", "unmask"}


class Unquoted(str):
    """Text that stood without quotes. The setting's own type decides what it means."""


class BadSetting(ValueError):
    """Raised by a validator to point at a key below the section that it checks."""

    def __init__(self, message: str, *location: str | int) -> None:
        super().__init__(message)
        self.location = location


def _as_typed(value: Any) -> Any:
    """A number or a boolean only where it reads back exactly as it was typed: `7`, but not `007` or `no`."""
    if not isinstance(value, Unquoted):
        return value
    if value in ("true", "false"):
        return value == "true"
    if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value):
        return int(value)
    if re.fullmatch(r"-?[0-9]+\.[0-9]+", value) and repr(float(value)) == value:
        return float(value)
    return str(value)


Scalar = Annotated[str | int | float | bool, BeforeValidator(_as_typed)]


def web_address(url: str | SecretStr) -> str | SecretStr:
    if not (url if isinstance(url, str) else url.get_secret_value()).lower().startswith(("http://", "https://")):
        raise ValueError("must start with http:// or https://.")
    return url


def nearest(word: str, choices: Iterable[str]) -> str | None:
    return next(iter(get_close_matches(word.lower().replace("-", "_"), list(choices), n=1)), None)


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any, info: ValidationInfo) -> Any:
        if not info.context or not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key not in known:
                near = nearest(key, known)
                advice = f"Did you mean `{near}`?" if near else f"The settings here are: {', '.join(known)}."
                raise BadSetting(f"is not a setting. {advice}", key)
        return {key: value for key, value in given.items() if value is not BLANK or key not in _MAY_BE_BLANK}

    @field_validator("*")
    @classmethod
    def _anchor_path(cls, value: Any, info: ValidationInfo) -> Any:
        return info.context["folder"] / value.expanduser() if isinstance(value, Path) and info.context else value
