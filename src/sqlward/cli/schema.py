import json
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from sqlward.cli.terminal import write

Kind = Literal["pack", "config"]

_VARIABLE = {"type": "string", "pattern": r"\$\{"}


def schema(kind: Annotated[Kind, Parameter(help="Which file.")], /) -> None:
    write(json.dumps(json_schema(kind), indent=2, ensure_ascii=False))


def json_schema(kind: Kind) -> dict[str, Any]:
    from sqlward.config.models import Config
    from sqlward.packs.model import Pack

    found: dict[str, Any] = _as_typed((Pack if kind == "pack" else Config).model_json_schema(), kind == "config")
    if kind == "config":  # a database may be given as its URL alone
        databases = found["properties"]["databases"]
        databases["additionalProperties"] = {"anyOf": [{"type": "string"}, databases["additionalProperties"]]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **found, "title": f"sqlward {kind}"}


def _as_typed(node: Any, has_variables: bool) -> Any:
    """sqlward reads each scalar as text, where an editor guesses its type."""
    if isinstance(node, list):
        return [_as_typed(item, has_variables) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _as_typed(item, has_variables) for key, item in node.items() if key != "title" or type(item) is dict}
    if node.get("type") == "string" and "enum" not in node:
        node["type"] = ["string", "number", "boolean"]
    elif has_variables and node.get("type") in ("integer", "number", "boolean"):
        notes = {key: node.pop(key) for key in ("description", "default") if key in node}
        return {"anyOf": [node, _VARIABLE], **notes}
    return node
