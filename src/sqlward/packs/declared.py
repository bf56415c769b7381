"""Running what a pack declares."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from sqlward.catalog.model import Catalog
from sqlward.config.section import BadSetting, Location
from sqlward.errors import FORBIDDEN, INVALID_ARGUMENT, INVALID_CONFIG, UNKNOWN_TABLE, Refusal
from sqlward.packs import answers
from sqlward.packs.model import KEYS, Body, Case, Pack, Part, PromptSection, ResourceSection, ToolSection
from sqlward.packs.parameters import Parameters
from sqlward.packs.scope import ToolScope
from sqlward.packs.statements import PackSql, Spelling
from sqlward.results.answer import Answer
from sqlward.results.model import Rows
from sqlward.results.text import note_lines
from sqlward.results.values import dump
from sqlward.tools.model import Call
from sqlward.tools.params import check_arguments
from sqlward.tools.query import advised_query

Values = Mapping[str, Any]


class Program:
    """One statement, several, or the caller's own. Raises `BadSetting`."""

    def __init__(self, body: Body, pack: Pack, location: Location, parameters: Parameters) -> None:
        self.body = body
        self.parts: dict[str, tuple[Part, PackSql]] = {}
        self.checks: list[tuple[Part, PackSql]] = []
        self.search: dict[str, PackSql] = {}
        names = parameters.types | ({KEYS: "string"} if body.search else {})

        def declared(part: Part, *place: str | int) -> tuple[Part, PackSql]:
            for setting in "not_found", "when_empty":
                if isinstance(text := getattr(part, setting), str):
                    answers.check_placeholders(text, parameters.types, (*location, *place, setting))
            return part, PackSql(part.sql or {}, pack, (*location, *place, "sql"), names)

        self.checks += (declared(check, "checks", at) for at, check in enumerate(body.checks))
        self.parts |= {key: declared(part, "parts", key) for key, part in body.parts.items()}
        if body.sql:
            self.parts["rows"] = declared(body)
        if body.search:
            if body.search.index not in pack.indexes:
                raise BadSetting("names none of the pack's `indexes`.", *location, "search", "index")
            self._index = pack.indexes[body.search.index]
            for key, sql in ("among", body.search.among), ("like", body.search.like):
                if sql:
                    self.search[key] = PackSql(sql, pack, (*location, "search", key), parameters.types)

    @property
    def statements(self) -> list[PackSql]:
        return [*(sql for _, sql in (*self.checks, *self.parts.values())), *self.search.values()]

    async def run(self, call: Call, values: Values, scope: ToolScope | None = None) -> Rows | Answer:
        database = call.database
        for _ in range(3):  # each further one follows a change to the schema
            catalog = (await database.last_access(call.caller)).book.catalog
            try:
                result = await self._run_on(catalog, call, values, scope)
            except Refusal as refusal:
                may_be_stale = refusal.code in (UNKNOWN_TABLE, INVALID_CONFIG)
                if may_be_stale and (await database.access(call.caller)).book.catalog is not catalog:
                    continue
                raise
            # A scope rests on the catalog: under a newer one, the statement may have read a table that it lacks.
            judged = call.trace.prepared
            if scope is None or judged is None or judged.approved.catalog is catalog:
                return result
        raise Refusal(INVALID_CONFIG, "The schema keeps changing.", "Retry in a moment.", retry_after=1)

    async def _run_on(self, catalog: Catalog, call: Call, values: Values, scope: ToolScope | None) -> Rows | Answer:
        database, body = call.database, self.body
        dialect, caller = database.engine.dialect, call.caller
        spellings = [sql.on(dialect, catalog) for _, sql in self.parts.values()]
        if scope:
            # A search with no `among` reads its whole table, by SQL that the pack has not written.
            is_known = not body.sql_from and (not body.search or "among" in self.search)
            own = [sql.on(dialect, catalog) for sql in self.statements] if is_known else None
            caller = scope.applied(caller, dialect, catalog, values[scope.parameter], own)
        for check, sql in self.checks:
            found = await database.query(caller, sql.on(dialect, catalog).given(values), call.trace, limit=1)
            answers.single(check, found, values)
        if body.search:
            from sqlward.semantic.ranking import Search

            named: dict[str, Spelling] = {key: sql.on(dialect, catalog) for key, sql in self.search.items()}
            search = Search(
                replace(call, caller=caller), body.search, self._index, {"rows": spellings[0], **named}, values
            )
            return answers.single(body, await search.run(), values)
        if body.parts:
            results = await database.query_together(caller, [sql.given(values) for sql in spellings], call.trace)
            parts = (part for part, _ in self.parts.values())
            return answers.assembled(dict(zip(self.parts, zip(parts, results, strict=True), strict=True)), values)
        limit, offset = (_count(values, name) for name in ("limit", "offset"))
        if body.sql_from:
            sql = values[body.sql_from]
            return await advised_query(replace(call, caller=caller), sql, limit=limit, offset=offset or 0)
        (spelling,) = spellings
        offset = 0 if "offset" in spelling.binds else offset or 0
        if body.shape in ("list", "map"):
            limit = limit or database.config.limits.max_rows
        rows = await database.query(caller, spelling.given(values), call.trace, limit=limit, offset=offset)
        return answers.single(body, rows, values)


