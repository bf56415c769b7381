"""The REST API's requests and answers, as the OpenAPI document and the TypeScript client have them.

They give the proper form of each request. The server itself also takes the looser spellings in docs/intents.md.
"""

from typing import Annotated, Any, Literal

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, ConfigDict, Field, RootModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from sqlward.intent.filters import MOST_VALUES, OPS
from sqlward.intent.reading import LONGEST_TEXT, MOST_ITEMS
from sqlward.intent.request import DEFAULT_LIMIT, FUNCTIONS, LIMIT
from sqlward.tools.search import ACTIONS, TIMEOUT_MS, VERSIONS

Name = Annotated[str, Field(min_length=1, max_length=LONGEST_TEXT)]
Names = Annotated[list[Name], Field(max_length=MOST_ITEMS)]
Value = Annotated[str, Field(max_length=LONGEST_TEXT)] | float | bool | None
Op: Any = Literal[tuple(dict.fromkeys([*OPS, *map(str.upper, OPS)]))]
Function: Any = Literal[tuple(dict.fromkeys(FUNCTIONS.values()))]

_REFUSALS = {
    "400": "The request does not fit the data.",
    "401": "The token is missing or not valid.",
    "403": "The caller's role does not allow it.",
    "404": "There is no such tool or thing.",
    "409": "It conflicts with a later change.",
    "422": "The request is malformed.",
    "429": "The caller is over a rate limit.",
    "501": "The feature is not installed or not configured.",
    "502": "The language model failed.",
    "503": "It timed out, a breaker is open, or the database is down.",
}
_REMAINING = {"description": "Calls left in this minute, for a caller with a limit.", "schema": {"type": "integer"}}
_RETRY_AFTER = {"description": "Seconds to wait, where that will help.", "schema": {"type": "integer"}}
_EXAMPLE: dict[str, Any] = {
    "action": "query",
    "target": "sales_summary",
    "filters": [{"field": "report_date", "op": "=", "value": "last_month"}],
    "aggregations": [{"func": "sum", "field": "amount"}],
    "group_by": ["region"],
}


