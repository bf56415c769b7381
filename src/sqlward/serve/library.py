"""Resources, prompts and completion in their wire form."""

from typing import Any

import mcp_types as types
from mcp import MCPError

from sqlward.errors import INVALID_ARGUMENT, NOT_FOUND, Refusal
from sqlward.tools.library import Library
from sqlward.tools.model import Call
from sqlward.tools.resources import Resource

_MOST_COMPLETIONS = 100  # the protocol's limit


async def list_resources(call: Call, params: types.PaginatedRequestParams | None) -> types.ListResourcesResult:
    resources = await _first_page(call, params).resources(call)
    return types.ListResourcesResult.model_validate({"resources": [_entry(item, "uri") for item in resources]})


async def list_templates(call: Call, params: types.PaginatedRequestParams | None) -> types.ListResourceTemplatesResult:
    entries = [_entry(template, "uriTemplate") for template in _first_page(call, params).templates]
    return types.ListResourceTemplatesResult.model_validate({"resourceTemplates": entries})


async def read_resource(call: Call, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
    resource, text = await _library(call).read(call, params.uri)
    contents = {"uri": params.uri, "mimeType": resource.media_type, "text": text, "_meta": resource.meta}
    return types.ReadResourceResult.model_validate({"contents": [contents]})


async def list_prompts(call: Call, params: types.PaginatedRequestParams | None) -> types.ListPromptsResult:
    prompts = []
    for prompt in _first_page(call, params).prompts:
        arguments = [
            types.PromptArgument(name=param.name, description=param.description or None, required=param.required)
            for param in prompt.params
        ]
        prompts.append(types.Prompt(name=prompt.name, description=prompt.description, arguments=arguments))
    return types.ListPromptsResult(prompts=prompts)


async def get_prompt(call: Call, params: types.GetPromptRequestParams) -> types.GetPromptResult:
    prompt, text = await _library(call).prompt(call, params.name, params.arguments or {})
    message = types.PromptMessage(role="user", content=types.TextContent(type="text", text=text))
    return types.GetPromptResult(description=prompt.description, messages=[message])


async def complete(call: Call, params: types.CompleteRequestParams) -> types.CompleteResult:
    subject = params.ref.name if isinstance(params.ref, types.PromptReference) else params.ref.uri
    known = (params.context.arguments if params.context else None) or {}
    values = await _library(call).complete(call, subject, params.argument.name, params.argument.value, known)
    total = len(values)
    completion = types.Completion(values=values[:_MOST_COMPLETIONS], total=total, has_more=total > _MOST_COMPLETIONS)
    return types.CompleteResult(completion=completion)


def as_error(refusal: Refusal, params: object) -> MCPError:
    """These methods have no `isError`, so a refusal is the protocol's own error, with our code beside it."""
    data = {"code": str(refusal.code)}
    if isinstance(params, types.ReadResourceRequestParams):
        data["uri"] = params.uri
    is_callers = refusal.code in (NOT_FOUND, INVALID_ARGUMENT) or refusal.code.status == 400
    code = types.INVALID_PARAMS if is_callers else types.INTERNAL_ERROR
    return MCPError(code, f"{refusal.message} {refusal.hint}", data)


def _library(call: Call) -> Library:
    return call.deployment.registry.menu(call.caller).library


def _first_page(call: Call, params: types.PaginatedRequestParams | None) -> Library:
    if params is not None and params.cursor:
        raise Refusal(INVALID_ARGUMENT, "Unknown cursor.", "The list has one page.")
    return _library(call)


def _entry(resource: Resource, address: str) -> dict[str, Any]:
    return {
        address: resource.uri,
        "name": resource.name,
        "description": resource.description or None,
        "mimeType": resource.media_type,
        "_meta": resource.meta,
    }
