"""Sends several commands at once on a connection that the driver has opened, and reads their results as they come.

The driver itself sends one command at a time, holds a row of any size whole, and drops a connection on a cancel.
"""

import asyncio
from collections.abc import Generator, Sequence
from time import monotonic
from typing import Any

from asyncmy.protocol import MysqlPacket, OKPacketWrapper, parse_rows_from_buffer

from sqlward.engines.mysql.columns import Description, describe
from sqlward.engines.mysql.errors import ServerError, refusal_for
from sqlward.engines.served import ConnectionLost, TooWide

_QUIT, _QUERY, _PREPARE, _CLOSE = b"\x01", b"\x03", b"\x16", b"\x19"
_END, _ERROR, _NULL = 0xFE, 0xFF, 0xFB
_FRAME = 0xFFFFFF  # a longer packet goes on in the next frame
_WIDE_ROW_BYTES = 1024 * 1024  # a longer row is read cell by cell
_MOST_ROW_BYTES = 256 * 1024 * 1024
_PORTION_BYTES = 256 * 1024
_LENGTH_BYTES = {0xFC: 2, 0xFD: 3, 0xFE: 8}

Row = tuple[Any, ...]
_Waiting = Generator[None, None, bytes]


class Result:
    __slots__ = ("count", "description", "error", "generated_key", "rows")

    def __init__(self) -> None:
        self.description: Description | None = None  # None where the command gives no rows
        self.rows: list[Row] = []
        self.error: ServerError | None = None
        self.count = 0  # rows matched by a write, or columns of a statement that was only parsed
        self.generated_key = 0


def _framed(payload: bytes) -> bytes:
    if len(payload) < _FRAME:
        return len(payload).to_bytes(4, "little") + payload
    parts = [payload[start : start + _FRAME] for start in range(0, len(payload) + 1, _FRAME)]
    return b"".join(len(part).to_bytes(3, "little") + bytes([n % 256]) + part for n, part in enumerate(parts))


def query(sql: bytes) -> bytes:
    return _framed(_QUERY + sql)


def parse_only(sql: bytes) -> bytes:
    return _framed(_PREPARE + sql)