def _count(values: Values, name: str) -> int | None:
    return values[name] if type(values.get(name)) is int and values[name] > 0 else None


class DeclaredTool:
    def __init__(self, name: str, section: ToolSection, pack: Pack) -> None:
        self.location = location = ("tools", name)
        self._name = name
        self._section = section
        about = {key: case.description for key, case in section.cases.items()}
        self.parameters = Parameters(section, pack, location, {section.choose: about} if section.choose else {})
        self.scope = section.scope and ToolScope(section.scope)
        self.programs = {
            key: Program(case, pack, (*location, "cases", key), self.parameters) for key, case in section.cases.items()
        } or {"": Program(section, pack, location, self.parameters)}
        for key, template in section.metadata.items():
            answers.check_placeholders(template, self.parameters.types, (*location, "metadata", key))

    async def run(self, call: Call, /, **arguments: Any) -> Rows | Answer:
        section = self._section
        chosen = arguments[section.choose] if section.choose else ""
        choice = chosen if isinstance(chosen, str) else dump(chosen)
        program = self.programs[choice]
        self._check_case(call, program.body, choice, arguments)
        scope = self.scope if self.scope and arguments[self.scope.parameter] is not None else None
        if scope:
            call = replace(call, caller=scope.narrowed(call.caller, call.database, arguments[scope.parameter]))
        values = await self.parameters.resolve(call, arguments)
        call.trace.aim(f"{self._name}.{choice}" if choice else self._name, section)
        result = await program.run(call, values, scope)
        result.metadata |= {key: answers.filled_value(text, values) for key, text in section.metadata.items()}
        return result

    def _check_case(self, call: Call, body: Body, choice: str, arguments: Values) -> None:
        chooser = self._section.choose
        if body.sql_from and not ((role := call.database.role(call.caller)) and role.sql):
            raise Refusal(FORBIDDEN, "Your role may not send SQL of its own.", f"Choose another {chooser}.")
        for name in [*(body.requires if isinstance(body, Case) else ()), *filter(None, [body.sql_from])]:
            if arguments[name] is None:
                when = f" when {chooser} is {choice}" if chooser else ""
                hint = next(param.hint() for param in self.parameters.params if param.name == name)
                raise Refusal(INVALID_ARGUMENT, f"{name} is required{when}.", hint)
        for key, case in self._section.cases.items():
            if case.sql_from and case.sql_from != body.sql_from and arguments[case.sql_from]:
                message = f"{case.sql_from} is run only when {chooser} is {key}."
                raise Refusal(INVALID_ARGUMENT, message, f"Set {chooser} to {key}, or leave {case.sql_from} out.")


class DeclaredResource:
    scope = None

    def __init__(self, name: str, section: ResourceSection, pack: Pack) -> None:
        self.location = location = ("resources", name)
        self._name = name
        self._section = section
        self.parameters = Parameters(section, pack, location)
        # As a part, a lone statement gives as many rows as a call may ask for.
        body = Body.model_construct(parts={"rows": section}) if section.sql else section
        self.programs = {"": Program(body, pack, location, self.parameters)}
        if section.sql:
            self.programs[""].parts["rows"][1].location = (*location, "sql")
        if section.text and all(part.shape != "fields" for part in body.parts.values()):
            answers.check_placeholders(section.text, [*self.parameters.types, *body.parts], (*location, "text"))

    async def read(self, call: Call, /, **variables: str) -> str:
        section, program = self._section, self.programs[""]
        values = await self.parameters.resolve(
            call, check_arguments({p.name: p for p in self.parameters.params}, variables)
        )
        call.trace.aim(self._name)
        answer = await program.run(call, values) if program.parts else Answer({})
        assert isinstance(answer, Answer)
        if section.text:
            return "\n".join([answers.filled_markdown(section.text, values | answer.data), *note_lines(answer.notes)])
        data = answer.data["rows"] if section.sql and section.shape != "fields" else answer.data
        if answer.truncated:
            return dump({"data": data, "truncated": True, "notes": [note._asdict() for note in answer.notes]})
        return dump(data)


class DeclaredPrompt:
    scope = None

    def __init__(self, name: str, section: PromptSection, pack: Pack) -> None:
        self.location = location = ("prompts", name)
        self._text = section.text
        self.parameters = Parameters(section, pack, location)
        self.programs: dict[str, Program] = {}
        answers.check_placeholders(section.text, self.parameters.types, (*location, "text"))

    async def write(self, call: Call, /, **arguments: Any) -> str:
        return answers.filled(self._text, await self.parameters.resolve(call, arguments)).strip()


Declared = DeclaredTool | DeclaredResource | DeclaredPrompt


def statements_of(declared: Declared) -> Iterator[PackSql]:
    yield from declared.parameters.lookups.values()
    for program in declared.programs.values():
        yield from program.statements
