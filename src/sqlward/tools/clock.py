"""`get_current_utc_date`."""

from datetime import UTC, datetime

from sqlward.results.answer import Answer
from sqlward.tools.model import Call, Tool
from sqlward.tools.params import Param


async def get_current_utc_date(_: Call, format: str) -> Answer:
    now = datetime.now(UTC)
    if format == "epoch":
        return Answer({"current_utc_epoch": int(now.timestamp())})
    if format == "date_only":
        return Answer({"current_date": now.date().isoformat()})
    return Answer({"current_utc_datetime": now.isoformat(timespec="seconds")})


GET_CURRENT_UTC_DATE = Tool(
    "get_current_utc_date",
    "The current date and time in UTC.",
    "utility",
    get_current_utc_date,
    (Param("format", default="iso", choices=("iso", "epoch", "date_only")),),
    uses_database=False,
)
