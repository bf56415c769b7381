"""Text for people and for pipes. What came from a database or a file is never markup or an escape code."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

# Control characters but for tab and line feed, and those that reorder or break a line.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with such characters as JSON escapes them, so that JSON stays valid too."""
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


class _Screen(io.BytesIO):
    """Takes whole lines of UTF-8 to the terminal."""

    def write(self, content: Any) -> int:
        text = printable(bytes(content).decode().replace("\r\n", "\n"))
        sys.stdout.buffer.write(text.encode(sys.stdout.encoding, "backslashreplace"))
        return len(content)


@contextmanager
def open_stdout() -> Iterator[BinaryIO]:
    """For a command's result: exact UTF-8 in a pipe, whatever the locale, and made harmless on a terminal."""
    sys.stdout.flush()
    yield _Screen() if sys.stdout.isatty() else sys.stdout.buffer
    sys.stdout.flush()


def write(text: str) -> None:
    with open_stdout() as output:
        output.write(f"{text}\n".encode(errors="backslashreplace"))


def say(text: str) -> None:
    """A remark beside the result."""
    print(printable(text), file=sys.stderr, flush=True)
