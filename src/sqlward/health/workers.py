"""Lets any worker of one server ask all the others, through sockets in the private folder that they share."""

import asyncio
import os
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Self

import orjson

Answer = Callable[[str, dict[str, Any]], Any]

_LASTING = "counters"  # the topic on which a worker that has ended or hangs still counts, as it last answered
_PATIENCE_SECONDS = 2


class Workers:
    def __init__(self, folder: Path, answer: Answer) -> None:
        self._own = folder / f"health-{os.getpid()}-{os.urandom(2).hex()}.sock"
        self._answer = answer
        self._server: asyncio.Server | None = None

    @classmethod
    async def join(cls, answer: Answer) -> Self | None:
        if not (folder := os.environ.get("SQLWARD_WORKERS_DIR")):
            return None
        workers = cls(Path(folder), answer)
        workers._tell(_LASTING, {})
        workers._server = await asyncio.start_unix_server(workers._serve, workers._own)
        return workers

    async def ask(self, topic: str, arguments: dict[str, Any]) -> list[Any]:
        peers = [path.with_suffix(".sock") for path in self._own.parent.glob("health-*.json")]
        answers = await asyncio.gather(*(_ask(peer, topic, arguments) for peer in peers if peer != self._own))
        return [orjson.loads(answer) for answer in (self._tell(topic, arguments), *answers) if answer]

    def close(self) -> None:
        if self._server:
            self._server.close()
        self._tell(_LASTING, {})

    def _tell(self, topic: str, arguments: dict[str, Any]) -> bytes:
        answer = orjson.dumps(self._answer(topic, arguments))
        if topic == _LASTING:  # kept, so that no total ever falls below one that was reported
            with suppress(OSError):
                (draft := self._own.with_suffix(".draft")).write_bytes(answer)
                draft.replace(self._own.with_suffix(".json"))
        return answer

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, orjson.JSONDecodeError):
            writer.write(self._tell(*orjson.loads(await reader.readline())))
            await writer.drain()


async def _ask(peer: Path, topic: str, arguments: dict[str, Any]) -> bytes:
    with suppress(OSError, TimeoutError):
        async with asyncio.timeout(_PATIENCE_SECONDS):
            reader, writer = await asyncio.open_unix_connection(peer)
            with closing(writer):
                writer.write(orjson.dumps([topic, arguments], option=orjson.OPT_APPEND_NEWLINE))
                if answer := await reader.read():
                    return answer
    return await asyncio.to_thread(peer.with_suffix(".json").read_bytes) if topic == _LASTING else b""
