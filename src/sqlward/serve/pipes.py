"""Standard input and output as lines on the event loop, with no thread between a client's pipe and its call."""

import asyncio
import os
import select
import stat
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

_READ_BYTES = 65_536


def claim_standard_streams() -> tuple[int, int]:
    """Private descriptors for the protocol. Any other read of 0 finds nothing, and any write to 1 goes to stderr."""
    source, sink = os.dup(0), os.dup(1)
    null = os.open(os.devnull, os.O_RDONLY)
    os.dup2(null, 0)
    os.close(null)
    os.dup2(2, 1)
    return source, sink


def is_pipe(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


def _through_pipe(source: int) -> int:
    """A file cannot be polled, and polling a terminal would leave it non-blocking for the shell."""
    readable, writable = os.pipe()

    def copy() -> None:
        with suppress(OSError), os.fdopen(writable, "wb") as pipe:
            while chunk := os.read(source, _READ_BYTES):
                pipe.write(chunk)
                pipe.flush()

    threading.Thread(target=copy, daemon=True).start()
    return readable


class LineReader:
    """Passes each line to `on_line`, and None in place of one that is longer than `limit`. A pause holds at once."""

    def __init__(
        self, source: int, limit: int, on_line: Callable[[bytes | None], None], on_end: Callable[[], None]
    ) -> None:
        self._source = source if is_pipe(source) else _through_pipe(source)
        self._limit = limit
        self._on_line = on_line
        self._on_end = on_end
        self._loop = asyncio.get_running_loop()
        self._partial: bytearray | None = bytearray()  # None while the rest of an overlong line is dropped
        self._lines: deque[bytes | None] = deque()
        self._at_end = self._closed = False
        self.paused = True

    def resume(self) -> None:
        if not self._closed:
            self.paused = False
            self._loop.add_reader(self._source, self._read)
            self._loop.call_soon(self._deliver)

    def pause(self) -> None:
        self.paused = True
        self._loop.remove_reader(self._source)

    def close(self) -> None:
        self._closed = True
        self.pause()

    def _read(self) -> None:
        if self._lines:
            self._deliver()
            return
        try:
            chunk = os.read(self._source, _READ_BYTES)
        except BlockingIOError:
            return
        except OSError:
            chunk = b""
        *lines, rest = (chunk or b"\n").split(b"\n")
        for line in lines:
            if self._partial is not None and not self._partial:
                self._lines.append(line)
            else:
                self._keep(line)
                whole, self._partial = self._partial, bytearray()
                self._lines.append(None if whole is None else bytes(whole))
        if rest:
            self._keep(rest)
        self._at_end = not chunk
        self._deliver()

    def _deliver(self) -> None:
        while self._lines and not self.paused:
            self._on_line(self._lines.popleft())
        if self._at_end and not self._lines and not self._closed:
            self.close()
            self._on_end()

    def _keep(self, part: bytes) -> None:
        if self._partial is not None:
            self._partial += part
            if len(self._partial) > self._limit:
                self._partial = None


class LineWriter:
    """Writes each line at once, and keeps what a slow reader has no room for. `on_drain` follows each later write."""

    def __init__(self, sink: int, on_drain: Callable[[], None]) -> None:
        self._sink = sink
        self._on_drain = on_drain
        self._loop = asyncio.get_running_loop()
        self.backlog = bytearray()
        if is_pipe(sink):
            os.set_blocking(sink, False)

    def write(self, line: bytes) -> None:
        line += b"\n"
        if self.backlog:
            self.backlog += line
        elif (written := self._send(line)) < len(line):
            self.backlog += line[written:]
            self._loop.add_writer(self._sink, self._drain)

    def has_reader(self) -> bool:
        poll = select.poll()
        poll.register(self._sink, select.POLLOUT)
        return not any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0))

    def _drain(self) -> None:
        del self.backlog[: self._send(self.backlog)]
        if not self.backlog:
            self._loop.remove_writer(self._sink)
        self._on_drain()

    def _send(self, data: bytes | bytearray) -> int:
        try:
            return os.write(self._sink, data)
        except BlockingIOError:
            return 0
        except ConnectionError:  # nobody is left to read it
            return len(data)
