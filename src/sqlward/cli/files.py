"""Writing a file so that it is either whole or untouched."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlward.errors import INVALID_ARGUMENT, Refusal


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A new file that takes the path's place if the block ends well, and is removed otherwise."""
    target = path.resolve()
    draft = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.part")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise Refusal(INVALID_ARGUMENT, f"Cannot write {path}: {error.strerror}.", "Check its folder.") from None
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
