import asyncio
from dataclasses import replace

import pytest

from sqlward.catalog.model import Kind
from sqlward.charts.answer import draw
from sqlward.charts.hints import read_hint
from sqlward.results.model import ResultColumn, Rows


@pytest.fixture(scope="session")
def chart():
    """`chart("a b", rows)` is the answer for untyped columns a and b, without its image."""

    def make(names, rows, hint=None, *, truncated=False, notes=(), image=False):
        columns = [ResultColumn(name, "", Kind.OTHER) for name in (names.split() if isinstance(names, str) else names)]
        return asyncio.run(
            draw(Rows(columns, rows, truncated, list(notes)), replace(read_hint(hint), spec_only=not image))
        )

    return make
