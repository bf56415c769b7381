"""Finds the data files under the given paths, and names their tables."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from sqlward.config.addresses import DATA_ENDING, data_format
from sqlward.engines.file_state import FileState, file_state
from sqlward.errors import INVALID_CONFIG, Refusal

_MOST_FILES = 5_000
_MOST_ENTRIES = 100_000
_PART = re.compile(r"part[-_.]?\d.*|data_\d+", re.IGNORECASE)
_SKIPPED = (".", "~$", "node_modules", "__MACOSX")


class Dataset(NamedTuple):
    """A file, or the Parquet files that are parts of one table, as they were when they were found."""

    name: str
    format: str
    paths: tuple[Path, ...]
    states: tuple[FileState, ...]
    is_folder: bool

    @property
    def size(self) -> int:
        return sum(state[1] for state in self.states if state)

    def unchanged(self) -> bool:
        return tuple(map(file_state, self.paths)) == self.states


def discover(roots: Sequence[Path]) -> list[Dataset]:
    groups: dict[tuple[Path, str, str], list[Path]] = defaultdict(list)
    seen: set[Path] = set()
    for root in roots:
        for path in _files_under(root) if root.is_dir() else [root]:
            if path not in seen:
                seen.add(path)
                kind = data_format(path.name) or "text"
                whole = _whole_of(path, root) if kind == "parquet" and path != root else path
                label = root.name if whole == root else "_".join(whole.relative_to(root).parts)
                groups[whole, label, kind].append(path)
    stems = Counter(_stem(label).lower() for _, label, _ in groups)
    found: list[Dataset] = []
    taken: set[str] = set()
    for (whole, label, kind), paths in groups.items():
        name = unused(_stem(label) if stems[_stem(label).lower()] == 1 else table_name(label), taken)
        taken.add(name.lower())
        found.append(Dataset(name, kind, tuple(paths), tuple(map(file_state, paths)), whole != paths[0]))
    return found


def table_name(label: str) -> str:
    return re.sub(r"\W+", "_", label).strip("_") or "data"


def unused(name: str, taken: Container[str]) -> str:
    """`taken` holds names in lower case."""
    candidate, number = name, 1
    while candidate.lower() in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def _stem(label: str) -> str:
    return table_name(DATA_ENDING.sub("", label))


def _whole_of(path: Path, root: Path) -> Path:
    """The folder whose table this file is a part of, as in `events/year=2024/part-0.parquet`; or else the file."""
    parts = path.relative_to(root).parts
    first_key = next((index for index, part in enumerate(parts[:-1]) if "=" in part), None)
    if first_key is not None:
        return root.joinpath(*parts[:first_key])
    return path.parent if _PART.fullmatch(path.stem) else path


def _files_under(root: Path) -> Iterator[Path]:
    files = entries = 0
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if not name.startswith(_SKIPPED))
        entries += len(folders) + len(names)
        for name in sorted(names):
            if name.startswith(_SKIPPED) or not data_format(name) or name.lower().endswith(".txt"):
                continue
            path = Path(folder, name)
            # Whoever can write to the folder could otherwise have any file served.
            if path.is_file() and (not path.is_symlink() or path.resolve().is_relative_to(root.resolve())):
                files += 1
                yield path
        if files > _MOST_FILES or entries > _MOST_ENTRIES:
            message = f"The folder {root.name} holds over {_MOST_FILES:,} data files, or {_MOST_ENTRIES:,} entries."
            raise Refusal(INVALID_CONFIG, message, "Serve the folders inside it that you need.")
