"""Keys and amounts."""

from decimal import ROUND_HALF_UP, Decimal
from random import Random
from uuid import UUID

_CENT = Decimal("0.01")


def new_id(random: Random) -> str:
    return str(UUID(int=random.getrandbits(128), version=4))


def money(amount: Decimal | float) -> Decimal:
    return Decimal(amount).quantize(_CENT, ROUND_HALF_UP)
