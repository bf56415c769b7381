"""What a caller asks to change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from sqlward.changes.codes import FILTER_REQUIRED
from sqlward.engines.writing import Operation
from sqlward.errors import INVALID_ARGUMENT, Refusal
from sqlward.intent.filters import Filter, read_filters


@dataclass(frozen=True, slots=True)
class Request:
    operation: Operation
    target: str
    filters: Sequence[Filter] | None
    values: Sequence[Mapping[str, Any]] | None  # one for each new row; an update has one
    idempotency_key: str | None = None

    def __post_init__(self) -> None:
        operation, filters, values = self.operation, self.filters or (), self.values or ()
        if operation == "insert" and filters:
            raise Refusal(INVALID_ARGUMENT, "An insert takes no filters.", "Leave them out, or use update.")
        if operation != "insert" and not any(item.narrows for item in filters):
            hint = 'Name the rows, as in [{"field": "id", "op": "=", "value": 7}].'
            raise Refusal(FILTER_REQUIRED, f"To {operation} rows, give a filter that narrows them.", hint, risk="high")
        if operation == "delete" and any(values):
            raise Refusal(INVALID_ARGUMENT, "A delete takes no values.", "Name the rows with filters.")
        if operation != "delete" and not (values and all(values)):
            raise Refusal(INVALID_ARGUMENT, f"An {operation} needs values.", 'Give them by column: {"status": "paid"}.')
        if operation == "update" and len(values) > 1:
            raise Refusal(INVALID_ARGUMENT, "An update takes one object of values.", "Send a call for each.")

    def as_json(self) -> dict[str, Any]:
        return {
            "operation": self.operation,
            "target": self.target,
            "filters": [item.as_json() for item in self.filters or ()],
            "values": [dict(sorted(row.items(), key=lambda item: str(item[0]))) for row in self.values or ()],
            "idempotency_key": self.idempotency_key,
        }

    @classmethod
    def from_json(cls, kept: Mapping[str, Any]) -> Self:
        return cls(**{**kept, "filters": read_filters(kept["filters"])})
