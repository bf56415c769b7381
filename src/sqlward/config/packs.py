"""Which packs and tools a deployment serves."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ValidationInfo

from sqlward.config.health import with_scan_rows
from sqlward.config.section import nearest
from sqlward.errors import INVALID_CONFIG, Refusal

if TYPE_CHECKING:
    from sqlward.config.models import Config

_BUNDLED = Path(__file__).parents[1] / "demos"
_FOR_ONE_DATABASE = re.compile(r"([\w-]+)=(.+)")


def bundled_packs() -> dict[str, Path]:
    return {path.parent.name: path for path in sorted(_BUNDLED.glob("*/pack.yaml"))}


def pack_path(source: str) -> Path:
    return bundled_packs().get(source) or Path(source)


def _located(source: str, folder: Path) -> str:
    """A bundled pack's name as it is, and a path made absolute."""
    source, bundled = source.strip(), bundled_packs()
    if source.lower() in bundled:
        return source.lower()
    path = folder / Path(source).expanduser()
    if not path.suffix and not path.is_file():
        near = nearest(source, bundled)
        advice = f"Did you mean `{near}`?" if near else f"Give a file's path, or one of: {', '.join(bundled)}."
        raise ValueError(f"names no pack. {advice}")
    return str(path)


def _beside_config(source: str, info: ValidationInfo) -> str:
    return _located(source, info.context["folder"] if info.context else Path.cwd())


def _split(names: Any) -> Any:
    return names.replace(",", " ").split() if isinstance(names, str) else names


PackSource = Annotated[str, AfterValidator(_beside_config)]
ToolNames = Annotated[list[str], BeforeValidator(_split, json_schema_input_type=str | list[str])]


def with_options(config: Config, packs: Sequence[str], tools: str | None, scan_rows: int | None = None) -> Config:
    """The config with `--pack [DATABASE=]PACK` and `--tools`."""
    config = with_scan_rows(config, scan_rows)
    shared, databases = list(config.packs), dict(config.databases)
    for argument in packs:
        name, source = split_argument(argument)
        if name is None:
            shared.append(source)
        elif name in databases:
            databases[name] = databases[name].model_copy(update={"packs": [*databases[name].packs, source]})
        else:
            raise Refusal(INVALID_CONFIG, f"--pack names no database: {name}.", f"Choose from: {', '.join(databases)}.")
    chosen = config.tools if tools is None else _split(tools)
    return config.model_copy(update={"packs": shared, "databases": databases, "tools": chosen})


def split_argument(argument: str) -> tuple[str | None, str]:
    """The database that a `--pack` is for, if it names one, and the pack."""
    found = None if Path(argument).exists() else _FOR_ONE_DATABASE.fullmatch(argument)
    try:
        return (found[1] if found else None), _located(found[2] if found else argument, Path.cwd())
    except ValueError as error:
        raise Refusal(INVALID_CONFIG, f"--pack {argument} {error}", "See docs/packs.md.") from None


def pack_files(config: Config) -> dict[Path, list[str]]:
    """Each pack's file, and the databases that it is for."""
    files: dict[Path, list[str]] = {}
    for name, database in config.databases.items():
        for path in dict.fromkeys(map(pack_path, (*config.packs, *database.packs))):
            files.setdefault(path, []).append(name)
    return files
