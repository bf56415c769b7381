"""Keys and amounts."""

from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal
from random import Random

_CENT = Decimal("0.01")


def new_id(random: Random, moment: datetime) -> str:
    """A UUID of version 7. It starts with its time, so that millions of them are quick to index."""
    time, noise = f"{int(moment.timestamp()) * 1_000:012x}", random.randbytes(9).hex()
    return f"{time[:8]}-{time[8:]}-7{noise[:3]}-a{noise[3:6]}-{noise[6:]}"


def money(amount: Decimal | float) -> Decimal:
    return Decimal(amount).quantize(_CENT, ROUND_HALF_UP)
