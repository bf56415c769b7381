"""Refuses whatever a mask would make silently wrong. The masks themselves hold whatever is decided here."""

import re
from collections.abc import Mapping
from typing import Any

from sqlglot import exp

from sqlward.errors import MASKED_COLUMN, Refusal
from sqlward.policy.callers import as_list
from sqlward.sql.lineage import Field, Lineage

_HASH = re.compile(r"h_[0-9a-f]{24}")
_EQUALITIES = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In)
_DECIDING = (exp.Predicate, exp.Order, exp.Distinct, exp.Window, exp.Where, exp.Case, exp.Select)


def check_masks(lineage: Lineage, values: Mapping[str, Any]) -> bool:
    """Returns whether the verdict rests on a literal or a bound value."""
    rests_on_values = False
    for node, field in lineage.values.values():
        if _is_masked(field) and not _is_shown(node, field):
            if not _is_hashed(field):
                raise _refusal(field)
            rests_on_values |= _check_equality(lineage, node, field, values)
    for pair in lineage.matched:
        if not all(map(_is_hashed, pair)):
            for field in filter(_is_masked, pair):
                raise _refusal(field)
    for field in filter(_is_masked, lineage.sorted):
        raise _refusal(field)
    return rests_on_values


def _is_masked(field: Field) -> bool:
    return any(origin.column.mask for origin in field.carried)


def _is_hashed(field: Field | None) -> bool:
    return field is not None and field.plain and all(origin.column.mask == "hash" for origin in field.carried)


def _outermost(node: exp.Expr, *through: type[exp.Expr]) -> exp.Expr:
    while isinstance(node.parent, through):
        node = node.parent
    return node


def _is_shown(node: exp.Expr, field: Field) -> bool:
    if isinstance(node.parent, exp.Exists):
        return True
    item = _outermost(node, exp.Paren, exp.Alias)
    while field.whole_row and item.parent and not isinstance(item.parent, _DECIDING):
        item = item.parent  # a row may be packed into JSON or an array, with its masks inside
    if field.whole_row and isinstance(item.parent, exp.Order) and item.arg_key == "this":
        return True
    return isinstance(item.parent, exp.Select) and item.arg_key == "expressions"


def _check_equality(lineage: Lineage, node: exp.Expr, field: Field, values: Mapping[str, Any]) -> bool:
    node = _outermost(node, exp.Paren, exp.Any, exp.All)
    parent = node.parent
    keys = _outermost(node, exp.Tuple, exp.Rollup, exp.Cube, exp.GroupingSets, exp.Distinct).parent
    if isinstance(keys, exp.Group | exp.Count | exp.Select) or node.arg_key == "partition_by":
        return False
    if isinstance(parent, exp.Is) and isinstance(parent.expression, exp.Null):
        return False
    if not isinstance(parent, _EQUALITIES):
        raise _refusal(field)
    rests_on_values = False
    for other in parent.iter_expressions():
        if isinstance(other, exp.Literal | exp.Placeholder):
            rests_on_values = True
            compared = [other.name] if isinstance(other, exp.Literal) else as_list(values.get(other.name))
            if not compared or not all(_HASH.fullmatch(str(value)) for value in compared):
                raise _refusal(field)
        elif not _is_hashed(lineage.field_of(other.this if isinstance(other, exp.Any | exp.All) else other)):
            raise _refusal(field)
    return rests_on_values


def _refusal(field: Field) -> Refusal:
    masked = [origin for origin in field.carried if origin.column.mask and origin.source.table]
    name = min(f"{origin.source.table.name}.{origin.column.name}" for origin in masked if origin.source.table)
    if _is_hashed(field):
        hint = (
            "It can be selected, grouped, counted, and tested for equality with another hashed column or an h_ value."
        )
    else:
        hint = "It can only be selected. Filter, join, group, order and compute by other columns."
        hint += " If it holds no secret, an administrator can unmask it in the config."
    return Refusal(MASKED_COLUMN, f"{name} is masked, so this answer would be wrong.", hint, risk="medium")
