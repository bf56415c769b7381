import json
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal

import pytest
from pydantic import Field

from sqlward import Call, Gateway, tool


class Shop(Enum):
    NORTH = "north"
    SOUTH = "south"


async def takings(
    call: Call,
    shop: Annotated[Shop, "Which shop"],
    since: date | None = None,
    skip: list[int] | None = None,
    share: Annotated[int, Field(ge=1, le=100)] = 100,
    form: Literal["sum", "rows"] = "sum",
):
    """What a shop took."""
    rows = await call.query(
        "SELECT id, total FROM orders WHERE shop = :shop AND placed >= :since",
        {"shop": shop.value, "since": since or date.min},
    )
    amount = sum(total for key, total in rows.rows if key not in (skip or ()))
    return rows if form == "rows" else {"amount": amount * share / 100, "since": since}


@pytest.fixture
def gateway(orders):
    with Gateway(orders) as gateway:
        gateway.register(takings)
        yield gateway


def test_annotations_give_a_flat_schema(gateway):
    spec = gateway.tools()[-1]
    properties = spec.input_schema["properties"]
    assert (spec.description, spec.input_schema["required"]) == ("What a shop took.", ["shop"])
    assert properties["shop"] == {"type": "string", "description": "Which shop", "enum": ["north", "south"]}
    assert properties["share"] == {"type": "integer", "default": 100, "minimum": 1, "maximum": 100}
    assert not {"anyOf", "$ref"} & set(json.dumps(properties).split('"'))


def test_arguments_arrive_typed(gateway):
    assert gateway.call("takings", shop="North", since="2026-02-01").data == {"amount": 5, "since": "2026-02-01"}
    assert gateway.call("takings", shop="north", skip=["2"], share=50).data["amount"] == 5
    assert gateway.call("takings", shop="south", form="rows").text == "id\ttotal\n3\t7.5"
    for wrong in {"since": "soon"}, {"share": 0}, {"shop": "west"}:
        assert gateway.call("takings", **{"shop": "north"} | wrong).refusal.code == "invalid_argument"


def test_a_plain_function_and_its_failure(gateway):
    @gateway.register
    def halve(amount: Decimal):
        """Half of it."""
        return 1 / amount and amount / 2

    assert gateway.call("halve", amount=0.3).data == "0.15"
    assert gateway.call("halve", amount=0).refusal.code == "internal_error"


def test_a_function_must_say_what_it_takes():
    def untyped(x):
        """Nothing."""

    with pytest.raises(TypeError, match="x must be a named parameter with a type"):
        tool(untyped)
