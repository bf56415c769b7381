"""The setting `time_zone`, as Python's own zone."""

import re
from datetime import datetime, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

_OFFSET = re.compile(r"(?:UTC)?([+-]\d\d:\d\d)")


@lru_cache(64)
def zone_named(name: str) -> tzinfo | None:
    """From a name such as Asia/Shanghai, or an offset such as +08:00."""
    try:
        return datetime.strptime(match[1], "%z").tzinfo if (match := _OFFSET.fullmatch(name)) else ZoneInfo(name)
    except KeyError, ValueError, OSError:
        return None
