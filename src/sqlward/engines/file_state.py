"""Tells that a file has changed, or was replaced."""

import os

FileState = tuple[int, ...] | None


def file_state(path: str | os.PathLike[str]) -> FileState:
    try:
        status = os.stat(path)  # noqa: PTH116 - every call passes here, and Path.stat is slower
    except OSError, ValueError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
