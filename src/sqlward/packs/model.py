"""The typed form of a pack."""

import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sqlward.config.health import Safeguards
from sqlward.config.models import Text
from sqlward.config.section import BadSetting, Scalar, Section, nearest

EngineName = Literal["default", "sqlite", "postgresql", "mysql", "mariadb", "duckdb", "trino"]
Shape = Literal["rows", "row", "value", "list", "map", "fields"]
ParameterType = Literal["string", "integer", "number", "boolean", "date"]

KEYS = "keys"  # in a search's statement: the keys of the rows that it found
_RESERVED = ("format", "database")


def _by_engine(sql: Any) -> Any:
    if isinstance(sql, dict):
        for key in sql.keys() - set(engines := get_args(EngineName)):
            near = nearest(key, engines)
            advice = f"Did you mean `{near}`?" if near else f"Use one of: {', '.join(engines)}."
            raise BadSetting(f"is not an engine. {advice}", key)
        return sql
    if not isinstance(sql, str):
        raise ValueError("should be one statement, or one for each engine.")
    return {"default": sql}


def _lower(word: Any) -> Any:
    return word.strip().lower() if isinstance(word, str) else word


def _named(form: str, rule: str) -> AfterValidator:
    def check(entries: dict[str, Any]) -> dict[str, Any]:
        for name in entries:
            if not re.fullmatch(form, name):
                raise BadSetting(f"is not a usable name. {rule}", name)
        return entries

    return AfterValidator(check)


def _pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error.msg}.") from None
    return pattern


