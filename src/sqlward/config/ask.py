"""The `ask` section of sqlward.yaml."""

from typing import Annotated

from pydantic import AfterValidator, PositiveFloat, SecretStr

from sqlward.config.section import Section, web_address


class AskConfig(Section):
    url: Annotated[str, AfterValidator(web_address)]
    """The base URL of an OpenAI-compatible API, such as `http://localhost:11434/v1` for Ollama."""
    model: str = "default"
    """The model's name there."""
    api_key: SecretStr | None = None
    """Sent as a bearer token."""
    timeout_seconds: PositiveFloat = 120
    """Time for one answer of the model."""