class Model(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Asked(Model):
    model_config = ConfigDict(extra="forbid")


class Filter(Asked):
    field: Name
    """A field, a related field such as customer.region, or an aggregate such as sum_amount."""
    op: Op = "="
    value: Value | Annotated[list[Value], Field(max_length=MOST_VALUES)] = None
    """Read by the column's type. A date is a whole day; 2024-03, last_month and last_30_days are periods."""
    type: Literal["string", "number", "integer", "boolean", "date", "datetime"] | None = None
    """How to read the value, where the column has no type that says so."""


class Aggregation(Asked):
    func: Function | None = None
    field: Name | None = None
    measure: Name | None = None
    """One of the target's named measures, in place of func and field."""
    alias: Name | None = None


class Intent(Asked):
    target: Name | None = None
    """A table, a view or a declared target."""
    fields: Names | None = None
    filters: Annotated[list[Filter], Field(max_length=MOST_ITEMS)] | None = None
    aggregations: Annotated[list[Aggregation], Field(max_length=MOST_ITEMS)] | None = None
    having: Annotated[list[Filter], Field(max_length=MOST_ITEMS)] | None = None
    """Filters on the groups."""
    group_by: Names | None = None
    """Fields, with a bucket for dates: report_date:month."""
    order_by: Names | None = None
    """Such as `sum_amount desc`."""
    limit: int = Field(DEFAULT_LIMIT, ge=LIMIT.minimum, le=LIMIT.maximum)


class ChartHint(Asked):
    chart_type: str | None = None
    x_axis: str | None = None
    y_axis: str | list[str] | None = None
    series: str | None = None
    title: str | None = None
    spec_only: bool | None = None
    """Leaves out the image and the page."""


class SearchRequest(Intent):
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    version: Literal[VERSIONS] = VERSIONS[-1]  # type: ignore[valid-type]
    action: Literal[ACTIONS] = "query"  # type: ignore[valid-type]
    session_id: Name | None = None
    """From an earlier answer, or any name of the client's own."""
    database: Name | None = None
    """Where several are configured."""
    cursor: Name | None = None
    """An answer's `metadata.next_cursor`."""
    drop: Names | None = None
    """For refine: the filters, groups or aggregations to remove, by name."""
    new_intent: str | dict[str, Any] | None = None
    """For refine: the change, such as `group_by: product_line`."""
    timeout_ms: int = Field(TIMEOUT_MS.default, ge=TIMEOUT_MS.minimum, le=TIMEOUT_MS.maximum)
    scope: dict[str, str | float | bool | list[str | float | bool]] | None = None
    """Attributes of the caller to narrow to."""
    transaction_id: Name | None = None
    """For rollback."""
    visualization_hint: str | ChartHint | None = None


class AskRequest(Asked):
    question: Annotated[str, Field(min_length=1, max_length=1_000)]
    session_id: Name | None = None
    """Makes the question a follow-up to that session's last one."""
    database: Name | None = None


class AskStatus(Model):
    configured: bool
    model: str | None = None
    hint: str | None = None


class Arguments(RootModel[dict[str, Any]]):
    """As the tool's `input_schema` has them."""


class Column(Model):
    name: str
    type: str


class Note(Model):
    code: str
    message: str


class Metadata(Model):
    model_config = ConfigDict(extra="allow")

    session_id: str | None = None
    target: str | None = None
    intent: dict[str, Any] | None = None
    """The intent that was run. It can be sent again as it is."""
    reading: str | None = None
    """The same in words."""
    next_cursor: str | None = None
    transaction_id: str | None = None


class Meta(Model):
    exec_time_ms: float
    row_count: int


class SearchResponse(Model):
    success: Literal[True]
    status: Literal["success"]
    session_id: str | None
    columns: list[Column]
    data: Any
    """One object for each row. For explain, suggest and visualize, a description."""
    row_count: int
    truncated: bool
    notes: list[Note]
    execution_time_ms: float
    metadata: Metadata
    meta: Meta
    vega_lite: dict[str, Any] | None = None
    chart_html: str | None = None
    """A page that needs no other file."""
    chart_png: str | None = None
    """In Base64."""


class ErrorDetail(Model):
    model_config = ConfigDict(extra="allow")

    code: str
    message: str
    hint: str
    suggestion: str | None = None
    retry_after: float | None = None


class ErrorResponse(Model):
    success: Literal[False]
    error: ErrorDetail
    status: Literal["error"] = "error"
    session_id: str | None = None
    meta: Meta | None = None


class ToolDescription(Model):
    name: str
    description: str
    input_schema: dict[str, Any]
    category: str
    read_only: bool
    destructive: bool
    idempotent: bool


class ToolList(Model):
    tools: list[ToolDescription]


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        described = super().default_schema(schema)
        return {key: value for key, value in described.items() if (key, value) != ("default", None)}


def document(app: FastAPI) -> dict[str, Any]:
    if app.openapi_schema is None:
        app.openapi_schema = _describe(app)
    return app.openapi_schema


def _describe(app: FastAPI) -> dict[str, Any]:
    summary = "Safe, fast access to databases. The same callers and rules hold here as over MCP."
    described = get_openapi(title=app.title, version=app.version, summary=summary, routes=app.routes)
    models = (SearchRequest, SearchResponse, AskRequest, AskStatus, Arguments, ToolList, ErrorResponse, Intent)
    _, schemas = models_json_schema(
        [(model, "validation") for model in models],
        ref_template="#/components/schemas/{model}",
        schema_generator=_WithoutTitles,
    )
    components = described.setdefault("components", {})
    others = {name: each for name, each in components.get("schemas", {}).items() if "ValidationError" not in name}
    components["schemas"] = others | schemas["$defs"]
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    described["security"] = [{"token": []}, {}]
    error = {"application/json": {"schema": {"$ref": "#/components/schemas/ErrorResponse"}}}
    for operations in described["paths"].values():
        for operation in operations.values():
            responses = operation["responses"]
            for status, meaning in _REFUSALS.items():
                if status == "422" or "content" not in responses.get(status, {}):
                    headers = {"headers": {"Retry-After": _RETRY_AFTER}} if status in ("429", "503") else {}
                    responses[status] = {"description": meaning, "content": error, **headers}
            if "requestBody" in operation and "200" in responses:
                responses["200"]["headers"] = {"X-RateLimit-Remaining": _REMAINING}
    return described
