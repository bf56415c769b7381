"""An engine with the guard and the policy taken away."""

import asyncio
from contextlib import aclosing

import pytest

from sqlward.config.models import DatabaseConfig
from sqlward.engines.registry import open_engine
from sqlward.errors import Refusal
from sqlward.results.model import Window
from sqlward.stages import Admitted, Approved

COUNTING = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"
"""Needs the feature `recursion`. Every engine reads the others."""
_DIGITS = " UNION ALL ".join(f"SELECT {digit} AS i" for digit in range(10))


def numbers(digits):
    """10 ** digits rows, in any order. Up to nine digits, where 32 bits end, they hold each number below that."""
    places = range(digits)
    total = " + ".join(f"d{place}.i * {10**place if digits <= 9 else 1}" for place in places)
    return f"SELECT {total} AS i FROM {' CROSS JOIN '.join(f'({_DIGITS}) d{place}' for place in places)}"


COUNTLESS = numbers(12)
ENDLESS = f"SELECT count(*) FROM ({COUNTLESS}) endless WHERE i % 7 = 1"


class BareEngine:
    def __init__(self, url, **config):
        self.engine = open_engine("test", DatabaseConfig(url=url, **config))
        self.catalog = None

    async def load(self):
        self.catalog = await self.engine.load_catalog()
        return self.catalog

    async def table(self, name):
        catalog = self.catalog or await self.load()
        return next(table for key, table in catalog.tables.items() if catalog.label(key) == name)

    async def admit(self, sql, *values, names=("fruit",), session=None, timeout=30, **window):
        """`$1` in the statement becomes the engine's own placeholder."""
        catalog = self.catalog or await self.load()
        sql = sql.replace("$", self.engine.dialect.placeholder.format("")) if values else sql
        window = Window(**{"rows": 100, "characters": 8000, **window})
        return Admitted(Approved(sql, values, catalog, frozenset(names), session), window, timeout)

    async def run(self, *args, **options):
        return await self.engine.run(await self.admit(*args, **options))

    async def texts(self, *args, **options):
        """The rows, with each cell as text, as only some engines give them."""
        rows = (await self.run(*args, **options)).rows
        return [tuple(None if cell is None else str(cell) for cell in row) for row in rows]

    async def stream(self, *args, **options):
        async with aclosing(self.engine.stream(await self.admit(*args, **options))) as batches:
            return [batch async for batch in batches]

    async def refusal(self, *args, **options):
        with pytest.raises(Refusal) as caught:
            await self.run(*args, **options)
        return caught.value


async def eventually(condition):
    """Wait for what another process does in its own time."""
    for _ in range(1000):
        if condition():
            return
        await asyncio.sleep(0.01)
    pytest.fail("It never came true")