Sql = Annotated[dict[EngineName, Text], BeforeValidator(_by_engine, json_schema_input_type=str | dict[EngineName, str])]
_TOOL_NAMES = _named(r"[A-Za-z0-9_.-]{1,64}", "Use up to 64 letters, digits, `_`, `.` and `-`.")
_VALUE_NAMES = _named(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", "Use letters and digits, with single `_` between them.")


class Parameter(Section):
    type: Annotated[ParameterType, BeforeValidator(_lower)] = "string"
    """A date is `YYYY-MM-DD`, or relative: `today - 29 days`, `start of month`."""
    description: str = ""
    """What it means, for the assistant."""
    required: bool = False
    """Whether a call must give it. An optional one with no default is NULL."""
    default: str | list[str] | None = None
    """Its value when a call gives none. A date's may start from an earlier date: `end_date - 29 days`."""
    many: bool = False
    """Whether it is a list of such values, for `IN (:name)`."""
    choices: list[str] = []
    """The allowed values."""
    choices_from: Sql | None = None
    """A statement of one column that gives allowed values, beside `choices`. It runs as the caller."""
    minimum: float | None = None
    """The least value of a number, or length of a string."""
    maximum: float | None = None
    """The greatest value of a number, or length of a string."""
    pattern: Annotated[str, AfterValidator(_pattern)] | None = None
    """A regular expression that a string must match. Anchor it with `^` and `$`."""
    not_before: str | None = None
    """Another date parameter, which this one may not precede."""

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        fits = {
            "pattern": self.type == "string",
            "not_before": self.type == "date",
            **dict.fromkeys(["minimum", "maximum"], self.type in ("string", "integer", "number")),
            **dict.fromkeys(["choices", "choices_from", "many"], self.type != "date"),
        }
        for setting in self.model_fields_set:
            if not fits.get(setting, True):
                raise BadSetting(f"does not apply to the type {self.type}.", setting)
        if self.required and self.default is not None:
            raise BadSetting("cannot go with `required`.", "default")
        if self.minimum is not None and self.maximum is not None and self.minimum > self.maximum:
            raise BadSetting("is above the maximum.", "minimum")
        return self


class Scope(Section):
    parameter: str
    """The parameter whose value narrows every statement."""
    column: str | None = None
    """Every table with this column shows only the rows that hold the value. Default: the parameter's name."""
    through: dict[str, str] = {}
    """For a table without the column: its `table.column`, and the `table.column` of the parent that it follows."""
    setting: str | None = None
    """A database setting that gets the value, where the tables have row security of their own."""

    @model_validator(mode="after")
    def _check_links(self) -> Self:
        for child, parent in self.through.items():
            if "." not in child or "." not in parent:
                raise BadSetting("should read `table.column: parent.column`.", "through", child)
        return self


class Part(Section):
    sql: Sql | None = None
    """One statement with `:name` placeholders: for every engine, or under `default` and engines' names."""
    shape: Annotated[Shape, BeforeValidator(_lower)] = "rows"
    """A table, its first `row` or `value`, a `list` of one column, a `map` of two, or the answer's own `fields`."""
    not_found: str | None = None
    """The message of a `not_found` refusal when there is no row."""
    when_empty: str | dict[str, Scalar] | None = None
    """What a normal answer says when there is no row: a message, or the row's stand-in."""


class IndexSection(Section):
    table: Text
    """The table or view whose rows are searched."""
    key: str | None = None
    """The column that tells its rows apart. Default: the primary key."""
    text: Annotated[list[Text], Field(min_length=1)]
    """The columns that are embedded. In a search by words, the first counts most."""


Setting = Annotated[float | str, Field(union_mode="left_to_right")]


class SearchSection(Section):
    index: str
    """One of the pack's `indexes`."""
    query: str | None = None
    """The parameter that holds what to look for."""
    like: Sql | None = None
    """In place of `query`: a statement that gives the keys of examples. Others like them are found."""
    among: Sql | None = None
    """A statement that gives the keys of the rows to consider. Default: all that the caller sees."""
    threshold: Setting | None = None
    """The least similarity: a number or a parameter. Default: one that suits the model."""
    keyword_weight: Setting | None = None
    """A number or a parameter. With it, rows that share words with the query are found too."""
    semantic_weight: Setting = 1
    """The weight of similarity beside `keyword_weight`: a number or a parameter."""
    columns: dict[Literal["score", "semantic", "keyword", "text"], str] = {"score": "score"}
    """The columns to add, and their names: the `score`, its `semantic` and `keyword` parts, the row's `text`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.query) == bool(self.like):
            raise BadSetting("needs just one of: query, like.")
        if self.keyword_weight and not self.query:
            raise BadSetting("needs `query`.", "keyword_weight")
        return self


def _as_part(part: Any) -> Any:
    return {"sql": part} if isinstance(part, str) else part


class Body(Part):
    parts: dict[str, Annotated[Part, BeforeValidator(_as_part, json_schema_input_type=str | Part)]] = {}
    """In place of `sql`: several statements, read from one snapshot into one answer under these keys."""
    sql_from: str | None = None
    """In place of `sql`: the parameter that holds the caller's own statement."""
    search: SearchSection | None = None
    """Finds rows by meaning. `sql` then reads them: `WHERE id IN (:keys)`, with the key as its first column."""
    checks: list[Part] = []
    """Statements that run first, each with a `not_found` message for when it gives no row."""

    def check_one_source(self, **others: object) -> None:
        sources = {"sql": self.sql, "parts": self.parts, "sql_from": self.sql_from, **others}
        if sum(map(bool, sources.values())) != 1:
            raise BadSetting(f"needs just one of: {', '.join(sources)}.")
        if not self.sql and (stray := self.model_fields_set & {"shape", "not_found", "when_empty"}):
            raise BadSetting("belongs beside an `sql`.", min(stray))
        if self.search and not self.sql:
            raise BadSetting("belongs beside an `sql`.", "search")
        for at, check in enumerate(self.checks):
            if not (check.sql and check.not_found):
                raise BadSetting("needs `sql` and `not_found`.", "checks", at)
        for name, part in self.parts.items():
            if not part.sql:
                raise BadSetting("needs `sql`.", "parts", name)


class Case(Body):
    description: str = ""
    """What this choice gives, for the assistant."""
    requires: list[str] = []
    """The optional parameters that this choice cannot do without."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.check_one_source()
        return self


class WithParameters(Section):
    description: Text
    """What it gives and when to use it, for the assistant."""
    parameters: Annotated[dict[str, Parameter], _VALUE_NAMES] = {}
    """What a call gives. `limit` and `offset` also cut the result."""
    values: Annotated[dict[str, str], _VALUE_NAMES] = {}
    """Further dates for the statements, worked out from the parameters: `end_date + 1 day`."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name in self.parameters.keys() & _RESERVED:
            raise BadSetting("is an argument that every tool has. Use another name.", "parameters", name)
        for name in self.parameters.keys() & self.values.keys():
            raise BadSetting("is also a parameter. Use another name.", "values", name)
        return self

    def check_parameter(self, name: str | None, *location: str | int) -> None:
        if name is not None and name not in self.parameters:
            near = nearest(name, self.parameters)
            advice = f"Did you mean `{near}`?" if near else "Declare it under `parameters`."
            raise BadSetting(f"names no parameter. {advice}", *location)


class ToolSection(WithParameters, Body, Safeguards):
    category: Literal["query", "analytics", "utility", "administrative"] = "analytics"
    """An administrative tool is for admin callers alone."""
    scope: Scope | None = None
    """Narrows every statement, the caller's own included, to one value of a parameter."""
    choose: str | None = None
    """The parameter that picks one of `cases`."""
    cases: dict[str, Case] = {}
    """In place of `sql`: what to run for each value of the `choose` parameter."""
    metadata: dict[str, str] = {}
    """Entries of the JSON envelope's metadata. `{name}` stands for a parameter or value."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.check_one_source(cases=self.cases)
        if bool(self.choose) != bool(self.cases):
            raise BadSetting("needs both `choose` and `cases`, or neither.")
        self.check_parameter(self.choose, "choose")
        if self.choose and not ((chooser := self.parameters[self.choose]).required or chooser.default):
            raise BadSetting("needs `required` or a `default`.", "parameters", self.choose)
        if self.cases and self.checks:
            raise BadSetting("belongs in each case.", "checks")
        if self.choose and self.parameters[self.choose].type == "boolean" and self.cases.keys() != {"true", "false"}:
            raise BadSetting("must be `true` and `false`, as a boolean chooses them.", "cases")
        self.check_parameter(self.scope.parameter if self.scope else None, "scope", "parameter")
        bodies: dict[tuple[str, ...], Body] = {("cases", name): case for name, case in self.cases.items()}
        for place, body in (bodies or {(): self}).items():
            self.check_parameter(body.sql_from, *place, "sql_from")
            for setting in ("query", "threshold", "keyword_weight", "semantic_weight") if body.search else ():
                if isinstance(given := getattr(body.search, setting), str):
                    self.check_parameter(given, *place, "search", setting)
                    if (self.parameters[given].type == "string") != (setting == "query"):
                        raise BadSetting("names a parameter of another type.", *place, "search", setting)
        for name, case in self.cases.items():
            for at, required in enumerate(case.requires):
                self.check_parameter(required, "cases", name, "requires", at)
        return self


class ResourceSection(WithParameters, Body):
    uri: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9+.-]*:\S+$")]
    """Its address, such as `shop://report`. Each `{name}` in it is a parameter."""
    text: str | None = None
    """Markdown, in which `{name}` stands for a part, field or parameter. Default: the answer as JSON."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.sql or self.parts or not self.text:
            self.check_one_source()
        if for_tools := self.model_fields_set & {"sql_from", "search", "checks"}:
            raise BadSetting("is for tools alone.", min(for_tools))
        for name in re.findall(r"\{(\w+)\}", self.uri):
            self.check_parameter(name, "uri")
        return self


class PromptSection(WithParameters):
    text: Text
    """The prompt, in which `{name}` stands for a parameter."""


class Pack(Section):
    version: int = Field(default=1, ge=1, le=1)
    """The version of this file's format."""
    description: str = ""
    """What the pack is for."""
    native: bool = False
    """Whether every statement is in the database's own dialect, and so is sent as it is written."""
    fragments: dict[str, Text] = {}
    """Pieces of SQL, which a statement takes in as `{{name}}`."""
    indexes: Annotated[dict[str, IndexSection], _TOOL_NAMES] = {}
    """What `sqlward embed` builds, for the tools that `search`."""
    tools: Annotated[dict[str, ToolSection], _TOOL_NAMES] = {}
    """The tools, by name."""
    resources: Annotated[dict[str, ResourceSection], _TOOL_NAMES] = {}
    """The resources, by name."""
    prompts: Annotated[dict[str, PromptSection], _TOOL_NAMES] = {}
    """The prompts, by name."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.tools or self.resources or self.prompts):
            raise BadSetting("declares nothing. Add `tools`.")
        return self
