"""Where an index's vectors are kept. A store holds keys, digests and vectors, and never the text."""

import asyncio
import hashlib
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson

from sqlward.semantic.embedders import Vectors
from sqlward.semantic.errors import not_ready

FORMAT_VERSION = 1

Match = tuple[str, float]
Entry = tuple[str, bytes, Vectors]  # a row's key as JSON, the digest of its text, and its vector


class Recipe(NamedTuple):
    """How an index's vectors were made. If any of it changes, they are all made anew."""

    model: str
    is_remote: bool
    key: str
    columns: Sequence[str]
    version: int = FORMAT_VERSION

    def encode(self) -> str:
        return orjson.dumps(self._asdict()).decode()


def decode_recipe(text: str) -> Recipe | None:
    fields = orjson.loads(text)
    return Recipe(**fields) if fields.get("version") == FORMAT_VERSION else None


def digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest()


class VectorStore(ABC):
    place: str

    @abstractmethod
    async def recipe(self) -> Recipe | None:
        """None until the index is built."""

    @abstractmethod
    async def reset(self, recipe: Recipe) -> None:
        """Start an empty index."""

    @abstractmethod
    async def digests(self) -> dict[str, bytes]: ...

    @abstractmethod
    async def change(self, put: Sequence[Entry], remove: Collection[str] = ()) -> None: ...

    @abstractmethod
    async def vectors(self, keys: Collection[str]) -> dict[str, Vectors]: ...

    @abstractmethod
    async def nearest(self, vector: Vectors, keys: Collection[str] | None, count: int) -> tuple[list[Match], int]:
        """The most similar of these keys (None: of all), exactly, and how many of them the index has."""


class LocalStore(VectorStore):
    """A SQLite file, which is held in memory for searching and read again when it changes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.place = str(path)
        self._held: tuple[object, _Matrix] | None = None
        self._reading = asyncio.Lock()

    async def recipe(self) -> Recipe | None:
        return (await self._matrix()).recipe if self.path.exists() else None

    async def reset(self, recipe: Recipe) -> None:
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        self.path.unlink(missing_ok=True)
        self.path.touch(mode=0o600)

        def create(file: sqlite3.Connection) -> None:
            file.execute("BEGIN")
            file.execute("CREATE TABLE vectors (key TEXT PRIMARY KEY, digest BLOB NOT NULL, vector BLOB NOT NULL)")
            file.execute("CREATE TABLE recipe AS SELECT ? AS recipe", [recipe.encode()])

        await self._use(create)

    async def digests(self) -> dict[str, bytes]:
        return await self._use(lambda file: dict(file.execute("SELECT key, digest FROM vectors")))

    async def change(self, put: Sequence[Entry], remove: Collection[str] = ()) -> None:
        def write(file: sqlite3.Connection) -> None:
            file.execute("PRAGMA secure_delete = ON")
            file.executemany("DELETE FROM vectors WHERE key = ?", ([key] for key in remove))
            rows = ((key, text, vector.astype("<f4").tobytes()) for key, text, vector in put)
            file.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", rows)

        await self._use(write)

    async def vectors(self, keys: Collection[str]) -> dict[str, Vectors]:
        matrix = await self._matrix()
        return {key: matrix.vectors[matrix.places[key]] for key in keys if key in matrix.places}

    async def nearest(self, vector: Vectors, keys: Collection[str] | None, count: int) -> tuple[list[Match], int]:
        return await asyncio.to_thread((await self._matrix()).nearest, vector, keys, count)

    async def _matrix(self) -> _Matrix:
        async with self._reading:
            status = self.path.stat()
            stamp = status.st_ino, status.st_size, status.st_mtime_ns
            if self._held is None or self._held[0] != stamp:
                self._held = stamp, await self._use(_Matrix)
            return self._held[1]

    async def _use[T](self, work: Callable[[sqlite3.Connection], T]) -> T:
        def run() -> T:
            with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=rw", uri=True, timeout=30)) as file, file:
                return work(file)

        try:
            return await asyncio.to_thread(run)
        except (sqlite3.Error, ValueError) as error:
            raise not_ready(f"cannot be used ({type(error).__name__})") from None


class _Matrix:
    def __init__(self, file: sqlite3.Connection) -> None:
        self.recipe = decode_recipe(file.execute("SELECT recipe FROM recipe").fetchone()[0])
        self.keys: list[str] = []
        packed = bytearray()
        for key, vector in file.execute("SELECT key, vector FROM vectors") if self.recipe else ():
            self.keys.append(key)
            packed += vector
        self.places = {key: at for at, key in enumerate(self.keys)}
        self.vectors = np.frombuffer(packed, "<f4").reshape(len(self.keys), -1 if packed else 0)

    def nearest(self, vector: Vectors, keys: Iterable[str] | None, count: int) -> tuple[list[Match], int]:
        if not self.keys:
            return [], 0
        if len(vector) != self.vectors.shape[1]:
            raise not_ready("was built by a model of another size")
        if keys is None:
            places, scores = np.arange(len(self.keys)), self.vectors @ vector
        else:
            places = np.array([self.places[key] for key in keys if key in self.places], dtype=np.intp)
            is_few = len(places) * 8 < len(self.keys)  # picking rows out copies them
            scores = self.vectors[places] @ vector if is_few else (self.vectors @ vector)[places]
        best = np.argpartition(-scores, count)[:count] if count < len(scores) else np.arange(len(scores))
        matches = [(self.keys[places[at]], float(scores[at])) for at in best]
        return sorted(matches, key=lambda match: (-match[1], match[0])), len(places)
