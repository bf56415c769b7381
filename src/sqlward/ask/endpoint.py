"""A client for OpenAI-compatible chat completions."""

import asyncio
import os
from collections.abc import Sequence
from typing import Any

import httpx2
import orjson
from pydantic import ValidationError

from sqlward.config.ask import AskConfig
from sqlward.config.http import is_loopback
from sqlward.config.models import Config
from sqlward.errors import INVALID_CONFIG, Code, Refusal

ASK_NOT_CONFIGURED = Code("ask_not_configured", 501, "No language model is set up for questions.")
MODEL_FAILED = Code("model_failed", 502, "The language model's endpoint did not give an answer.")

HOW_TO_CONFIGURE = (
    "Set `ask: {url: http://localhost:11434/v1, model: NAME}` in the config, or the variables SQLWARD_ASK_URL, "
    "SQLWARD_ASK_MODEL and SQLWARD_ASK_API_KEY. Any OpenAI-compatible endpoint will do."
)
_MOST_TOKENS = 512
_MOST_BYTES = 1_000_000
_REJECTED = (400, 422)

Message = dict[str, str]


def configured_model(config: Config) -> AskConfig | None:
    given = {name: value for name in AskConfig.model_fields if (value := os.environ.get(f"SQLWARD_ASK_{name.upper()}"))}
    if config.ask or "url" not in given:
        return config.ask
    try:
        return AskConfig.model_validate(given)
    except ValidationError as error:
        variable = f"SQLWARD_ASK_{str(error.errors()[0]['loc'][0]).upper()}"
        raise Refusal(INVALID_CONFIG, f"{variable} is not valid.", HOW_TO_CONFIGURE) from None


async def complete(settings: AskConfig, messages: Sequence[Message], schema: dict[str, Any]) -> str:
    """The model's text. An endpoint that rejects an option is asked again with fewer."""
    constraint = {"type": "json_schema", "json_schema": {"name": "intent", "strict": True, "schema": schema}}
    attempts = (
        {"response_format": constraint, "temperature": 0, "max_tokens": _MOST_TOKENS},
        {"response_format": constraint},  # reasoning models take neither of those two
        {"response_format": {"type": "json_object"}},
    )
    key = settings.api_key and settings.api_key.get_secret_value().strip()
    try:
        url = httpx2.URL(settings.url)
        url = url.copy_with(path=f"{url.path.rstrip('/').removesuffix('/chat/completions') or '/v1'}/chat/completions")
        headers = {"authorization": f"Bearer {key}"} if key else {}
        async with (
            asyncio.timeout(settings.timeout_seconds),
            httpx2.AsyncClient(headers=headers, timeout=None, trust_env=not is_loopback(url.host)) as client,
        ):
            for options in attempts:
                status, body = await _post(client, url, {"model": settings.model, "messages": messages, **options})
                if status not in _REJECTED:
                    break
    except TimeoutError:
        raise _failed(
            f"took over {settings.timeout_seconds:g} s", "Try again, or raise `ask.timeout_seconds`."
        ) from None
    except httpx2.HTTPError, httpx2.InvalidURL, UnicodeError:
        raise _failed("cannot be reached", "Check that it is running, and that `ask.url` names it.") from None
    if status != 200:
        raise _failed(f"answered with status {status}", "Check `ask.url`, `ask.model` and `ask.api_key`.")
    try:
        return str(orjson.loads(body)["choices"][0]["message"]["content"] or "")
    except ValueError, LookupError, TypeError:
        raise _failed("did not answer with a chat completion", "Check that `ask.url` is an OpenAI-style API.") from None


async def _post(client: httpx2.AsyncClient, url: httpx2.URL, request: dict[str, Any]) -> tuple[int, bytearray]:
    body = bytearray()
    async with client.stream("POST", url, json=request) as response:
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > _MOST_BYTES:
                raise _failed(f"sent over {_MOST_BYTES:,} bytes", "Check that `ask.url` is an OpenAI-style API.")
    return response.status_code, body


def _failed(what: str, hint: str) -> Refusal:
    return Refusal(MODEL_FAILED, f"The model's endpoint {what}.", hint)
