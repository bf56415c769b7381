"""Lets libpq read a counted number of bytes."""

import os
import socket

from psycopg.pq.abc import PGconn

_PORTION = 128 * 1024


class Meter:
    """Once libpq has seen the header of a huge row, one call reads on for as long as the server keeps up.

    So for the length of that call its descriptor is pointed at a socket pair that holds one portion. The bytes are
    passed on as they came, encrypted or not.
    """

    def __init__(self, pgconn: PGconn, server: socket.socket) -> None:
        self._pgconn = pgconn
        self._server = server
        self._inlet, self._outlet = socket.socketpair()
        self._inlet.setblocking(False)
        self._outlet.setblocking(False)

    def read(self) -> int:
        try:
            portion = memoryview(self._server.recv(_PORTION))
        except BlockingIOError:
            return 0
        if not (size := len(portion)):
            raise ConnectionResetError
        descriptor = self._pgconn.socket
        os.dup2(self._outlet.fileno(), descriptor, inheritable=False)
        while portion:
            portion = portion[self._inlet.send(portion) :]
            self._pgconn.consume_input()  # if this fails, the connection is closed
            while self._holds_more():
                self._pgconn.consume_input()
        if self._pgconn.ssl_in_use:  # the rest of the last record
            self._pgconn.consume_input()
        os.dup2(self._server.fileno(), descriptor, inheritable=False)
        return size

    def close(self) -> None:
        self._inlet.close()
        self._outlet.close()

    def _holds_more(self) -> bool:
        try:
            return bool(self._outlet.recv(1, socket.MSG_PEEK))
        except BlockingIOError:
            return False
