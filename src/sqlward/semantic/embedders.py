"""From texts to vectors of length one: by a local model, or by an OpenAI-compatible endpoint."""

import asyncio
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from sqlward.config.embeddings import EmbeddingsConfig
from sqlward.errors import Refusal
from sqlward.semantic.errors import EMBEDDING_FAILED, missing_extra
from sqlward.tools.kept import Kept

Vectors = NDArray[np.float32]

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SMALL_ENGLISH_MODEL = "Xenova/all-MiniLM-L6-v2"

# Models spread their similarities differently. Any other gets _USUAL_THRESHOLD.
_THRESHOLDS = {r"\be5-": 0.75, "ada-002": 0.75, r"\bbge-|nomic-embed": 0.5}
_USUAL_THRESHOLD = 0.22  # about where the two MiniLM models part a loose match from an unrelated question
# What a model was trained to find before a question, and before a document.
_PREFIXES = {r"\be5-": ("query: ", "passage: "), "nomic-embed": ("search_query: ", "search_document: ")}
_RETRY_SECONDS = (0.5, 2, 6)
_LONGEST_HUB_WAIT_SECONDS = 86_400


class Embedder(ABC):
    def __init__(self, model: str) -> None:
        self.model = model
        self.threshold = _for_model(_THRESHOLDS, model) or _USUAL_THRESHOLD
        self._prefixes = _for_model(_PREFIXES, model) or ("", "")

    async def question(self, text: str) -> Vectors:
        vector: Vectors = unit(await self._embed([self._prefixes[0] + text]))[0]
        return vector

    async def documents(self, texts: Sequence[str]) -> Vectors:
        return unit(await self._embed([self._prefixes[1] + text for text in texts]))

    @abstractmethod
    async def _embed(self, texts: list[str]) -> Vectors: ...


def open_embedder(kept: Kept, config: EmbeddingsConfig, model: str) -> Embedder:
    key = Embedder, model, config.url, config.api_key
    return kept.get(key, lambda: _Endpoint(model, config) if config.url else _LocalModel(model))


def unit(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return (vectors / np.where(lengths, lengths, 1)).astype(np.float32)


def _for_model(table: dict[str, Any], model: str) -> Any:
    return next((value for pattern, value in table.items() if re.search(pattern, model, re.IGNORECASE)), None)


class _LocalModel(Embedder):
    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._loaded: Any = None
        self._loading = threading.Lock()

    async def _embed(self, texts: list[str]) -> Vectors:
        return await asyncio.to_thread(self._run, texts)

    def _run(self, texts: list[str]) -> Vectors:
        with self._loading:
            self._loaded = self._loaded or self._load()
        return np.array(list(self._loaded.embed(texts)), dtype=np.float32)

    def _load(self) -> Any:
        try:
            from fastembed import TextEmbedding
            from fastembed.common.model_description import ModelSource, PoolingType
        except ImportError:
            raise missing_extra() from None
        known = {entry["model"].lower(): entry for entry in TextEmbedding.list_supported_models()}
        try:
            if entry := known.get(self.model.lower()):
                folder = _fetch(entry["sources"]["hf"], [entry["model_file"], *entry["additional_files"]])
            else:
                folder = _fetch(self.model, ["onnx/model.onnx"])
                size = orjson.loads((folder / "config.json").read_bytes())["hidden_size"]
                pooling = PoolingType.CLS if "bge-" in self.model.lower() else PoolingType.MEAN
                TextEmbedding.add_custom_model(self.model, pooling, True, ModelSource(hf=self.model), size)
            return TextEmbedding(self.model, specific_model_path=str(folder), cache_dir=str(folder))
        except Exception as error:  # the hub, the tokenizer and the runtime each have their own
            message = f"The model {self.model} cannot be downloaded or loaded ({type(error).__name__})."
            hint = f"Check the network, or choose another model: sqlward embed --model {SMALL_ENGLISH_MODEL}"
            raise Refusal(EMBEDDING_FAILED, message, hint) from None


def _fetch(source: str, files: list[str]) -> Path:
    """A folder as it is, or a repository's copy in the hub's own cache, with no request once it is there."""
    from huggingface_hub import constants, snapshot_download

    if Path(source).is_dir():
        return Path(source)
    patterns = ["*.json", *files]
    with suppress(OSError):
        folder = Path(snapshot_download(source, allow_patterns=patterns, local_files_only=True))
        if all((folder / name).exists() for name in ("config.json", "tokenizer.json", *files)):
            return folder
    # This is set very high for slow mirrors, and the hub's HTTP client overflows past 24 days.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_HUB_WAIT_SECONDS)
    return Path(snapshot_download(source, allow_patterns=patterns))


class _Endpoint(Embedder):
    def __init__(self, model: str, config: EmbeddingsConfig) -> None:
        import httpx2

        super().__init__(model)
        assert config.url
        url = httpx2.URL(config.url.get_secret_value())
        self._url = url.copy_with(path=url.path.rstrip("/").removesuffix("/embeddings") + "/embeddings")
        headers = {"authorization": f"Bearer {config.api_key.get_secret_value().strip()}"} if config.api_key else {}
        self._client = httpx2.AsyncClient(headers=headers, timeout=30)

    async def _embed(self, texts: list[str]) -> Vectors:
        import httpx2

        try:
            for pause in (*_RETRY_SECONDS, None):
                response = await self._client.post(self._url, json={"model": self.model, "input": texts})
                if pause is None or not (response.status_code == 429 or response.is_server_error):
                    break
                await asyncio.sleep(pause)
        except httpx2.HTTPError as error:
            raise _endpoint_failed(f"cannot be reached ({type(error).__name__})") from None
        if not response.is_success:  # its text may quote the key, or the input
            raise _endpoint_failed(f"answered with status {response.status_code}")
        with suppress(ValueError, TypeError, LookupError, AttributeError):
            entries = sorted(response.json()["data"], key=lambda entry: entry.get("index", 0))
            vectors = np.array([entry["embedding"] for entry in entries], dtype=np.float32)
            if vectors.ndim == 2 and len(vectors) == len(texts) and vectors.size and np.isfinite(vectors).all():
                return vectors
        raise _endpoint_failed("did not give one vector for each text")

    async def close(self) -> None:
        await self._client.aclose()


def _endpoint_failed(how: str) -> Refusal:
    hint = "Check `url`, `model` and `api_key` under `embeddings`."
    return Refusal(EMBEDDING_FAILED, f"The embeddings endpoint {how}.", hint)
