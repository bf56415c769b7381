"""The `embeddings` section of sqlward.yaml."""

from typing import Literal, Self

from pydantic import Field, SecretStr, model_validator

from sqlward.config.section import BadSetting, Section


class EmbeddingsConfig(Section):
    model: str | None = None
    """A fastembed model, a Hugging Face repository or folder with an ONNX model, or the endpoint's model.
    Default: the model that the index was built with, and for a new index a small multilingual one."""
    url: SecretStr | None = None
    """The base URL of an OpenAI-compatible API, such as `https://api.openai.com/v1`. Default: a local model."""
    api_key: SecretStr | None = None
    """The endpoint's key."""
    threshold: float | None = Field(default=None, ge=0, le=1)
    """The least similarity of a match, unless a call gives its own. Default: one that suits the model."""
    store: Literal["auto", "local", "pgvector"] = "auto"
    """Where `sqlward embed` keeps vectors. `auto` is pgvector where the database has it, else the state folder."""

    @model_validator(mode="after")
    def _check_endpoint(self) -> Self:
        if self.url and not self.url.get_secret_value().lower().startswith(("http://", "https://")):
            raise BadSetting("must start with http:// or https://.", "url")
        if self.url and not self.model:
            raise BadSetting("needs `model` beside it.", "url")
        return self
