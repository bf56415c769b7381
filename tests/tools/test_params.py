import pytest

from sqlward.errors import Refusal
from sqlward.tools.params import Param, check_arguments, object_schema

FILTER = Param("", "object", fields=(Param("field", required=True), Param("op", choices=("=", "LIKE"), default="=")))
PARAMS = {
    param.name: param
    for param in (
        Param("limit", "integer", minimum=1, maximum=100),
        Param("weight", "number"),
        Param("exact", "boolean", default=True),
        Param("store", pattern="^[a-z0-9]+$", maximum=10),
        Param("names", "array", maximum=2),
        Param("filters", "array", items=FILTER),
    )
}


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [
        ("limit", "12", 12),
        ("limit", 12.0, 12),
        ("weight", "0.5", 0.5),
        ("exact", "False", False),
        ("exact", None, True),
        ("store", 2024, "2024"),
        ("names", '["a", "b"]', ["a", "b"]),
        ("filters", [{"field": "a", "op": "like"}], [{"field": "a", "op": "LIKE"}]),
        ("filters", ['{"field": "a"}'], [{"field": "a", "op": "="}]),
    ],
)
def test_what_clients_send_is_accepted(name, given, value):
    assert check_arguments(PARAMS, {name: given})[name] == value


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"limt": 1}, "Did you mean limit?"),
        ({"limit": 0}, "at least 1 and at most 100"),
        ({"limit": True}, "must be a number"),
        ({"limit": 1.5}, "must be a whole number"),
        ({"limit": 10**400}, "must be a whole number"),
        ({"weight": "1e999"}, "must be a number"),
        ({"weight": float("nan")}, "must be a number"),
        ({"exact": "maybe"}, "must be true or false"),
        ({"store": "a\n"}, "not of the right form"),
        ({"store": "\ud800"}, "not valid Unicode"),
        ({"names": ["a", "b", "c"]}, "at most 2 items"),
        ({"names": [None]}, "names[0] must be a string"),
        ({"filters": [{}]}, "filters[0].field is required"),
        ({"filters": [{"field": "a", "op": "LIK"}]}, "Did you mean LIKE?"),
        ({"filters": [{"feild": "a"}]}, "Did you mean field?"),
    ],
)
def test_a_wrong_argument_is_explained(arguments, said):
    with pytest.raises(Refusal) as caught:
        check_arguments(PARAMS, arguments)
    assert caught.value.code == "invalid_argument"
    assert said in f"{caught.value.message} {caught.value.hint}"


def test_schemas_are_flat():
    properties = object_schema(list(PARAMS.values()))["properties"]
    assert properties["names"] == {"type": "array", "maxItems": 2, "items": {"type": "string"}}
    assert properties["filters"]["items"] == {
        "type": "object",
        "properties": {"field": {"type": "string"}, "op": {"type": "string", "enum": ["=", "LIKE"], "default": "="}},
        "required": ["field"],
    }
