"""Text for people and for pipes. What came from a database or a file is never markup or an escape code."""

import re
import sys

# Control characters but for tab and line feed, and those that reorder or break a line.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with such characters as JSON escapes them, so that JSON stays valid too."""
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def write(text: str) -> None:
    """A command's result: exact UTF-8 in a pipe, whatever the locale, and made harmless on a terminal."""
    sys.stdout.flush()
    if sys.stdout.isatty():
        sys.stdout.buffer.write(f"{printable(text)}\n".encode(sys.stdout.encoding, "backslashreplace"))
    else:
        sys.stdout.buffer.write(f"{text}\n".encode("utf-8", "backslashreplace"))
    sys.stdout.buffer.flush()


def say(text: str) -> None:
    """A remark beside the result."""
    print(printable(text), file=sys.stderr, flush=True)
