"""The `ask` section of sqlward.yaml."""

from typing import Annotated

from pydantic import AfterValidator, PositiveFloat, SecretStr

from sqlward.config.section import Section


def _web_address(url: str) -> str:
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("must start with http:// or https://.")
    return url


class AskConfig(Section):
    url: Annotated[str, AfterValidator(_web_address)]
    """The base URL of an OpenAI-compatible API, such as `http://localhost:11434/v1` for Ollama."""
    model: str = "default"
    """The model's name there."""
    api_key: SecretStr | None = None
    """Sent as a bearer token."""
    timeout_seconds: PositiveFloat = 120
    """Time for one answer of the model."""
