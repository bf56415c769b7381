"""Reloading the config while the server runs."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from sqlward.config.document import read_file
from sqlward.config.loading import parse_config
from sqlward.config.models import Config
from sqlward.config.packs import pack_files
from sqlward.errors import INVALID_CONFIG, Refusal

POLL_SECONDS = 0.25


async def watch_config(
    path: str | Path | None,
    databases: Sequence[str | Path],
    apply: Callable[[Config], Awaitable[None]],
    in_force: Config | None = None,
    adjust: Callable[[Config], Config] = lambda config: config,
) -> None:
    """Apply each good change to the file, its `.env` or a pack, until cancelled. `adjust` adds a command's options.

    It polls by name, which follows rename-saves, swapped links and mounted volumes, where file events get lost.
    """
    path = None if path is None else Path(path)
    own = [path, path.with_name(".env")] if path else []
    packs = list(pack_files(in_force)) if in_force else []
    good_content, good_packs = b"", _stamp(packs)
    handled, seen = None, _stamp([*own, *packs])
    while True:
        # A file is read once it has stood still for a whole interval, and dropped if it moved during the read.
        if (stamp := _stamp([*own, *packs])) == seen and stamp != handled:
            try:
                config, content = in_force, b""
                if path:
                    content = await asyncio.to_thread(read_file, path)
                    config = adjust(await asyncio.to_thread(parse_config, path, content, databases))
                if _stamp([*own, *packs]) != stamp:
                    continue
                assert config
                packs = list(pack_files(config))
                stamp = stamp[: len(own)] + (packs_stamp := _stamp(packs))
                if in_force and (config != in_force or packs_stamp != good_packs):
                    if path:
                        _check_whole(path, content, good_content)
                    _check_still_closed(config, in_force)
                    await apply(config)
                    _say(f"reloaded {path if config != in_force else 'the packs'}.")
                in_force, good_content, good_packs = config, content, packs_stamp
            except Refusal as refusal:
                _say(f"not reloaded; the last good config stays in force. {refusal.message} {refusal.hint}")
            except Exception as error:  # the next save must still be seen
                _say(f"not reloaded; the last good config stays in force. Unexpected {type(error).__name__}.")
            handled = stamp
        seen = stamp
        await asyncio.sleep(POLL_SECONDS)


def _stamp(files: Sequence[Path]) -> list[tuple[int, ...]]:
    stamps: list[tuple[int, ...]] = []
    for file in files:
        try:
            status = file.stat()
            stamps.append((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        except OSError:
            stamps.append(())
    return stamps


def _check_whole(path: Path, content: bytes, good: bytes) -> None:
    """A write that died part-way can leave valid YAML that lacks its last rules."""
    cut = len(content)
    if good.endswith(b"\n") and good.startswith(content) and len(good[cut - 1 : cut + 1].strip(b"\r\n")) == 2:
        message = f"{path} is the former file cut off in the middle of a line."
        raise Refusal(INVALID_CONFIG, message, "Save it again, ending with a line break.")


def _check_still_closed(config: Config, in_force: Config) -> None:
    if in_force.has_callers and not config.has_callers:
        message = "The new config has no callers, which would let anyone read everything."
        raise Refusal(INVALID_CONFIG, message, "If that is meant, restart the server.")


def _say(message: str) -> None:
    print(f"sqlward: {message}", file=sys.stderr, flush=True)