class Wire(asyncio.Protocol):
    def __init__(self, driver: Any) -> None:
        self.loop = asyncio.get_running_loop()
        self.closed = False
        self.pipelines = False
        self.results: list[Result] = []
        self.received = 0  # bytes, since the last `send`
        self._transport: asyncio.Transport = driver._transport
        self._marks_rows = not driver._deprecate_eof  # a packet stands between a result's columns and its rows
        self._buffer = bytearray()
        self._at = 0
        self._frame_left, self._frames_go_on = 0, False
        self._reader: Generator[None] | None = None
        self._waiter: asyncio.Future[None] | None = None
        self._failure: Exception | None = None
        self._paused = False
        self._pause_at = 0
        self._most_rows = 0
        self._cell_bytes: int | None = None
        self._transport.set_protocol(self)

    @property
    def busy(self) -> bool:
        return self._reader is not None

    def send(self, commands: Sequence[bytes], most_rows: int = 2**62, cell_bytes: int | None = None) -> None:
        """The cells of a wide row are cut to `cell_bytes`."""
        if self.closed:
            raise ConnectionLost(unanswered=True)
        self.results = [Result() for _ in commands]
        self.received, self._pause_at = 0, _PORTION_BYTES
        self._most_rows, self._cell_bytes = most_rows, cell_bytes
        self._reader = self._read(commands)
        next(self._reader)

    async def receive(self, deadline: float) -> bool:
        """True once every result is whole; False when a portion, or more than `most_rows`, waits to be taken."""
        if self._reader is not None:
            if (seconds := deadline - monotonic()) <= 0:
                raise TimeoutError
            if self._paused:
                self._paused, self._pause_at = False, self.received + _PORTION_BYTES
                self._transport.resume_reading()
            waiter = self._waiter = self.loop.create_future()
            timer = self.loop.call_later(seconds, self._wake, TimeoutError())
            try:
                await waiter
            finally:
                timer.cancel()
        if self._failure is not None:
            raise self._failure
        return self._reader is None

    async def exchange(self, commands: Sequence[bytes], deadline: float) -> list[Result]:
        self.send(commands)
        while not await self.receive(deadline):
            pass
        return self.results

    async def in_turn(self, statements: Sequence[str], deadline: float) -> list[Result]:
        """Each is sent only once the one before it has ended well."""
        results = []
        for sql in statements:
            results += await self.exchange([query(sql.encode())], deadline)
            if error := results[-1].error:
                raise refusal_for(error)
        return results

    def close(self) -> None:
        if self.closed:
            return
        if self.loop.is_closed():
            self.closed = True
        elif self.busy:
            self._fail(ConnectionLost(unanswered=False))
        else:
            self.closed = True
            self._transport.write(_framed(_QUIT))  # or the server logs an aborted connection
            self._transport.close()

    def data_received(self, data: bytes) -> None:
        if self._reader is None:  # the server's last words to a connection that it is closing
            self._fail(ConnectionLost(unanswered=True))
            return
        self.received += len(data)
        del self._buffer[: self._at]
        self._at = 0
        self._buffer += data
        try:
            next(self._reader)
        except StopIteration:
            self._reader = None
            if self._paused:
                self._paused = False
                self._transport.resume_reading()
            self._wake()
        except TooWide as error:
            self._fail(error)
        else:
            if self.received >= self._pause_at and not self._paused:
                self._paused = True
                self._transport.pause_reading()
                self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        self._fail(ConnectionLost(unanswered=not self.received))

    def _fail(self, error: Exception) -> None:
        if self._reader is not None:
            self._reader, self._failure = None, error
        if not self.closed:
            self.closed = True
            self._transport.abort()
        self._wake()

    def _wake(self, error: Exception | None = None) -> None:
        if (waiter := self._waiter) is not None and not waiter.done():
            waiter.set_exception(error) if error else waiter.set_result(None)

    # Each of these yields when it needs more bytes.

    def _read(self, commands: Sequence[bytes]) -> Generator[None]:
        if self.pipelines:
            self._transport.write(b"".join(commands))
        for command, result in zip(commands, self.results, strict=True):
            if not self.pipelines:
                self._transport.write(command)
            first = yield from self._packet()
            if first[0] == _ERROR:
                result.error = _error(first)
            elif command[4] == _PREPARE[0]:
                yield from self._skip_prepared(first, result)
            elif first[0]:
                count = first[0] if len(first) == 1 else int.from_bytes(first[1:], "little")
                yield from self._rows(count, result)
            elif first[1]:
                done = OKPacketWrapper(MysqlPacket(first, "utf8"))
                result.count, result.generated_key = done.affected_rows, done.insert_id

    def _packet(self) -> _Waiting:
        buffer = self._buffer
        while True:
            at = self._at
            if len(buffer) >= at + 4:
                end = at + 4 + (buffer[at] | buffer[at + 1] << 8 | buffer[at + 2] << 16)
                if len(buffer) >= end:
                    self._at = end
                    return bytes(buffer[at + 4 : end])
            yield

    def _packets(self, count: int) -> _Waiting:
        """So many packets, with their headers."""
        buffer = self._buffer
        while True:
            at = end = self._at
            try:
                for _ in range(count):
                    end += 4 + (buffer[end] | buffer[end + 1] << 8 | buffer[end + 2] << 16)
            except IndexError:
                end = len(buffer) + 1
            if len(buffer) >= end:
                self._at = end
                return bytes(buffer[at:end])
            yield

    def _skip_prepared(self, first: bytes, result: Result) -> Generator[None]:
        result.count = int.from_bytes(first[5:7], "little")
        for count in filter(None, (int.from_bytes(first[7:9], "little"), result.count)):
            yield from self._packets(count + self._marks_rows)
        self._transport.write(_framed(_CLOSE + first[1:5]))

    def _rows(self, count: int, result: Result) -> Generator[None]:
        description = result.description = describe((yield from self._packets(count)))
        if self._marks_rows:
            yield from self._packet()
        buffer = self._buffer
        while True:
            at = self._at
            if len(buffer) < at + 5:
                yield
                continue
            size = buffer[at] | buffer[at + 1] << 8 | buffer[at + 2] << 16
            if size > _WIDE_ROW_BYTES:
                row = yield from self._wide_row(description)  # meanwhile, the rows before it may be taken
                result.rows.append(row)
            elif buffer[at + 4] >= _END:
                last = yield from self._packet()
                result.error = _error(last) if last[0] == _ERROR else None
                return
            elif len(buffer) < at + 4 + size:
                yield
            else:
                yield from self._narrow_rows(description, result)
                if len(result.rows) > self._most_rows:
                    self._pause_at = 0

    def _narrow_rows(self, description: Description, result: Result) -> Generator[None]:
        buffer, at, before = self._buffer, self._at, len(result.rows)
        try:
            self._at, _ = parse_rows_from_buffer(
                buffer, at, len(buffer), description.readers, buffer[at + 3], result.rows, True
            )
        except UnicodeDecodeError:  # the server sends bad text as it was stored
            yield from self._packets(len(result.rows) - before)
            row = yield from self._wide_row(description)
            result.rows.append(row)

    def _wide_row(self, description: Description) -> Generator[None, None, Row]:
        self._frame_left, self._frames_go_on = 0, True
        cells: list[bytes | None] = []
        room = _MOST_ROW_BYTES
        for _ in description.columns:
            (size,) = yield from self._take(1)
            if size == _NULL:
                cells.append(None)
                continue
            if size in _LENGTH_BYTES:
                size = int.from_bytes((yield from self._take(_LENGTH_BYTES[size])), "little")
            kept = min(size, self._cell_bytes or size)
            if (room := room - kept) < 0:
                raise TooWide
            cells.append((yield from self._take(kept)))
            yield from self._take(size - kept, keep=False)
        if self._frames_go_on:  # it filled its last frame, so an empty one follows
            yield from self._packet()
        return description.row(cells)

    def _take(self, size: int, keep: bool = True) -> _Waiting:
        """The next bytes of a packet that may span frames."""
        buffer, parts = self._buffer, []
        while size:
            at = self._at
            if len(buffer) - at < (1 if self._frame_left else 4):
                yield
            elif self._frame_left:
                step = min(size, self._frame_left, len(buffer) - at)
                if keep:
                    parts.append(buffer[at : at + step])
                self._at, self._frame_left, size = at + step, self._frame_left - step, size - step
            else:
                self._frame_left = int.from_bytes(buffer[at : at + 3], "little")
                self._at, self._frames_go_on = at + 4, self._frame_left == _FRAME
        return b"".join(parts)


def _error(packet: bytes) -> ServerError:
    message = packet[9:] if packet[3:4] == b"#" else packet[3:]
    return ServerError(int.from_bytes(packet[1:3], "little"), message.decode(errors="replace"))
