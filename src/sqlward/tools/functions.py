"""A typed Python function as a tool."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any, get_args, get_origin, get_type_hints, overload

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from sqlward.errors import INVALID_ARGUMENT, Refusal
from sqlward.results.answer import Answer
from sqlward.results.model import Rows
from sqlward.tools.model import Call, Category, Tool
from sqlward.tools.params import Param

Function = Callable[..., Any]

_FORMS = {"date": "YYYY-MM-DD", "date-time": "YYYY-MM-DDThh:mm:ss", "uuid": "a UUID"}


@overload
def tool(function: Function, /) -> Tool: ...
@overload
def tool(*, name: str | None = None, category: Category = "analytics") -> Callable[[Function], Tool]: ...


def tool(
    function: Function | None = None, /, *, name: str | None = None, category: Category = "analytics"
) -> Tool | Callable[[Function], Tool]:
    """Its docstring is the description, and its annotations are the parameters.

    An async function whose first parameter is a `Call` reads the database through it. A plain one runs in a thread.
    """

    def declare(function: Function) -> Tool:
        return _declare(function, name or function.__name__, category)

    return declare(function) if function else declare


def _declare(function: Function, name: str, category: Category) -> Tool:
    if not (description := inspect.getdoc(function)):
        raise TypeError(f"{name} needs a docstring, which tells the assistant what it does.")
    hints = get_type_hints(function, include_extras=True)
    signature = list(inspect.signature(function).parameters.values())
    takes_call = bool(signature) and hints.get(signature[0].name) is Call
    is_async = inspect.iscoroutinefunction(function)
    if takes_call and not is_async:
        raise TypeError(f"{name} takes a Call, so it must be async.")
    adapters, params = {}, []
    for parameter in signature[takes_call:]:
        if parameter.name not in hints or parameter.kind not in (
            parameter.POSITIONAL_OR_KEYWORD,
            parameter.KEYWORD_ONLY,
        ):
            raise TypeError(f"{name}: {parameter.name} must be a named parameter with a type.")
        adapters[parameter.name] = adapter = TypeAdapter(hints[parameter.name])
        params.append(_param(parameter, hints[parameter.name], adapter.json_schema()))
    optional = {p.name for p in signature if p.default is not p.empty}

    async def run(call: Call, /, **arguments: Any) -> Rows | Answer:
        given = {key: value for key, value in arguments.items() if value is not None or key not in optional}
        typed = {key: _converted(adapters[key], key, value) for key, value in given.items()}
        leading = [call] if takes_call else []
        result = await (function(*leading, **typed) if is_async else asyncio.to_thread(function, **typed))
        return (
            result if isinstance(result, Rows | Answer) else Answer(to_jsonable_python(result, inf_nan_mode="strings"))
        )

    return Tool(name, description, category, run, tuple(params), uses_database=takes_call)


def _param(parameter: inspect.Parameter, hint: Any, schema: dict[str, Any]) -> Param:
    param = _flat(parameter.name, schema, schema.get("$defs", {}))
    notes = [note for note in get_args(hint)[1:] if isinstance(note, str)] if get_origin(hint) is Annotated else []
    required = parameter.default is parameter.empty
    default = None if required else to_jsonable_python(parameter.default)
    return replace(param, description=" ".join([*notes, param.description]).strip(), required=required, default=default)


def _flat(name: str, schema: Mapping[str, Any], definitions: Mapping[str, Any]) -> Param:
    """With no unions or references, which some clients refuse."""
    if options := [option for option in schema.get("anyOf", ()) if option.get("type") != "null"]:
        schema = {**options[0], **schema}
    rest = dict(definitions)  # less those that are being written out, so that a type cannot hold itself
    if "$ref" in schema:
        schema = {**rest.pop(schema["$ref"].rpartition("/")[2], {}), "description": "", **schema}
    if "type" not in schema:
        raise TypeError(f"{name} must be of one type that JSON can carry.")
    form = _FORMS.get(schema.get("format", ""), "")
    low = next((schema[key] for key in ("minimum", "minLength", "minItems") if key in schema), None)
    high = next((schema[key] for key in ("maximum", "maxLength", "maxItems") if key in schema), None)
    return Param(
        name,
        schema["type"],
        f"{schema.get('description', '')} {form}".strip(),
        choices=tuple(schema.get("enum", ())),
        minimum=low,
        maximum=high,
        pattern=schema.get("pattern"),
        items=_flat(name, schema["items"], rest) if schema.get("items") else None,
        fields=tuple(
            replace(_flat(key, field, rest), required=key in schema.get("required", ()), default=field.get("default"))
            for key, field in schema.get("properties", {}).items()
        ),
    )


def _converted(adapter: TypeAdapter[Any], name: str, value: Any) -> Any:
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        detail = error.errors()[0]
        place = ".".join(map(str, (name, *detail["loc"])))
        raise Refusal(INVALID_ARGUMENT, f"{place} is not valid.", f"{detail['msg']}.") from None
