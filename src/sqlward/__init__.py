"""Safe, fast access to real databases for AI assistants."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sqlward.errors import Refusal
    from sqlward.gateway import Gateway
    from sqlward.tools.functions import tool
    from sqlward.tools.model import Call

__all__ = ["Call", "Gateway", "Refusal", "tool"]
__version__ = "0.1.0"

_HOMES = {
    "Call": "sqlward.tools.model",
    "Gateway": "sqlward.gateway",
    "Refusal": "sqlward.errors",
    "tool": "sqlward.tools.functions",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `sqlward --help` does not pay for the core.
    if name not in _HOMES:
        raise AttributeError(f"module 'sqlward' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
