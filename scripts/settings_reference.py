"""Write the reference in docs/configuration.md from the config models' docstrings."""

import json
from collections.abc import Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import SecretStr
from pydantic.fields import FieldInfo

from sqlward.config.models import Config
from sqlward.config.section import Scalar, Section

PAGE = Path(__file__).parent.parent / "docs" / "configuration.md"
MARK = "<!-- `make docs` writes the rest of this page from the config models. -->\n"
_WORDS = {str: "text", SecretStr: "secret", Path: "path", int: "integer", float: "number", bool: "boolean"}


def page() -> str:
    places: dict[type[Section], list[str]] = {}
    for model, place in _sections(Config, ""):
        places.setdefault(model, []).append(place)
    tables = [_table(model, found) for model, found in places.items()]
    return PAGE.read_text("utf-8").partition(MARK)[0] + MARK + "".join(tables)


def _sections(kind: Any, place: str) -> Iterator[tuple[type[Section], str]]:
    if _is_section(kind):
        yield kind, place
        for name, field in kind.model_fields.items():
            yield from _sections(field.annotation, f"{place}.{field.alias or name}".lstrip("."))
    else:
        for inner in get_args(kind):
            yield from _sections(inner, f"{place}.NAME" if get_origin(kind) is dict else place)


def _is_section(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Section)


def _table(model: type[Section], places: list[str]) -> str:
    title = " and ".join(f"`{place}`" for place in sorted(places, key=len) if place) or "Top level"
    lines = [f"\n### {title}\n", "| Setting | Type | Default | Meaning |", "|---|---|---|---|"]
    for name, field in model.model_fields.items():
        if not field.description:
            raise SystemExit(f"{model.__name__}.{name} has no docstring.")
        meaning = " ".join(field.description.split()).replace("|", "\\|")
        lines.append(f"| `{field.alias or name}` | {_type(field.annotation)} | {_default(field)} | {meaning} |")
    return "\n".join(lines) + "\n"


def _type(kind: Any) -> str:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind in (Scalar, Any):
        return "value"
    if origin is Annotated:
        return _type(arguments[0])
    if origin is Literal:
        return " or ".join(f"`{choice}`" for choice in arguments)
    if origin in (Union, UnionType):
        return " or ".join(_type(choice) for choice in arguments if choice is not NoneType)
    if origin is dict:
        return f"map to {_type(arguments[1])}"
    if origin:
        return f"list of {_type(arguments[0])}"
    return "section" if _is_section(kind) else _WORDS.get(kind, kind.__name__)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    return (
        ""
        if field.default_factory or field.default in (None, [], {})
        else f"`{json.dumps(field.default, default=str)}`"
    )


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
