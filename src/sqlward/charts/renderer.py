"""PNGs and the Vega bundle, from vl-convert. It holds the GIL for up to seconds, so it runs in a process of its own."""

import asyncio
import atexit
import base64
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from sqlward.errors import MISSING_EXTRA, Code, Refusal

CHART_NOT_DRAWN = Code("chart_not_drawn", 503, "The chart renderer failed, or ran out of time.")

_SECONDS = 30


class Png(NamedTuple):
    content: bytes
    lacks_font: bool


class Renderer:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "sqlward-charts")
        self._process: subprocess.Popen[bytes] | None = None
        self._bundle = ""
        atexit.register(self.stop)

    async def png(self, spec: dict[str, Any]) -> Png:
        reply = await asyncio.wrap_future(self._thread.submit(self._exchange, spec))
        return Png(base64.b64decode(reply["content"]), reply["lacks_font"])

    async def bundle(self) -> str:
        """Vega, Vega-Lite and Vega-Embed as one module, which sets `window.vegaEmbed`."""
        return self._bundle or await asyncio.wrap_future(self._thread.submit(self._make_bundle))

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()

    def _make_bundle(self) -> str:
        self._bundle = self._bundle or self._exchange(None)["content"]
        return self._bundle

    def _exchange(self, spec: dict[str, Any] | None) -> Any:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            self._process = _start()
        process = self._process
        assert process.stdin and process.stdout
        deadline = threading.Timer(_SECONDS, process.kill)
        deadline.start()
        try:
            process.stdin.write(orjson.dumps(spec, option=orjson.OPT_APPEND_NEWLINE))
            process.stdin.flush()
            lacks_font = False
            while (line := process.stdout.readline()) and not line.startswith(b'{"content"'):
                lacks_font |= b"No fonts with" in line  # warnings can quote labels, so they go no further
            return orjson.loads(line) | {"lacks_font": lacks_font}
        except OSError, ValueError:
            self.stop()
            raise Refusal(CHART_NOT_DRAWN, "The chart could not be drawn.", "Retry, or chart fewer rows.") from None
        finally:
            deadline.cancel()


def _start() -> subprocess.Popen[bytes]:
    if find_spec("vl_convert") is None:
        raise Refusal(MISSING_EXTRA, "Drawing charts needs vl-convert.", "Run: pip install 'sqlward[charts]'")
    # Run by path, it imports none of sqlward; -P keeps this folder's modules out of its way.
    command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))]
    environment = os.environ | {"RUST_LOG": "usvg=warn"}  # only its log tells of a glyph that no font has
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, env=environment)


RENDERER = Renderer()
